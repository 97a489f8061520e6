#include "tests/suite/full.h"

static tern_gemm_args product_of(test_context *t, int64_t m, int64_t n, int64_t k) {
    t->layout = DENSE;
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.a = uniform(t, TERN_E4M3, SHAPE(m, k), -2, 2);
    a.b = transposed(t, uniform(t, TERN_E4M3, SHAPE(n, k), -2, 2), 0, 1);
    a.out = blank(t, TERN_F32, SHAPE(m, n));
    return a;
}

TEST(gemm_in_fp8_of_known_matrices) {
    tern_gemm_args a = product_of(t, 2, 2, 3);
    a.a = filled(t, TERN_E4M3, SHAPE(2, 3), VALUES(1, 2, 3, 0x1p-9, 0, -448));
    a.b = filled(t, TERN_E5M2, SHAPE(3, 2), VALUES(7, 512, 8, 0, 10, 0));
    a.a_scale = filled(t, TERN_F32, SHAPE(2, 1), VALUES(0.5, 2));
    a.b_scale = filled(t, TERN_F32, SHAPE(1, 2), VALUES(1, 3));
    check_gemm(t, &a);
    expect_values(t, selected(t, a.out, 0, 0), VALUES(26.5, 768), 0);
    expect_values(t, selected(t, a.out, 1, 1), VALUES(768, 6), 0);
}

TEST(gemm_in_fp8_gives_each_block_its_scale) {
    tern_gemm_args a = product_of(t, 2, 130, 200);
    set_uniform(t, a.a, 1, 1), set_uniform(t, a.b, 1, 1);
    a.a_scale = filled(t, TERN_F32, SHAPE(2, 2), VALUES(1, 2, 0, 4));
    a.b_scale = filled(t, TERN_F32, SHAPE(2, 2), VALUES(1, 10, 100, 1000));
    check_gemm(t, &a);
    expect_values(t, selected(t, a.out, 1, 127), VALUES(128 + 72 * 200, 72 * 400), 0);
    expect_values(t, selected(t, a.out, 1, 128), VALUES(1280 + 72 * 2000, 72 * 4000), 0);
}

/* In 14 bits, a sum of 65536 has no place for a term of 1. */
TEST(gemm_in_fp8_loses_no_small_terms_after_a_large_sum) {
    tern_gemm_args a = product_of(t, 8, 8, 8192);
    set_uniform(t, a.a, 1, 1), set_uniform(t, a.b, 1, 1);
    set_uniform(t, sliced(t, a.a, 1, 0, 128), 256, 256),
        set_uniform(t, sliced(t, a.b, 0, 0, 128), 2, 2);
    check_gemm(t, &a);
    expect_constant(t, a.out, 65536 + 8192 - 128, 0);
}

TEST(gemm_in_fp8_keeps_nan_and_takes_minus_zero) {
    tern_gemm_args a = product_of(t, 3, 8, 32);
    set_element(t, a.a, 5, NAN), set_element(t, a.a, 32, -0.0);
    check_gemm(t, &a);
    expect_constant(t, selected(t, a.out, 0, 0), NAN, 0);
    assert_true(isfinite(values_of(t, a.out)[8]));
}

FULL_TEST(gemm_in_fp8_candidates_agree) {
    for (int candidate = 1; candidate < 150; candidate += 1 + candidate / 4, test_end(t)) {
        tern_gemm_args a = product_of(t, 400, 300, 400);
        a.a_scale = uniform(t, TERN_F32, SHAPE(400, candidate % 3 ? 4 : 1), 0.5, 1);
        a.b_scale = uniform(t, TERN_F32, SHAPE(candidate % 3 ? 4 : 1, candidate % 3 == 1 ? 3 : 300),
                            0.5, 1);
        OK(tern_stream_set_candidate(t->stream, candidate));
        check_gemm(t, &a);
    }
    OK(tern_stream_set_candidate(t->stream, 0));
}

TEST(gemm_refuses_scales_that_fit_no_blocks) {
    tern_gemm_args good = product_of(t, 4, 300, 300), a;
    CHECK_REFUSAL(gemm, a.a_scale = normal(t, TERN_F32, SHAPE(4)), "a_scale");
    CHECK_REFUSAL(gemm, a.a_scale = normal(t, TERN_F32, SHAPE(4, 2)), "a_scale");
    CHECK_REFUSAL(gemm, a.a_scale = normal(t, TERN_F32, SHAPE(2, 4, 1)), "a_scale");
    CHECK_REFUSAL(gemm, a.b_scale = normal(t, TERN_F32, SHAPE(300, 1)), "b_scale");
    CHECK_REFUSAL(gemm, a.b_scale = normal(t, TERN_BF16, SHAPE(1, 300)), "b_scale");
    CHECK_REFUSAL(gemm, a.b = normal(t, TERN_BF16, SHAPE(300, 300)), "b");
    good.a = normal(t, TERN_BF16, SHAPE(4, 300)), good.b = normal(t, TERN_BF16, SHAPE(300, 300));
    CHECK_REFUSAL(gemm, a.a_scale = normal(t, TERN_F32, SCALAR), "a_scale");
}

/* Hopper takes fp8 in pairs, so an odd K is padded. */
TEST(gemm_in_fp8_of_one_term_and_of_none) {
    tern_gemm_args a = product_of(t, 2, 2, 1);
    a.a = filled(t, TERN_E4M3, SHAPE(2, 1), VALUES(2, 3));
    a.b = filled(t, TERN_E4M3, SHAPE(1, 2), VALUES(5, 7));
    check_gemm(t, &a);
    expect_values(t, a.out, VALUES(10, 14, 15, 21), 0);

    a = product_of(t, 2, 2, 0);
    a.a_scale = blank(t, TERN_F32, SHAPE(2, 0)), a.b_scale = constant(t, TERN_F32, SCALAR, NAN);
    check_gemm(t, &a);
    expect_constant(t, a.out, 0, 0);
}
