#include "tests/suite/full.h"
#include "tests/support/differences.h"
#include "tests/support/norms.h"

static void check_both_ways(test_context *t, norm_kind kind, const tern_norm_args *a) {
    test_check(t, norm_ops[kind], a);
    tern_norm_backward_args b = norm_backward_of(t, kind, a);
    test_check(t, norm_backward_ops[kind], &b);
}

static void check_width(test_context *t, norm_kind kind, tern_dtype dtype, int64_t width) {
    int64_t rows = width < 1000 ? 70 : width < 100000 ? 5 : 3;
    tern_norm_args a = norm_of(t, kind, uniform(t, dtype, SHAPE(rows, width), -1, 3));
    check_both_ways(t, kind, &a);
    test_end(t);
}

TEST(norms_take_a_width_of_1_and_that_of_a_vocabulary) {
    check_width(t, LAYER_NORM, TERN_BF16, 1);
    check_width(t, RMS_NORM, TERN_BF16, t->is_tiny ? 3 : 262144);
}

FULL_TEST(norms_take_any_width) {
    static const int64_t widths[] = {1, 2, 3, 1023, 3584, 16384, 50257, 128256, 262144};
    for (int i = 0; i < COUNT(widths); i++)
        for (norm_kind kind = LAYER_NORM; kind <= RMS_NORM; kind++)
            check_width(t, kind, (i + kind) % 2 ? TERN_F32 : TERN_BF16, widths[i]);
}

TEST(layer_norm_takes_more_than_65535_rows) {
    if (t->is_tiny) skip();
    const int64_t rows = 65537;
    double *x = temporary(t, rows * 4), *expected = temporary(t, rows * 4);
    for (int64_t i = 0; i < rows * 4; i++)
        x[i] = (double)(i % 4), expected[i] = VALUES(-1.34164, -0.44721, 0.44721, 1.34164)[i % 4];
    tern_norm_args a = TERN_NORM_ARGS_INIT;
    a.x = filled(t, TERN_F32, SHAPE(rows, 4), x), a.out = blank_like(t, a.x);
    check_layer_norm(t, &a);
    expect_values(t, a.out, expected, 1e-5);
}

TEST(norm_backward_sums_more_rows_than_the_device_runs_at_once) {
    tern_norm_args a =
        norm_of(t, LAYER_NORM, normal(t, TERN_F32, SHAPE(t->is_tiny ? 50 : 70001, 16)));
    tern_norm_backward_args b = norm_backward_of(t, LAYER_NORM, &a);
    check_layer_norm_backward(t, &b);
}

TEST(layer_norm_backward_takes_both_gradients_in_one_buffer) {
    for (int first = 0; first < 2; first++) {
        tern_norm_args a = norm_of(t, LAYER_NORM, normal(t, TERN_BF16, SHAPE(37, 96)));
        tern_norm_backward_args b = norm_backward_of(t, LAYER_NORM, &a);
        const tern_tensor *both = normal(t, TERN_F32, SHAPE(2, 96));
        b.dweight = selected(t, both, 0, first), b.dbias = selected(t, both, 0, !first);
        b.accumulate = first;
        check_layer_norm_backward(t, &b);
    }
}

TEST(rms_norm_adds_a_residual_at_a_width_of_an_odd_number_of_warps) {
    tern_norm_args a = TERN_NORM_ARGS_INIT;
    a.x = a.out = constant(t, TERN_BF16, SHAPE(t->is_tiny ? 1 : 3, 3584), 1);
    a.residual = a.residual_out = constant(t, TERN_BF16, 2, a.x->shape, 1);
    a.weight = constant(t, TERN_BF16, SHAPE(3584), 1);
    check_rms_norm(t, &a);
    expect_constant(t, a.residual, 2, 0);
    expect_constant(t, a.out, 1, 0);
}

/* 256 + 0.5 is 256 in bf16, so the row that is normalised is constant. */
TEST(fused_norm_normalises_the_sum_as_it_is_stored) {
    tern_norm_args a = norm_of(t, LAYER_NORM, uniform(t, TERN_BF16, SHAPE(3, 16), 0, 0.5));
    a.residual = constant(t, TERN_BF16, SHAPE(3, 16), 256), a.residual_out = blank_like(t, a.x);
    check_layer_norm(t, &a);
    expect_values(t, a.out, values_of(t, broadcast(t, a.bias, SHAPE(3, 16))), 0);
}

