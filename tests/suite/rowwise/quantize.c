#include "tests/suite/full.h"
#include "tests/support/norms.h"
#include "tests/support/quantized.h"

static tern_quantize_args quantize_of(test_context *t, const tern_tensor *x, tern_dtype dtype,
                                      scaling by, int64_t group) {
    tern_quantize_args a = TERN_QUANTIZE_ARGS_INIT;
    a.x = x, a.quantized = blank_quantized(t, dtype, x->rank, x->shape, by, group);
    return a;
}

static tern_quantize_args both_ways(test_context *t, const tern_tensor *x, scaling by,
                                    int64_t group) {
    tern_quantize_args a = quantize_of(t, x, TERN_E4M3, by, group);
    a.transposed = blank_quantized(t, TERN_E4M3, SHAPE(x->shape[1], x->shape[0]), by, group);
    return a;
}

TEST(quantize_takes_the_largest_magnitude_to_the_largest_value) {
    const tern_tensor *x = filled(t, TERN_F32, SHAPE(1, 4), VALUES(-14, 7.2, 0, 1.9));
    tern_quantize_args a = quantize_of(t, x, TERN_E4M3, BY_ROW, 0);
    check_quantize(t, &a);
    expect_values(t, a.quantized->values, VALUES(-448, 224, 0, 60), 0);
    expect_constant(t, a.quantized->scale, 14.0 / 448, 1e-8);

    tern_quantized *q = blank_quantized(t, TERN_I8, 2, x->shape, BY_ROW, 0);
    q->is_int4 = true, a.quantized = q;
    check_quantize(t, &a);
    expect_values(t, q->values, VALUES(-7, 4, 0, 1), 0);
}

TEST(quantize_with_zero_points_spreads_the_range_over_all_integers) {
    const tern_tensor *x = filled(t, TERN_F32, SHAPE(2, 3), VALUES(-2, 13, 0, 14, 30, 8));
    tern_quantize_args a = TERN_QUANTIZE_ARGS_INIT;
    tern_quantized *q = blank_quantized(t, TERN_I8, 2, x->shape, BY_ROW, 32);
    q->is_int4 = true, q->zero_point = blank(t, TERN_I8, SHAPE(2, 1));
    a.x = x, a.quantized = q;
    check_quantize(t, &a);
    expect_values(t, q->scale, VALUES(1, 2), 1e-6);
    expect_values(t, q->zero_point, VALUES(-6, -8), 0);
    expect_values(t, q->values, VALUES(-8, 7, -6, -1, 7, -4), 0);
}

/* Rows of zeros, tiny values and huge ones, and then one with an infinity and one with a NaN. */
static const tern_tensor *extreme_rows(test_context *t) {
    const tern_tensor *x = normal(t, TERN_BF16, SHAPE(6, 40));
    const double reaches[] = {0, 1e-30, 1e-37, 3e38};
    for (int row = 0; row < COUNT(reaches); row++)
        set_uniform(t, selected(t, x, 0, row), -reaches[row], reaches[row]);
    set_element(t, x, 4 * 40 + 3, -INFINITY);
    set_element(t, x, 5 * 40 + 33, NAN);
    return x;
}

TEST(quantize_keeps_zeros_and_tiny_values_and_shows_an_overflow_in_the_scale) {
    const tern_tensor *x = extreme_rows(t);
    for (int64_t group = 0; group <= 128; group += 128) {
        tern_quantize_args a =
            group ? both_ways(t, x, BY_ROW, group) : quantize_of(t, x, TERN_E5M2, BY_ROW, 0);
        check_quantize(t, &a);
        expect_constant(t, selected(t, a.quantized->values, 0, 0), 0, 0);
        const double *scales = values_of(t, a.quantized->scale);
        for (int row = 0; row < 6; row++)
            assert_true(row < 4 ? isnormal(scales[row]) : !isfinite(scales[row]));
    }
}

FULL_TEST(quantize_shows_an_overflow_with_every_scaling_and_format) {
    const tern_tensor *x = extreme_rows(t);
    for (scaling by = BY_ROW; by <= BY_TENSOR; by++) {
        tern_quantize_args a = both_ways(t, x, by, 0);
        tern_quantized *q = blank_quantized(t, TERN_I8, 2, x->shape, by, 32);
        q->scale = blank(t, TERN_F16, q->scale->rank, q->scale->shape);
        q->zero_point = blank(t, TERN_I8, q->scale->rank, q->scale->shape), a.quantized = q;
        check_quantize(t, &a);
    }
}

