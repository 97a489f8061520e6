#include "tests/suite/full.h"

static const tern_randomness randomness = {sizeof randomness, .seed = 7};

static tern_sample_args sample_of(test_context *t, const tern_tensor *logits) {
    tern_sample_args a = TERN_SAMPLE_ARGS_INIT;
    a.logits = logits, a.tokens = blank(t, TERN_I64, 1, logits->shape), a.randomness = &randomness;
    return a;
}

enum { CLASSES = 6 };

/* Draws many times from one row, and holds each token's count to five deviations. */
static void expect_shares(test_context *t, tern_sample_args settings, const double *weights) {
    const double chances[CLASSES] = {0.05, 0.4, 0.1, 0.25, 0.1, 0.1};
    double logits[CLASSES], counts[CLASSES] = {0}, total = 0;
    for (int i = 0; i < CLASSES; i++) logits[i] = log(chances[i]), total += weights[i];
    int64_t draws = t->is_tiny ? 4 : is_real_gpu() || device_info.is_cpu ? 20000 : 200;
    settings.logits =
        broadcast(t, filled(t, TERN_F32, SHAPE(CLASSES), logits), SHAPE(draws, CLASSES));
    settings.tokens = blank(t, TERN_I64, SHAPE(draws)), settings.randomness = &randomness;
    check_sample(t, &settings);
    const double *tokens = values_of(t, settings.tokens);
    for (int64_t i = 0; i < draws; i++) counts[(int)tokens[i]]++;
    for (int i = 0; i < CLASSES; i++) {
        double share = weights[i] / total, mean = share * (double)draws;
        if (fabs(counts[i] - mean) > 5 * sqrt(mean * (1 - share)))
            FAIL("token %d came %g times; expected about %g", i, counts[i], mean);
    }
}

#define EXPECT_SHARES(change, ...)                  \
    do {                                            \
        tern_sample_args a = TERN_SAMPLE_ARGS_INIT; \
        change;                                     \
        expect_shares(t, a, VALUES(__VA_ARGS__));   \
    } while (0)

TEST(sample_draws_each_kept_token_as_often_as_it_should) {
    EXPECT_SHARES(a.temperature = 1, 5, 40, 10, 25, 10, 10);
    EXPECT_SHARES(a.temperature = 0.5f, 25, 1600, 100, 625, 100, 100);
    EXPECT_SHARES(a.top_k = 2, 0, 40, 0, 25, 0, 0);
    EXPECT_SHARES(a.top_p = 0.6f, 0, 40, 0, 25, 0, 0);
    EXPECT_SHARES(a.min_p = 0.2f, 0, 40, 10, 25, 10, 10);
}

TEST(sample_keeps_equal_logits_together) {
    EXPECT_SHARES(a.top_k = 3, 0, 40, 10, 25, 10, 10);
    EXPECT_SHARES(a.top_p = 0.66f, 0, 40, 10, 25, 10, 10);
}

TEST(sample_takes_top_p_of_what_top_k_leaves_and_min_p_after_both) {
    EXPECT_SHARES((a.top_k = 2, a.top_p = 0.6f), 0, 1, 0, 0, 0, 0);
    EXPECT_SHARES((a.min_p = 0.5f, a.top_p = 0.6f), 0, 40, 0, 25, 0, 0);
}

TEST(sample_at_temperature_0_takes_the_first_largest_and_remembers_it) {
    tern_sample_args a =
        sample_of(t, filled(t, TERN_BF16, SHAPE(2, 3), VALUES(3, 4, 4, -2, -3, -5)));
    a.temperature = 0, a.randomness = NULL;
    a.seen = constant(t, TERN_BOOL, SHAPE(2, 3), 0), a.repetition_penalty = 2;
    const double steps[][2] = {{1, 0}, {2, 1}, {0, 0}, {1, 0}};
    for (int i = 0; i < COUNT(steps); i++) {
        check_sample(t, &a);
        expect_values(t, a.tokens, steps[i], 0);
    }
}

TEST(sample_gives_minus_1_for_a_row_with_nan_or_no_finite_largest) {
    const double no = -INFINITY;
    tern_sample_args a =
        sample_of(t, filled(t, TERN_F32, SHAPE(4, 3),
                            VALUES(1, NAN, 2, no, no, no, 0, INFINITY, 1, no, -3e38, no)));
    a.top_k = 2, a.top_p = 0.9f;
    for (int i = 0; i < 4; i++) {
        a.temperature = (float)(i % 2), a.softcap = i < 2 ? 0 : 30;
        check_sample(t, &a);
        expect_values(t, a.tokens, VALUES(-1, -1, -1, 1), 0);
    }
}