static tern_tensor *shifted_copy(test_context *t, const tern_tensor *tensor) {
    t->layout = SHIFTED;
    return filled(t, tensor->dtype, tensor->rank, tensor->shape, values_of(t, tensor));
}

TEST(rms_norm_of_a_misaligned_view_gives_the_aligned_result) {
    tern_norm_args aligned = TERN_NORM_ARGS_INIT, shifted = aligned;
    aligned.x = normal(t, TERN_BF16, SHAPE(3, 1024)), aligned.out = blank_like(t, aligned.x);
    aligned.weight = normal(t, TERN_BF16, SHAPE(1024));
    shifted.x = shifted_copy(t, aligned.x), shifted.weight = shifted_copy(t, aligned.weight);
    shifted.out = blank_like(t, shifted.x);
    check_rms_norm(t, &aligned);
    check_rms_norm(t, &shifted);
    expect_values(t, shifted.out, values_of(t, aligned.out), 0);
}

/* Each runs at one width, and in a full run at others that take other paths. */
static void at_several_widths(test_context *t, void (*check)(test_context *, int64_t width)) {
    static const int64_t widths[] = {16, 1000, 12345, 100000};
    for (int i = 0; i < (is_full_run() ? COUNT(widths) : 1); i++, test_end(t)) check(t, widths[i]);
}

/* f32 holds a mean of 1e6 to within 1 / 32, and the rows' deviation is over 4. */
static void check_large_mean(test_context *t, int64_t width) {
    tern_norm_args a =
        norm_of(t, LAYER_NORM, uniform(t, TERN_F32, SHAPE(5, width), 1e6 - 10, 1e6 + 10));
    set_uniform(t, a.weight, -1, 1);
    check_layer_norm(t, &a);
    expect_near_exact(t, (reference_call){expect_layer_norm, &a}, 1e-7, 1.0 / 64);
    tern_norm_backward_args b = norm_backward_of(t, LAYER_NORM, &a);
    check_layer_norm_backward(t, &b);
}

TEST(layer_norm_is_accurate_under_a_large_mean) { at_several_widths(t, check_large_mean); }

static void check_constant_rows(test_context *t, int64_t width) {
    const tern_tensor *column =
        filled(t, TERN_F32, SHAPE(6, 1), VALUES(0, 0.1, -1234.567, 1e6 + 0.1, 1e30, -1e37));
    tern_norm_args a = norm_of(
        t, LAYER_NORM,
        filled(t, TERN_F32, SHAPE(6, width), values_of(t, broadcast(t, column, SHAPE(6, width)))));
    OK(tern_layer_norm(t->stream, &a));
    expect_values(t, a.out, values_of(t, broadcast(t, a.bias, SHAPE(6, width))), 0);
    expect_values(t, a.mean, values_of(t, column), 0);
    expect_constant(t, a.rstd, 1 / sqrt(1e-5), 1e-3);
}

TEST(layer_norm_of_a_constant_row_is_exactly_the_bias) {
    at_several_widths(t, check_constant_rows);
    if (!t->is_tiny) check_constant_rows(t, 892); /* where 1 / width rounds badly */
}

static void check_magnitudes(test_context *t, int64_t width) {
    static const double sizes[] = {1e-30, 1e18, 1e30, 1e37};
    for (int i = 0; i < COUNT(sizes); i++)
        for (norm_kind kind = LAYER_NORM; kind <= RMS_NORM; kind++, test_end(t)) {
            tern_norm_args a = norm_of(
                t, kind,
                uniform(t, TERN_F32, SHAPE(width < 100 ? 16 : 4, width), -sizes[i] / 2, sizes[i]));
            check_both_ways(t, kind, &a);
        }
}

TEST(norms_hold_for_values_whose_squares_f32_cannot) { at_several_widths(t, check_magnitudes); }

static void check_one_huge_value(test_context *t, int64_t width) {
    for (norm_kind kind = LAYER_NORM; kind <= RMS_NORM; kind++) {
        tern_norm_args a = norm_of(t, kind, normal(t, TERN_F32, SHAPE(4, width)));
        set_element(t, a.x, 0, 1e30), set_element(t, a.x, 3 * width - 1, -1e30);
        OK(norm_ops[kind].call(t->stream, &a));
        expect_near_exact(t, (reference_call){norm_ops[kind].expect, &a}, 1e-5, 1e-5);
    }
}

