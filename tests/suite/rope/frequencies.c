/* Expected values are worked out by hand for a head of 8 and theta 10^4: 1, 0.1, 0.01 and 0.001. */
#include "tests/suite/suite.h"

static tern_rope_frequencies_args scaled(tern_rope_scaling scaling, double factor) {
    tern_rope_frequencies_args a = TERN_ROPE_FREQUENCIES_ARGS_INIT;
    a.scaling = scaling, a.head_dim = 8, a.factor = factor;
    return a;
}

static void expect(const tern_rope_frequencies_args *a, int pairs, const double *expected,
                   double expected_scale) {
    float frequencies[4], scale;
    int64_t rotated;
    OK(tern_rope_frequencies(a, frequencies, &rotated, &scale));
    assert_int_equal(rotated, 2 * pairs);
    for (int i = 0; i < pairs; i++)
        if (!(fabs(frequencies[i] - expected[i]) <= 2e-7 * expected[i]))
            FAIL("pair %d: %.9g; expected %.9g", i, frequencies[i], expected[i]);
    assert_true(fabs(scale - expected_scale) < 1e-6);
}

TEST(frequencies_plain_partial_and_linear) {
    tern_rope_frequencies_args a = scaled(TERN_ROPE_DEFAULT, TERN_ROPE_UNSET);
    expect(&a, 4, VALUES(1, 0.1, 0.01, 0.001), 1);
    a.partial_rotary_factor = 0.5;
    expect(&a, 2, VALUES(1, 0.01), 1);
    a.scaling = TERN_ROPE_PROPORTIONAL, a.factor = 2;
    expect(&a, 4, VALUES(0.5, 0.05, 0, 0), 1);
    a = scaled(TERN_ROPE_LINEAR, 4);
    expect(&a, 4, VALUES(0.25, 0.025, 0.0025, 0.00025), 1);
}

TEST(frequencies_dynamic_change_only_past_the_context) {
    tern_rope_frequencies_args a = scaled(TERN_ROPE_DYNAMIC, 2);
    a.max_position_embeddings = 100, a.length = 50;
    expect(&a, 4, VALUES(1, 0.1, 0.01, 0.001), 1);
    a.length = 450; /* 2 * 4.5 - 1 = 8, so theta grows 16 times */
    expect(&a, 4, VALUES(1, 0.05, 0.0025, 0.000125), 1);
}

TEST(frequencies_llama3_blend_between_two_wavelengths) {
    tern_rope_frequencies_args a = scaled(TERN_ROPE_LLAMA3, 8);
    a.original_max_position_embeddings = 1000;
    double kept = (10 / (2 * M_PI) - 1) / 3;
    expect(&a, 4, VALUES(1, 0.1, 0.01 * (kept + (1 - kept) / 8), 0.000125), 1);
}

TEST(frequencies_yarn_ramp_and_magnitude) {
    tern_rope_frequencies_args a = scaled(TERN_ROPE_YARN, 4);
    a.original_max_position_embeddings = 4096; /* the ramp runs from 1.309 to 2.814 */
    const double *truncated = VALUES(1, 0.1, 0.00625, 0.00025);
    expect(&a, 4, truncated, 1.13862944);
    a.mscale = 2, a.mscale_all_dim = 1;
    expect(&a, 4, truncated, 1.27725887 / 1.13862944);
    a.attention_factor = 3, a.truncate = 0;
    double share = (2 - log10(64 / M_PI)) / log10(32);
    expect(&a, 4, VALUES(1, 0.1, 0.01 * (1 - 0.75 * share), 0.00025), 3);
}

TEST(frequencies_longrope_switch_at_the_original_length) {
    tern_rope_frequencies_args a = scaled(TERN_ROPE_LONGROPE, TERN_ROPE_UNSET);
    a.max_position_embeddings = 131072, a.original_max_position_embeddings = a.length = 4096;
    a.short_factor = VALUES(1, 1, 2, 2), a.long_factor = VALUES(2, 4, 5, 10), a.factor_count = 4;
    expect(&a, 4, VALUES(1, 0.1, 0.005, 0.0005), sqrt(17.0 / 12));
    a.length++;
    expect(&a, 4, VALUES(0.5, 0.025, 0.002, 0.0001), sqrt(17.0 / 12));
}

TEST(frequencies_refuse_an_incomplete_configuration) {
    float frequencies[4], scale;
    int64_t rotated;
    tern_rope_frequencies_args a = scaled(TERN_ROPE_LINEAR, TERN_ROPE_UNSET);
    REFUSED(tern_rope_frequencies(&a, frequencies, &rotated, &scale), "factor is -1 (unset)");
    a = scaled(TERN_ROPE_YARN, 2);
    REFUSED(tern_rope_frequencies(&a, frequencies, &rotated, &scale),
            "original_max_position_embeddings");
    a.scaling = TERN_ROPE_LONGROPE, a.max_position_embeddings = 10;
    REFUSED(tern_rope_frequencies(&a, frequencies, &rotated, &scale), "short_factor");
    a.head_dim = 7;
    REFUSED(tern_rope_frequencies(&a, frequencies, &rotated, &scale), "even");
    a = (tern_rope_frequencies_args){.size = sizeof a, .head_dim = 8, .theta = 10000};
    REFUSED(tern_rope_frequencies(&a, frequencies, &rotated, &scale), "partial_rotary_factor is 0");
}
