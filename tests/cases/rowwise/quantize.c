/* tern_quantize, and the norms that quantise. */
#include "tests/cases/choices.h"
#include "tests/support/norms.h"
#include "tests/support/quantized.h"

/* Often several tiles each way. */
static form any_matrices(test_context *t) {
    form f = any_form(t, 1);
    if (f.rank > 4 || (!t->is_tiny && chance(t, 50)))
        f = (form){
            f.dtype, 2, {t->is_tiny ? 3 : ONE_OF(t, 130, 256, 331), ONE_OF(t, 136, 256, 301)}};
    return f;
}

static const tern_quantized *any_quantized(test_context *t, form f) {
    tern_dtype dtype = (tern_dtype)ONE_OF(t, TERN_E4M3, TERN_E5M2, TERN_I8);
    scaling by = chance(t, 50) ? BY_ROW : (scaling)pick(t, BY_BLOCK, BY_TENSOR);
    tern_quantized *q = blank_quantized(t, dtype, f.rank, f.shape, by,
                                        ONE_OF(t, 0, 0, 0, 32, 64, 96, 128, 128, 256));
    if (chance(t, 25)) q->scale = blank(t, any_float(t), q->scale->rank, q->scale->shape);
    if (dtype != TERN_I8) return q;
    q->is_int4 = chance(t, 50);
    if (chance(t, 50)) q->zero_point = blank(t, TERN_I8, q->scale->rank, q->scale->shape);
    return q;
}

static void any_sides(test_context *t, form f, const tern_quantized **quantized,
                      const tern_quantized **transposed) {
    bool transposes = f.rank > 1 && chance(t, 50);
    if (!transposes || chance(t, 80)) *quantized = any_quantized(t, f);
    if (!transposes) return;
    form turned = f;
    turned.shape[f.rank - 1] = f.shape[f.rank - 2], turned.shape[f.rank - 2] = f.shape[f.rank - 1];
    *transposed = any_quantized(t, turned);
}

static void quantize(test_context *t, form f, bool has_gate, bool has_dout) {
    tern_quantize_args a = TERN_QUANTIZE_ARGS_INIT;
    a.x = any_input(t, f);
    if (has_gate) a.gate = any_input(t, f), a.activation = any_activation(t);
    if (has_dout) a.dout = any_input(t, f), f.shape[f.rank - 1] *= 2;
    any_sides(t, f, &a.quantized, &a.transposed);
    check_quantize(t, &a);
}

static void norm(test_context *t, form f, norm_kind kind) {
    tern_norm_args a = norm_of(t, kind, any_uniform(t, f, -1, 3));
    if (chance(t, 50)) a.mean = a.rstd = a.bias = NULL;
    if (chance(t, 60)) a.residual = any_uniform(t, f, -1, 2);
    if (a.residual && chance(t, 60)) a.residual_out = any_output_or(t, f, a.residual);
    a.out = chance(t, 20) ? any_output_or(t, f, a.x) : NULL;
    any_sides(t, f, &a.quantized, &a.transposed);
    test_check(t, norm_ops[kind], &a);
}

void random_quantize(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    form f = any_matrices(t);
    if (seed % 2)
        norm(t, f, (norm_kind)(seed / 2 % 2));
    else
        quantize(t, f, seed % 6 >= 2, seed % 6 == 4);
}
