#include "tests/suite/suite.h"
#include "tests/support/statistics.h"

enum { SIDE = 512, DRAWS = SIDE * SIDE };

static tern_randomness seeded(void) {
    tern_randomness r = TERN_RANDOMNESS_INIT;
    r.seed = 7, r.counter = 100, r.site = 3;
    return r;
}

static tern_dropout_args dropout_of(test_context *t, const tern_tensor *x, const tern_randomness *r,
                                    double rate) {
    tern_dropout_args a = TERN_DROPOUT_ARGS_INIT;
    a.x = x, a.out = blank_like(t, x), a.randomness = r, a.rate = rate;
    return a;
}

/* A square of ones after dropout. */
static double *dropped_ones(test_context *t, tern_randomness r, double rate) {
    if (t->is_tiny) skip();
    tern_dropout_args a = dropout_of(t, constant(t, TERN_F32, SHAPE(SIDE, SIDE), 1), &r, rate);
    OK(tern_dropout(t->stream, &a));
    return values_of(t, a.out);
}

TEST(dropout_drops_at_its_rate_and_keeps_the_mean) {
    static const double rates[] = {0.001, 0.1, 0.5, 0.9};
    for (int r = 0; r < COUNT(rates); r++)
        expect_dropped_at_rate(dropped_ones(t, seeded(), rates[r]), DRAWS, rates[r]);
}

TEST(dropout_is_fair_to_each_row_and_column) {
    const double *y = dropped_ones(t, seeded(), 0.5);
    for (int i = 0; i < SIDE; i++) {
        expect_statistic("a row's mean", moment(y + i * SIDE, 1, SIDE, 1), 1, 1, SIDE);
        expect_statistic("a column's mean", moment(y + i, 1, SIDE, SIDE), 1, 1, SIDE);
    }
}

TEST(dropout_is_independent_across_rows_and_columns) {
    static const int distances[] = {1,        2,    3,        8,        32,       256,
                                    SIDE - 1, SIDE, SIDE + 1, 2 * SIDE, 8 * SIDE, 256 * SIDE};
    const double *y = dropped_ones(t, seeded(), 0.1), *half = dropped_ones(t, seeded(), 0.5);
    for (int i = 0; i < COUNT(distances); i++) {
        int pairs = DRAWS - distances[i];
        expect_statistic("a correlation", correlation(y, y + distances[i], pairs, 1, 0.1), 0, 1,
                         pairs);
    }
    for (int i = 1; i < SIDE; i++) {
        expect_statistic("two rows' correlation", correlation(half, half + i * SIDE, SIDE, 1, 0.5),
                         0, 1, SIDE);
        expect_statistic("two columns' correlation", correlation(half, half + i, SIDE, SIDE, 0.5),
                         0, 1, SIDE);
    }
    /* A mask that is a row's sign times a column's would pass all of the above. */
    double corners = 0;
    for (int i = 0; i < DRAWS - SIDE - 1; i++)
        corners +=
            (half[i] - 1) * (half[i + 1] - 1) * (half[i + SIDE] - 1) * (half[i + SIDE + 1] - 1);
    expect_statistic("the product of a square's corners", corners / DRAWS, 0, 1, DRAWS);
}

TEST(dropout_is_independent_across_seeds_sites_counters_and_samples) {
    tern_randomness others[] = {seeded(), seeded(), seeded(), seeded(), seeded(), seeded()};
    others[0].seed++, others[1].site++, others[2].counter++;
    others[3].site++, others[3].counter--;
    others[4].counter += (uint64_t)1 << 32, others[5].sample_offset = (int64_t)1 << 32;
    const double *y = dropped_ones(t, seeded(), 0.1);
    for (int i = 0; i < COUNT(others); i++)
        expect_statistic("a correlation",
                         correlation(y, dropped_ones(t, others[i], 0.1), DRAWS, 1, 0.1), 0, 1,
                         DRAWS);
}

TEST(dropout_with_a_sample_offset_is_a_slice_of_the_whole) {
    tern_randomness r = seeded();
    tern_dropout_args whole = dropout_of(t, normal(t, TERN_F32, SHAPE(5, 3, 16)), &r, 0.5);
    check_dropout(t, &whole);
    r.sample_offset = 2;
    tern_dropout_args part = dropout_of(t, sliced(t, whole.x, 0, 2, 4), &r, 0.5);
    check_dropout(t, &part);
    expect_values(t, part.out, values_of(t, sliced(t, whole.out, 0, 2, 4)), 0);
}