TEST(quantize_by_blocks_gives_the_same_values_both_ways_round) {
    tern_quantize_args a =
        both_ways(t, normal(t, TERN_BF16, SHAPE(t->is_tiny ? 8 : 136, 264)), BY_BLOCK, 128);
    check_quantize(t, &a);
    expect_values(t, transposed(t, a.transposed->values, 0, 1), values_of(t, a.quantized->values),
                  0);
    expect_values(t, transposed(t, a.transposed->scale, 0, 1), values_of(t, a.quantized->scale), 0);
}

/* What a training step does. */
TEST(quantize_fuses_with_a_gate_and_its_gradient_and_a_norm_both_ways_round) {
    int64_t width = t->is_tiny ? 8 : 200;
    const tern_tensor *fused = normal(t, TERN_BF16, SHAPE(t->is_tiny ? 8 : 136, 2 * width));
    for (int64_t group = 0; group <= 128; group += 128) {
        tern_quantize_args a = both_ways(t, sliced(t, fused, 1, width, 2 * width), BY_ROW, group);
        tern_norm_args norm = norm_of(t, RMS_NORM, a.x);
        norm.residual = norm.residual_out = normal_like(t, a.x), norm.out = NULL;
        norm.quantized = a.quantized, norm.transposed = group ? a.transposed : NULL;
        check_rms_norm(t, &norm);
        a.gate = sliced(t, fused, 1, 0, width), a.activation = TERN_SILU;
        a.transposed = norm.transposed;
        check_quantize(t, &a);
        tern_quantize_args back = both_ways(t, fused, BY_ROW, group);
        back.x = a.x, back.gate = a.gate, back.dout = normal_like(t, a.x);
        back.activation = TERN_SILU;
        check_quantize(t, &back);
    }
}

FULL_TEST(quantize_takes_rows_too_wide_to_hold) {
    const tern_tensor *x = normal(t, TERN_BF16, SHAPE(2, 600000));
    tern_quantize_args a = quantize_of(t, x, TERN_E4M3, BY_ROW, 0);
    check_quantize(t, &a);
    tern_norm_args norm = norm_of(t, LAYER_NORM, x);
    norm.residual = norm.residual_out = normal_like(t, x);
    norm.out = NULL, norm.quantized = a.quantized;
    check_layer_norm(t, &norm);
}

TEST(quantize_of_an_empty_batch_gives_scales_of_one) {
    tern_quantize_args a = both_ways(t, blank(t, TERN_BF16, SHAPE(0, 64)), BY_ROW, 0);
    check_quantize(t, &a);
    expect_constant(t, a.transposed->scale, 1, 0);
}

TEST(quantize_refuses_bad_arguments) {
    tern_quantize_args a, good = both_ways(t, normal(t, TERN_F32, SHAPE(3, 64)), BY_ROW, 32);
    tern_quantized q;
#define WITH(change) (q = *good.quantized, q.change, a.quantized = &q)
    CHECK_REFUSAL(quantize, WITH(group = 48), "group");
    CHECK_REFUSAL(quantize, WITH(group = 64), "scale");
    CHECK_REFUSAL(quantize, WITH(scale = blank(t, TERN_F32, SHAPE(2, 2))), "scale");
    CHECK_REFUSAL(quantize, WITH(scale = blank(t, TERN_F32, SCALAR)), "scale");
    CHECK_REFUSAL(quantize, WITH(is_int4 = true), "is_int4");
    CHECK_REFUSAL(quantize, WITH(zero_point = blank(t, TERN_I8, SHAPE(3, 2))), "zero_point");
    CHECK_REFUSAL(quantize, (a.transposed = good.quantized, a.quantized = NULL), "transposed");
    CHECK_REFUSAL(quantize, a.quantized = a.transposed = NULL, "quantized");
    CHECK_REFUSAL(quantize, a.dout = good.x, "gate");
    CHECK_REFUSAL(quantize, a.gate = a.dout = good.x, "values");
}