TEST(sample_gives_minus_1_for_a_setting_out_of_range_with_one_report) {
    tern_sample_args a = sample_of(t, constant(t, TERN_F32, SHAPE(5, 1), 0));
    a.temperatures = filled(t, TERN_F32, SHAPE(5), VALUES(-1, 1, 1, 1, 0));
    a.top_ks = filled(t, TERN_I64, SHAPE(5), VALUES(0, -1, 0, 0, 0x1p40));
    a.top_ps = filled(t, TERN_F32, SHAPE(5), VALUES(1, 1, NAN, 1, 0));
    a.min_ps = filled(t, TERN_F32, SHAPE(5), VALUES(0, 0, 0, 1.5, 1));
    t->fault = "tern_sample";
    check_sample(t, &a);
    expect_values(t, a.tokens, VALUES(-1, -1, -1, -1, 0), 0);
}

TEST(sample_with_seeds_draws_alike_wherever_a_row_stands) {
    tern_sample_args a =
        sample_of(t, broadcast(t, normal(t, TERN_BF16, SHAPE(4096)), SHAPE(4, 4096)));
    a.seeds = filled(t, TERN_I64, SHAPE(4), VALUES(5, 6, 5, 5));
    a.positions = filled(t, TERN_I32, SHAPE(4), VALUES(9, 9, 10, 9));
    check_sample(t, &a);
    const double *tokens = values_of(t, a.tokens);
    assert_true(tokens[0] == tokens[3] && tokens[0] != tokens[1] && tokens[0] != tokens[2]);
}

/* Flat, peaked, constant, mostly banned, and with the largest all in the same few threads. */
static const tern_tensor *hard_rows(test_context *t, int64_t width) {
    const tern_tensor *logits = blank(t, TERN_BF16, SHAPE(5, width));
    double *values = temporary(t, 5 * width);
    for (int64_t c = 0; c < width; c++) {
        double u = (double)pick(t, 1, 1 << 20) / (1 << 20);
        values[c] = u, values[width + c] = -2 * log(u), values[2 * width + c] = -3;
        values[3 * width + c] = c % 997 == 5 ? u : -INFINITY;
        values[4 * width + c] = u + (c % 2048 < 128 ? 2 : 0);
    }
    set_values(t, logits, values);
    return logits;
}

static void check_hard_rows(test_context *t, int64_t width) {
    tern_sample_args a = sample_of(t, hard_rows(t, width));
    const int32_t top_ks[] = {0, 1, 200, 3000};
    for (int i = 0; i < 2 * COUNT(top_ks); i++) {
        a.top_k = top_ks[i / 2], a.top_p = i % 2 ? 0.3f : 1;
        check_sample(t, &a);
    }
}

TEST(sample_takes_rows_of_every_kind) { check_hard_rows(t, t->is_tiny ? 40 : 20000); }

FULL_TEST(sample_takes_real_vocabularies) {
    check_hard_rows(t, 128256);
    test_end(t);
    check_hard_rows(t, 50257);
}

TEST(sample_takes_extreme_temperatures_and_an_empty_batch) {
    tern_sample_args a = sample_of(t, filled(t, TERN_F32, SHAPE(1, 4), VALUES(1, -3e38, 2, 1.99)));
    const float temperatures[] = {1e-38f, 1e-9f, 1e9f, 3e38f};
    for (int i = 0; i < COUNT(temperatures); i++) {
        a.temperature = temperatures[i], a.top_k = i / 2;
        check_sample(t, &a);
        expect_constant(t, a.tokens, 2, 0);
    }
    a = sample_of(t, blank(t, TERN_F32, SHAPE(0, 4)));
    check_sample(t, &a);
}

TEST(sample_refuses_bad_arguments) {
    tern_sample_args a, good = sample_of(t, normal(t, TERN_F32, SHAPE(2, 4)));
    CHECK_REFUSAL(sample, a.randomness = NULL, "randomness");
    CHECK_REFUSAL(sample, a.repetition_penalty = 1.1f, "seen");
    CHECK_REFUSAL(sample, a.logits = sliced(t, good.logits, 1, 0, 0), "logits");
    CHECK_REFUSAL(sample, a.top_ps = constant(t, TERN_F32, SHAPE(3), 1), "top_ps");
}
