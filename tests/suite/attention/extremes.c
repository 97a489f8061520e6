/* Values far from the usual ones. */
#include "tests/suite/full.h"
#include "tests/support/attention.h"

#include <float.h>

enum { HEAD = 64 };

static const double magnitudes[] = {1e4, 1e6, 1e9, 1e18, 1e30};

static tern_attention_args two_heads(test_context *t, tern_dtype dtype) {
    int64_t length = t->is_tiny ? 20 : 200;
    return attention_of(t, dtype, (attention_sizes){1, 2, 2, length, length, HEAD, HEAD});
}

/* After a forward call. */
static void expect_finite_gradients(test_context *t, const tern_attention_args *a) {
    tern_attention_backward_args b = attention_backward_of(t, a);
    OK(tern_attention_backward(t->stream, &b));
    expect_constant(t, b.dq, 0, DBL_MAX);
    expect_constant(t, b.dk, 0, DBL_MAX);
    expect_constant(t, b.dv, 0, DBL_MAX);
}

static void check_outliers(test_context *t, tern_dtype dtype) {
    tern_attention_args a = two_heads(t, dtype);
    const tern_tensor *inputs[] = {a.q, a.k, a.v};
    for (int i = 0; i < COUNT(inputs); i++)
        for (int64_t count = element_count(inputs[i]), n = 0; n < count / 200; n++)
            set_element(t, inputs[i], pick(t, 0, count - 1), (double)pick(t, -30, 30));
    check_attention_both_ways(t, &a);
}

TEST(attention_takes_outliers) { check_outliers(t, TERN_BF16); }
FULL_TEST(attention_takes_outliers_in_f16) { check_outliers(t, TERN_F16); }
FULL_TEST(attention_takes_outliers_in_f32) { check_outliers(t, TERN_F32); }

static void set_whole_numbers(test_context *t, const tern_tensor *x, double low, double high) {
    set_values(t, x, values_of(t, uniform(t, TERN_I32, x->rank, x->shape, low, high + 1)));
}

/* Each key is a pattern of signs, and each query is one key's pattern, which gives that key a lead
 * of tens. Channel 0 adds `shift` to every product. All are multiplied by the square of `unit`. */
static void give_each_query_one_dominant_key(test_context *t, const tern_attention_args *a,
                                             double shift, double unit) {
    int64_t length = a->k->shape[2], count = element_count(a->k);
    double *q = temporary(t, count), *k = temporary(t, count);
    for (int64_t i = 0; i < count; i++) k[i] = i % HEAD && chance(t, 50) ? -unit : unit;
    for (int64_t row = 0; row < count / HEAD; row++) {
        int64_t key = row / length * length + pick(t, 0, length - 1);
        memcpy(q + row * HEAD, k + key * HEAD, HEAD * sizeof *q);
        q[row * HEAD] = shift * unit;
    }
    set_values(t, a->q, q), set_values(t, a->k, k);
}

/* Whole numbers in v and dout keep dq and dk free of rounding errors, which the scale would blow
 * up. A weight is only as exact as f32 holds lse. */
static void check_dominant_keys(test_context *t, tern_attention_args *a) {
    set_whole_numbers(t, a->v, -3, 3);
    check_attention(t, a);
    tern_attention_backward_args b = attention_backward_of(t, a);
    set_whole_numbers(t, b.dout, 1, 3);
    OK(tern_attention_backward(t->stream, &b));
    expect_near_exact(t, (reference_call){expect_attention_backward, &b}, 0.01, 1e-6);
}

static void check_large_scale(test_context *t, tern_dtype dtype) {
    for (int i = 0; i < 2 * COUNT(magnitudes); i++, test_end(t)) {
        tern_attention_args a = two_heads(t, dtype);
        give_each_query_one_dominant_key(t, &a, i % 2 ? -256 : 256, 1);
        a.scale = (float)(magnitudes[i / 2] / 256);
        check_dominant_keys(t, &a);
    }
}

TEST(attention_finds_the_dominant_key_under_a_very_large_scale) { check_large_scale(t, TERN_BF16); }
TEST(attention_takes_nearly_the_largest_scale) {
    tern_attention_args a = two_heads(t, TERN_BF16);
    give_each_query_one_dominant_key(t, &a, 256, 0x1p-20);
    a.scale = 3e38f;
    check_attention(t, &a);
}
FULL_TEST(attention_finds_the_dominant_key_in_f16) { check_large_scale(t, TERN_F16); }
FULL_TEST(attention_finds_the_dominant_key_in_f32) { check_large_scale(t, TERN_F32); }

TEST(attention_finds_the_dominant_key_among_very_large_inputs) {
    for (int i = 0; i < 2 * COUNT(magnitudes); i++, test_end(t)) {
        tern_attention_args a = two_heads(t, TERN_BF16);
        give_each_query_one_dominant_key(t, &a, i % 2 ? -256 : 256,
                                         exp2(ceil(log2(magnitudes[i / 2] / 32) / 2)));
        check_dominant_keys(t, &a);
    }
}