TEST(norms_hold_for_one_huge_value_beside_ordinary_rows) {
    at_several_widths(t, check_one_huge_value);
}

/* Equal terms all round the same way, so one running sum of them drifts furthest. */
TEST(rms_norm_of_a_wide_row_does_not_drift) {
    if (t->is_tiny) skip();
    tern_norm_args a = norm_of(t, RMS_NORM, constant(t, TERN_F32, SHAPE(4, 100000), 1.1));
    OK(tern_rms_norm(t->stream, &a));
    expect_constant(t, a.rstd, 1 / sqrt(1.1 * 1.1 + a.epsilon), 1e-6);
}

TEST(norm_of_a_row_with_a_nan_is_nan_and_spares_the_other_rows) {
    for (norm_kind kind = LAYER_NORM; kind <= RMS_NORM; kind++) {
        tern_norm_args a = norm_of(t, kind, uniform(t, TERN_F32, SHAPE(9, 16), -1, 3));
        set_element(t, a.x, 21, NAN);
        test_check(t, norm_ops[kind], &a);
        expect_constant(t, selected(t, a.out, 0, 1), NAN, 0);
    }
}

/* Sums of opposite values of one binade are exact, so the rounding of h hides no difference. */
TEST(norm_backward_references_agree_with_differences) {
    for (norm_kind kind = LAYER_NORM; kind <= RMS_NORM; kind++) {
        tern_norm_args a = norm_of(t, kind, uniform(t, TERN_F32, SHAPE(2, 5), 4.1, 7.9));
        a.residual = uniform(t, TERN_F32, SHAPE(2, 5), -7.9, -4.1),
        a.residual_out = blank_like(t, a.x);
        a.epsilon = 0.25f;
        tern_norm_backward_args b = norm_backward_of(t, kind, &a);
        b.dresidual_out = normal_like(t, a.x), b.dresidual = blank_like(t, a.x);
        check_by_differences(t, (reference_call){norm_ops[kind].expect, &a},
                             (named[]){{"out", b.dout}, {"residual_out", b.dresidual_out}, {0}},
                             (reference_call){norm_backward_ops[kind].expect, &b},
                             (named[]){{"dx", a.x},
                                       {"dresidual", a.residual},
                                       {"dweight", a.weight},
                                       {"dbias", a.bias},
                                       {0}});
    }
}

TEST(norms_refuse_bad_arguments) {
    tern_norm_args a, good = norm_of(t, LAYER_NORM, normal(t, TERN_F32, SHAPE(4, 4)));
    CHECK_REFUSAL(layer_norm, a.x = a.out = normal(t, TERN_F32, SCALAR), "x");
    CHECK_REFUSAL(layer_norm, a.out = transposed(t, good.x, 0, 1), "out");
    CHECK_REFUSAL(layer_norm, a.weight = normal(t, TERN_F32, SHAPE(5)), "weight");
    CHECK_REFUSAL(layer_norm, a.residual = normal(t, TERN_F32, SHAPE(3, 4)), "residual");
    CHECK_REFUSAL(layer_norm, a.residual_out = good.out, "residual_out");
    CHECK_REFUSAL(layer_norm, a.rstd = blank(t, TERN_BF16, SHAPE(4)), "rstd");
    CHECK_REFUSAL(layer_norm, a.epsilon = NAN, "epsilon");
    CHECK_REFUSAL(rms_norm, a.mean = good.mean, "mean");
}

TEST(norm_backward_refuses_bad_arguments) {
    tern_norm_args forward = norm_of(t, LAYER_NORM, normal(t, TERN_F32, SHAPE(3, 4)));
    tern_norm_backward_args a, good = norm_backward_of(t, LAYER_NORM, &forward);
    CHECK_REFUSAL(layer_norm_backward, a.mean = NULL, "mean");
    CHECK_REFUSAL(layer_norm_backward, a.rstd = NULL, "rstd");
    CHECK_REFUSAL(layer_norm_backward, a.dweight = blank(t, TERN_F32, SHAPE(3)), "dweight");
    CHECK_REFUSAL(layer_norm_backward, a.dbias = good.dweight, "dbias");
    CHECK_REFUSAL(rms_norm_backward, a.mean = good.mean, "mean");
}
