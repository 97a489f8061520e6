#include "tests/support/norms.h"

#include "tests/support/ops.h"

const test_op norm_ops[2] = {{call_layer_norm, expect_layer_norm},
                             {call_rms_norm, expect_rms_norm}};
const test_op norm_backward_ops[2] = {{call_layer_norm_backward, expect_layer_norm_backward},
                                      {call_rms_norm_backward, expect_rms_norm_backward}};

float epsilon_for(int64_t width) { return width < 4 ? 0.25f : 1e-5f; }

tern_norm_args norm_of(test_context *t, norm_kind kind, const tern_tensor *x) {
    tern_norm_args a = TERN_NORM_ARGS_INIT;
    a.x = x, a.out = blank_like(t, x), a.epsilon = epsilon_for(x->shape[x->rank - 1]);
    a.weight = normal(t, x->dtype, SHAPE(x->shape[x->rank - 1])), a.bias = normal_like(t, a.weight);
    a.rstd = blank(t, TERN_F32, x->rank - 1, x->shape);
    if (kind == LAYER_NORM) a.mean = blank_like(t, a.rstd);
    return a;
}

tern_norm_backward_args norm_backward_of(test_context *t, norm_kind kind,
                                         const tern_norm_args *forward) {
    write_exact(t, (reference_call){norm_ops[kind].expect, forward});
    tern_norm_backward_args b = TERN_NORM_BACKWARD_ARGS_INIT;
    b.x = forward->residual_out ? forward->residual_out : forward->x;
    b.weight = forward->weight, b.mean = forward->mean, b.rstd = forward->rstd;
    b.dout = normal_like(t, forward->out), b.dx = blank_like(t, forward->x);
    b.dweight = blank(t, TERN_F32, SHAPE(b.x->shape[b.x->rank - 1])),
    b.dbias = blank_like(t, b.dweight);
    return b;
}
