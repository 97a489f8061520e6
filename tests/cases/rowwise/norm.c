#include "tests/cases/choices.h"
#include "tests/support/norms.h"

/* Rows have a mean well off zero, so that a lone one's doesn't cancel. */
static tern_norm_args any_norm(test_context *t, form f, norm_kind kind, bool has_statistics) {
    tern_norm_args a = TERN_NORM_ARGS_INIT;
    a.x = any_uniform(t, f, -1, 3);
    if (chance(t, 75)) a.weight = any_input(t, last_axis_of(f));
    if (chance(t, 50)) a.bias = any_input(t, last_axis_of(f));
    if (has_statistics || chance(t, 50)) a.rstd = blank(t, TERN_F32, f.rank - 1, f.shape);
    if (kind == LAYER_NORM && (has_statistics || chance(t, 50)))
        a.mean = blank(t, TERN_F32, f.rank - 1, f.shape);
    a.epsilon = chance(t, 30) ? 0.25f : epsilon_for(f.shape[f.rank - 1]);
    return a;
}

void random_norm(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    norm_kind kind = (norm_kind)(seed % 2);
    form f = any_form(t, 1), stream = chance(t, 30) ? with_dtype(f, TERN_F32) : f;
    tern_norm_args a = any_norm(t, f, kind, false);
    if (chance(t, 50)) a.residual = any_uniform(t, stream, -1, 2);
    bool is_crossed = a.residual && chance(t, 30);
    a.out = any_output_or(t, f, is_crossed ? a.residual : a.x);
    if (chance(t, a.residual ? 75 : 10))
        a.residual_out = any_output_or(t, stream, is_crossed ? a.x : a.residual);
    test_check(t, norm_ops[kind], &a);
}

void random_norm_backward(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    norm_kind kind = (norm_kind)(seed % 2);
    form f = any_form(t, 1), stream = chance(t, 30) ? with_dtype(f, TERN_F32) : f,
         row = last_axis_of(f);
    tern_norm_args forward = any_norm(t, stream, kind, true);
    forward.out = any_output(t, f);
    write_exact(t, (reference_call){norm_ops[kind].expect, &forward});

    tern_norm_backward_args a = TERN_NORM_BACKWARD_ARGS_INIT;
    a.x = forward.x, a.weight = forward.weight, a.mean = forward.mean, a.rstd = forward.rstd;
    a.dout = any_terms(t, f, form_count(row));
    if (chance(t, 40)) a.dresidual_out = any_input(t, stream);
    bool is_crossed = a.dresidual_out && chance(t, 30);
    if (chance(t, 85)) a.dx = any_output_or(t, f, is_crossed ? a.dresidual_out : a.dout);
    if (chance(t, 30))
        a.dresidual = any_output_or(t, stream, is_crossed ? a.dout : a.dresidual_out);
    a.accumulate = chance(t, 40);
    if (!a.dx || chance(t, 70)) a.dweight = any_total(t, row, a.accumulate);
    if (chance(t, 50)) a.dbias = any_total(t, row, a.accumulate);
    test_check(t, norm_backward_ops[kind], &a);
}
