/* A loss scaler lowers its scale only if it finds a gradient that isn't finite. */
#include "tests/suite/suite.h"
#include "tests/support/attention.h"

static const double overflows[] = {INFINITY, -INFINITY, NAN};

static void expect_overflow(test_context *t, const tern_tensor *gradient) {
    const double *values = values_of(t, gradient);
    for (int64_t i = 0; i < element_count(gradient); i++)
        if (!isfinite(values[i])) return;
    FAIL("%s", "the gradient is finite");
}

TEST(overflow_in_any_input_of_attention_reaches_dq) {
    for (int i = 0; i < 4 * COUNT(overflows); i++, test_end(t)) {
        tern_attention_args a =
            attention_of(t, TERN_BF16, (attention_sizes){1, 1, 1, 20, 20, 64, 64});
        tern_attention_backward_args b = attention_backward_of(t, &a);
        const tern_tensor *inputs[] = {a.q, a.k, a.v, b.dout};
        set_element(t, inputs[i % 4], 3 * 64 + 5, overflows[i / 4]);
        OK(tern_attention(t->stream, &a));
        OK(tern_attention_backward(t->stream, &b));
        expect_overflow(t, b.dq), expect_overflow(t, b.dk);
    }
}

TEST(overflow_in_a_norm_reaches_both_gradients) {
    for (int i = 0; i < 4 * COUNT(overflows); i++, test_end(t)) {
        bool is_centred = i & 1;
        tern_norm_args a = TERN_NORM_ARGS_INIT;
        a.x = normal(t, TERN_F32, SHAPE(3, 128)), a.out = blank_like(t, a.x);
        a.weight = normal(t, TERN_F32, SHAPE(128)), a.rstd = blank(t, TERN_F32, SHAPE(3));
        a.mean = is_centred ? blank_like(t, a.rstd) : NULL;
        tern_norm_backward_args b = TERN_NORM_BACKWARD_ARGS_INIT;
        b.x = a.x, b.weight = a.weight, b.mean = a.mean, b.rstd = a.rstd;
        b.dout = normal_like(t, a.x), b.dx = blank_like(t, a.x),
        b.dweight = blank_like(t, a.weight);
        set_element(t, i & 2 ? a.x : b.dout, 130, overflows[i / 4]);
        OK((is_centred ? tern_layer_norm : tern_rms_norm)(t->stream, &a));
        OK((is_centred ? tern_layer_norm_backward : tern_rms_norm_backward)(t->stream, &b));
        expect_overflow(t, b.dx), expect_overflow(t, b.dweight);
    }
}

TEST(overflow_in_a_fused_activation_reaches_its_gradients) {
    for (int i = 0; i < 2 * COUNT(overflows); i++, test_end(t)) {
        tern_gemm_args a = TERN_GEMM_ARGS_INIT;
        a.a = normal(t, TERN_BF16, SHAPE(8, 8)), a.b = normal_like(t, a.a);
        a.saved_product = normal_like(t, a.a), a.out = blank_like(t, a.a);
        a.activation = TERN_SILU;
        if (i % 2) a.gate = normal_like(t, a.a), a.dgate = blank_like(t, a.a);
        set_element(t, a.gate ? a.gate : a.saved_product, 9, overflows[i / 2]);
        OK(tern_gemm(t->stream, &a));
        expect_overflow(t, a.out);
        if (a.gate) expect_overflow(t, a.dgate);
    }
}