TEST(dropout_in_a_graph_follows_the_device_counter) {
    tern_randomness on_host = seeded(), on_device = seeded();
    on_device.device_counter = constant(t, TERN_I64, SCALAR, 0);
    const tern_tensor *x = normal(t, TERN_F32, SHAPE(4, 16));
    tern_dropout_args replayed = dropout_of(t, x, &on_device, 0.5),
                      direct = dropout_of(t, x, &on_host, 0.5);
    tern_increment_args advance = TERN_INCREMENT_ARGS_INIT;
    advance.counter = on_device.device_counter;
    tern_graph *graph;
    OK(tern_graph_begin(t->stream));
    OK(tern_dropout(t->stream, &replayed));
    OK(tern_increment(t->stream, &advance));
    OK(tern_graph_end(t->stream, &graph));
    for (int step = 0; step < 3; step++, on_host.counter++) {
        OK(tern_graph_launch(t->stream, graph));
        check_dropout(t, &direct);
        expect_values(t, replayed.out, values_of(t, direct.out), 0);
    }
    tern_graph_destroy(graph);
}

TEST(dropout_keeps_all_at_rate_0_and_only_overflows_at_rate_1) {
    tern_randomness r = seeded();
    tern_dropout_args a = dropout_of(t, normal(t, TERN_F32, SHAPE(4, 64)), &r, 0);
    set_element(t, a.x, 5, NAN), set_element(t, a.x, 6, INFINITY);
    check_dropout(t, &a);
    expect_values(t, a.out, values_of(t, a.x), 0);
    a.rate = 1;
    check_dropout(t, &a);
    expect_constant(t, sliced(t, a.out, 0, 1, 4), 0, 0);
    expect_constant(t, sliced(t, selected(t, a.out, 0, 0), 0, 5, 7), NAN, 0);
}

static const double *draws_from(test_context *t, tern_distribution distribution) {
    if (t->is_tiny) skip();
    tern_randomness r = seeded();
    tern_random_fill_args a = TERN_RANDOM_FILL_ARGS_INIT;
    a.out = blank(t, TERN_F32, SHAPE(SIDE, SIDE)), a.randomness = &r, a.distribution = distribution;
    check_random_fill(t, &a);
    return values_of(t, a.out);
}

TEST(random_fill_has_the_moments_and_range_of_a_uniform) {
    const double *x = draws_from(t, TERN_UNIFORM);
    for (int i = 0; i < DRAWS; i++) assert_true(x[i] >= 0 && x[i] < 1);
    for (int k = 1; k <= 4; k++)
        expect_statistic("a moment", moment(x, k, DRAWS, 1), 1.0 / (k + 1),
                         1.0 / (2 * k + 1) - pow(k + 1, -2), DRAWS);
}

TEST(random_fill_has_the_moments_of_a_normal) {
    static const double moments[] = {1, 0, 1, 0, 3, 0, 15, 0, 105};
    const double *x = draws_from(t, TERN_NORMAL);
    for (int k = 1; k <= 4; k++)
        expect_statistic("a moment", moment(x, k, DRAWS, 1), moments[k],
                         moments[2 * k] - moments[k] * moments[k], DRAWS);
}

TEST(dropout_refuses_bad_arguments) {
    tern_randomness r = seeded();
    tern_dropout_args a, good = dropout_of(t, normal(t, TERN_F32, SHAPE(4, 4)), &r, 0.5);
    CHECK_REFUSAL(dropout, a.rate = 1.01, "rate");
    CHECK_REFUSAL(dropout, a.rate = -0.01, "rate");
    CHECK_REFUSAL(dropout, a.rate = NAN, "rate");
    CHECK_REFUSAL(dropout, a.randomness = NULL, "randomness");
    CHECK_REFUSAL(dropout, a.out = transposed(t, good.x, 0, 1), "out");
    CHECK_REFUSAL(dropout, r.device_counter = normal(t, TERN_F32, SCALAR), "device_counter");
    CHECK_REFUSAL(dropout, r.device_counter = blank(t, TERN_I32, SHAPE(2)), "device_counter");
}

TEST(random_fill_refuses_bad_arguments) {
    tern_randomness r = seeded();
    tern_random_fill_args a, good = TERN_RANDOM_FILL_ARGS_INIT;
    good.out = blank(t, TERN_F32, SHAPE(4)), good.randomness = &r;
    CHECK_REFUSAL(random_fill, a.out = blank(t, TERN_I32, SHAPE(4)), "out");
    CHECK_REFUSAL(random_fill, a.distribution = (tern_distribution)2, "distribution");
    CHECK_REFUSAL(random_fill, a.randomness = NULL, "randomness");
}