/* Once lse is too large to hold the logarithm of the number of keys, gradients can't be right. */
TEST(attention_averages_keys_that_tie_at_very_large_scores) {
    for (int i = 0; i < 2 * COUNT(magnitudes); i++, test_end(t)) {
        tern_attention_args a = two_heads(t, TERN_BF16);
        set_whole_numbers(t, a.q, 1, 3), set_uniform(t, a.k, 1, 1);
        a.scale = (float)(magnitudes[i / 2] / (i % 2 ? -128 : 128));
        check_attention(t, &a);
        expect_finite_gradients(t, &a);
    }
}

TEST(attention_gradients_are_finite_at_any_very_large_scores) {
    for (int i = 0; i < 2 * COUNT(magnitudes); i++, test_end(t)) {
        tern_attention_args a = two_heads(t, TERN_BF16);
        a.scale = (float)(magnitudes[i / 2] / (i % 2 ? -10 : 10));
        check_attention(t, &a);
        expect_finite_gradients(t, &a);
    }
}

/* Models write this in place of -infinity. It hides nothing, so a row of it still has a softmax. */
static void check_lowest_mask(test_context *t, tern_dtype dtype, double lowest) {
    tern_attention_args a = two_heads(t, dtype);
    int64_t length = a.q->shape[2];
    a.mask = constant(t, dtype, SHAPE(length, length), 0);
    set_uniform(t, sliced(t, a.mask, 1, 0, length * 3 / 4), lowest, lowest);
    check_attention_both_ways(t, &a);
    set_uniform(t, sliced(t, a.mask, 0, 3, length / 2), lowest, lowest);
    check_attention_both_ways(t, &a);
}

TEST(attention_takes_a_mask_of_the_lowest_bf16) { check_lowest_mask(t, TERN_BF16, -0x1.fep127); }
FULL_TEST(attention_takes_a_mask_of_the_lowest_f16) { check_lowest_mask(t, TERN_F16, -65504); }
FULL_TEST(attention_takes_a_mask_of_the_lowest_f32) { check_lowest_mask(t, TERN_F32, -FLT_MAX); }

static void check_hidden_row(test_context *t, tern_dtype dtype, double lowest) {
    const double biases[] = {lowest, fmax(lowest, -1e9), -1e4};
    for (int i = 0; i < COUNT(biases); i++, test_end(t)) {
        tern_attention_args a =
            attention_of(t, dtype, (attention_sizes){1, 1, 1, 1, 4, HEAD, HEAD});
        set_uniform(t, a.q, 0, 0), set_uniform(t, a.k, 0, 0);
        for (int j = 0; j < 4; j++) set_uniform(t, selected(t, a.v, 2, j), j + 1, j + 1);
        a.mask = constant(t, dtype, SHAPE(1, 4), biases[i]);
        OK(tern_attention(t->stream, &a));
        expect_constant(t, a.out, 2.5, 0);
        tern_attention_backward_args b = attention_backward_of(t, &a);
        set_uniform(t, b.dout, 1, 1);
        OK(tern_attention_backward(t->stream, &b));
        expect_constant(t, b.dv, 0.25, 1e-6);
    }
}

TEST(attention_row_hidden_by_a_large_finite_mask_shares_its_gradient) {
    check_hidden_row(t, TERN_BF16, -0x1.fep127);
}
FULL_TEST(attention_row_hidden_by_a_large_finite_mask_in_f16) {
    check_hidden_row(t, TERN_F16, -65504);
}
TEST(attention_row_hidden_by_a_large_finite_mask_in_f32) {
    check_hidden_row(t, TERN_F32, -FLT_MAX);
}

/* As left padding does. */
FULL_TEST(attention_rows_hidden_by_a_large_finite_mask_are_right_with_every_option) {
    tern_randomness randomness = TERN_RANDOMNESS_INIT;
    for (int variant = 0; variant < 3; variant++, test_end(t)) {
        tern_attention_args a =
            attention_of(t, TERN_BF16, (attention_sizes){1, 4, 2, 300, 300, HEAD, HEAD});
        a.mask = constant(t, TERN_F32, SHAPE(300, 300), 0);
        set_uniform(t, sliced(t, a.mask, 0, 130, 200), -FLT_MAX, -FLT_MAX);
        a.randomness = &randomness, a.dropout_rate = variant == 1 ? 0.25 : 0;
        a.causal = TERN_CAUSAL_TOP_LEFT;
        if (variant == 2)
            a.query_starts = a.key_starts = filled(t, TERN_I32, SHAPE(3), VALUES(0, 150, 300));
        check_attention(t, &a);
        tern_attention_backward_args b = attention_backward_of(t, &a);
        b.deterministic = variant == 1;
        check_attention_backward(t, &b);
    }
}

/* Most weights, and the scores' gradients, are subnormal in f16. gfx90a's f16 products flush those.
 */
TEST(attention_in_f16_keeps_subnormal_weights_and_gradients) {
    if (t->is_tiny) skip();
    for (int i = 0; i < 2; i++, test_end(t)) {
        tern_attention_args a =
            attention_of(t, TERN_F16, (attention_sizes){1, 1, 1, 48, i ? 300 : 8192, HEAD, HEAD});
        check_attention(t, &a);
        tern_attention_backward_args b = attention_backward_of(t, &a);
        if (i) set_uniform(t, b.dout, -0.01, 0.01);
        check_attention_backward(t, &b);
    }
}
