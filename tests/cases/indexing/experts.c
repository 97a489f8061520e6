/* Routing, dispatch and combining. */
#include "tests/cases/choices.h"

typedef struct {
    form logits, pairs, tokens, rows;
} mixture;

static mixture any_mixture(test_context *t) {
    int64_t experts = t->is_tiny ? ONE_OF(t, 1, 8, 13) : ONE_OF(t, 1, 8, 60, 128, 257, 2100),
            choices = ONE_OF(t, 1, 2, 6, 8, 11),
            tokens = t->is_tiny ? pick(t, 1, 3) : ONE_OF(t, 1, 7, 70, 450),
            width = t->is_tiny || tokens > 70 ? ONE_OF(t, 3, 8, 24) : ONE_OF(t, 5, 64, 257, 2304);
    if (choices > experts) choices = experts;
    tern_dtype dtype = any_float(t);
    return (mixture){{dtype, 2, {tokens, experts}},
                     {dtype, 2, {tokens, choices}},
                     {dtype, 2, {tokens, width}},
                     {dtype, 2, {tokens * choices, width}}};
}

static tern_tensor *blank_indices(test_context *t, form f) {
    return blank(t, any_index(t), f.rank, f.shape);
}

static tern_tensor *any_indices(test_context *t, mixture m) {
    return uniform(t, any_index(t), 2, m.pairs.shape, 0, (double)m.logits.shape[1]);
}

static tern_tensor *any_places(test_context *t, mixture m) {
    double *places = temporary(t, form_count(m.pairs));
    for (int64_t i = 0; i < form_count(m.pairs); i++) {
        int64_t other = pick(t, 0, i);
        places[i] = places[other], places[other] = (double)i;
    }
    return filled(t, any_index(t), 2, m.pairs.shape, places);
}

static void route(test_context *t, mixture m) {
    tern_route_args a = TERN_ROUTE_ARGS_INIT;
    a.logits = any_logits(t, m.logits), a.renormalize = chance(t, 50);
    a.indices = blank_indices(t, m.pairs), a.weights = any_output(t, m.pairs);
    check_route(t, &a);
}

static void route_backward(test_context *t, mixture m) {
    tern_route_backward_args a = TERN_ROUTE_BACKWARD_ARGS_INIT;
    /* A few gradients that cancel would have no plain error to compare with. */
    if (m.logits.shape[0] < 32 && m.logits.dtype == TERN_F32)
        m.logits.shape[0] = m.pairs.shape[0] = 32;
    a.logits = any_uniform(t, m.logits, -2, 2), a.renormalize = chance(t, 50);
    a.indices = any_indices(t, m), a.dweights = any_uniform(t, m.pairs, -3, 3);
    a.dlogits = blank(t, m.logits.dtype, 2, m.logits.shape);
    check_route_backward(t, &a);
}

static void dispatch(test_context *t, mixture m) {
    tern_dispatch_args a = TERN_DISPATCH_ARGS_INIT;
    a.indices = any_indices(t, m), a.places = blank_indices(t, m.pairs);
    a.group_ends = blank_indices(t, last_axis_of(m.logits));
    if (chance(t, 80)) a.x = any_input(t, m.tokens), a.rows = any_output(t, m.rows);
    check_dispatch(t, &a);
}

static void combine(test_context *t, mixture m) {
    tern_combine_args a = TERN_COMBINE_ARGS_INIT;
    a.rows = any_terms(t, m.rows, form_count(m.tokens)), a.places = any_places(t, m);
    if (chance(t, 70)) a.weights = any_uniform(t, m.pairs, 0, 1);
    if (chance(t, 50)) a.residual = any_input(t, m.tokens);
    a.out = any_output_or(t, m.tokens, a.residual);
    check_combine(t, &a);
}

static void combine_backward(test_context *t, mixture m) {
    tern_combine_backward_args a = TERN_COMBINE_BACKWARD_ARGS_INIT;
    a.dout = any_terms(t, m.tokens, form_count(m.pairs)), a.places = any_places(t, m);
    if (chance(t, 80)) a.weights = any_uniform(t, m.pairs, 0, 1);
    if (chance(t, 70))
        a.rows = any_terms(t, m.rows, form_count(m.pairs)), a.dweights = any_output(t, m.pairs);
    if (!a.dweights || chance(t, 80)) a.drows = any_output_or(t, m.rows, a.rows);
    check_combine_backward(t, &a);
}

void random_experts(test_context *t, uint64_t seed) {
    static void (*const ops[])(test_context *, mixture) = {route, dispatch, combine,
                                                           combine_backward, route_backward};
    begin_case(t, __func__, seed);
    ops[seed % COUNT(ops)](t, any_mixture(t));
}
