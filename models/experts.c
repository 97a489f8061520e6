/* A mixture of experts: each token goes through a few of a layer's MLPs. */
#include "models/layers.h"

static tern_gemm_args by_expert(const lm_experts_state *state, const tern_tensor *out) {
    tern_gemm_args gemm = lm_into(out);
    gemm.group_ends = &state->group_ends;
    return gemm;
}

void lm_experts_forward(lm_work *work, const lm_config *c, const lm_mlp *layer,
                        const lm_experts_state *state, const tern_tensor *x,
                        const tern_tensor *residual, const tern_tensor *out) {
    lm_linear_forward(work, &layer->router, x, lm_into(&state->logits));
    tern_route_args route = TERN_ROUTE_ARGS_INIT;
    route.logits = &state->logits, route.indices = &state->indices, route.weights = &state->shares;
    route.renormalize = c->renormalizes_experts;
    LM_CALL(work, route, &route);

    tern_dispatch_args dispatch = TERN_DISPATCH_ARGS_INIT;
    dispatch.indices = &state->indices, dispatch.x = x, dispatch.rows = &state->rows;
    dispatch.group_ends = &state->group_ends, dispatch.places = &state->places;
    LM_CALL(work, dispatch, &dispatch);

    lm_linear_forward(work, &layer->gate, &state->rows, by_expert(state, &state->gate));
    tern_gemm_args up = by_expert(state, &state->hidden);
    up.activation = c->activation, up.gate = &state->gate;
    lm_linear_forward(work, &layer->up, &state->rows, up);
    lm_linear_forward(work, &layer->down, &state->hidden, by_expert(state, &state->rows));

    tern_combine_args combine = TERN_COMBINE_ARGS_INIT;
    combine.rows = &state->rows, combine.places = &state->places, combine.weights = &state->shares;
    combine.residual = residual, combine.out = out;
    LM_CALL(work, combine, &combine);
}
