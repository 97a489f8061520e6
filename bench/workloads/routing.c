/* The suite `routing`: all of a mixture of experts but its products, at Qwen 3 30B's sizes. */
#include "bench/harness/matrix.h"

static tensor_shape pairs_of(fixture *fx) {
    return SHAPE(fixture_parameter(fx, "rows"), fixture_parameter(fx, "choices"));
}

static int64_t pair_count(fixture *fx) { return pairs_of(fx).sizes[0] * pairs_of(fx).sizes[1]; }

static const tern_tensor *random_indices(fixture *fx) {
    return fixture_upload(fx, TERN_I64, pairs_of(fx),
                          fixture_random_ids(fx, pair_count(fx), fixture_parameter(fx, "experts")));
}

static const tern_tensor *of_shape(fixture *fx, tensor_maker *make, tensor_shape shape) {
    return make(fx, (tern_dtype)fixture_parameter(fx, "dtype"), shape);
}

static const tern_tensor *expert_rows(fixture *fx, tensor_maker *make) {
    return of_shape(fx, make, SHAPE(pair_count(fx), fixture_parameter(fx, "width")));
}

static void *set_up_route(fixture *fx) {
    tern_route_args a = TERN_ROUTE_ARGS_INIT;
    a.logits = of_shape(fx, fixture_input,
                        SHAPE(fixture_parameter(fx, "rows"), fixture_parameter(fx, "experts")));
    a.indices = fixture_output(fx, TERN_I64, pairs_of(fx));
    a.weights = of_shape(fx, fixture_output, pairs_of(fx)), a.renormalize = true;
    FIXTURE_MOVES(fx, a.logits, a.indices, a.weights);
    return KEEP(fx, a);
}

static void call_route(fixture *fx, void *state) { CALL(fx, route, state); }
static void expect_route(fixture *fx, void *state) { EXPECT(fx, route, state); }

static tern_dispatch_args sort_of(fixture *fx) {
    tern_dispatch_args a = TERN_DISPATCH_ARGS_INIT;
    a.indices = random_indices(fx), a.places = fixture_output(fx, TERN_I32, pairs_of(fx));
    a.group_ends = fixture_output(fx, TERN_I32, SHAPE(fixture_parameter(fx, "experts")));
    return a;
}

static void *set_up_dispatch(fixture *fx) {
    tern_dispatch_args a = sort_of(fx);
    a.x = matrix(fx, fixture_input), a.rows = expert_rows(fx, fixture_output);
    FIXTURE_MOVES(fx, a.indices, a.places, a.group_ends, a.x, a.rows);
    return KEEP(fx, a);
}

static void call_dispatch(fixture *fx, void *state) { CALL(fx, dispatch, state); }

static void expect_dispatch(fixture *fx, void *state) {
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_dispatch_args a = *(tern_dispatch_args *)state;
        a.x = fixture_columns(fx, a.x, column_window(fx, i));
        a.rows = fixture_columns(fx, a.rows, column_window(fx, i));
        EXPECT(fx, dispatch, &a);
    }
}

typedef struct combine_calls {
    tern_combine_args forward;
    tern_combine_backward_args backward;
} combine_calls;

static void *set_up_combine(fixture *fx) {
    tern_dispatch_args sort = sort_of(fx);
    CALL(fx, dispatch, &sort);
    combine_calls calls = {TERN_COMBINE_ARGS_INIT, TERN_COMBINE_BACKWARD_ARGS_INIT};
    tern_combine_args *f = &calls.forward;
    tern_combine_backward_args *b = &calls.backward;
    f->places = b->places = sort.places, f->rows = b->rows = expert_rows(fx, fixture_input);
    f->weights = b->weights = of_shape(fx, fixture_input, pairs_of(fx));
    if (fixture_has(fx, FORWARD)) f->out = matrix(fx, fixture_output);
    if (fixture_has(fx, BACKWARD)) {
        b->dout = matrix(fx, fixture_input), b->drows = expert_rows(fx, fixture_output);
        b->dweights = of_shape(fx, fixture_output, pairs_of(fx));
    }
    FIXTURE_MOVES(fx, f->places, f->rows, f->weights, f->out, b->dout, b->drows, b->dweights);
    return KEEP(fx, calls);
}

static void call_combine(fixture *fx, void *state) {
    const combine_calls *calls = state;
    if (fixture_has(fx, FORWARD)) CALL(fx, combine, &calls->forward);
    if (fixture_has(fx, BACKWARD)) CALL(fx, combine_backward, &calls->backward);
}

/* A weight's gradient needs whole rows, so a few tokens' rows are first gathered, in their order.
 */
static void expect_dweights(fixture *fx, tern_combine_backward_args b, window tokens) {
    NARROW(fx, tokens, &b.dout, &b.places, &b.dweights);
    tensor_shape few = SHAPE(tokens.stop - tokens.start, fixture_parameter(fx, "choices"));
    int64_t count = few.sizes[0] * few.sizes[1], width = fixture_parameter(fx, "width"),
            *in_order = fixture_host_memory(fx, (size_t)count * sizeof *in_order);
    for (int64_t i = 0; i < count; i++) in_order[i] = i;
    tern_embedding_args gather = TERN_EMBEDDING_ARGS_INIT;
    gather.table = b.rows, gather.ids = b.places;
    gather.out = of_shape(fx, fixture_output, SHAPE(few.sizes[0], few.sizes[1], width));
    CALL(fx, embedding, &gather);
    tern_tensor rows;
    if (fx->outcome ||
        !fixture_ok(fx, tern_tensor_reshape(gather.out, 2, (int64_t[]){count, width}, &rows)))
        return;
    b.rows = &rows, b.places = fixture_upload(fx, TERN_I64, few, in_order), b.drows = NULL;
    EXPECT(fx, combine_backward, &b);
}

static void expect_combine(fixture *fx, void *state) {
    const combine_calls *calls = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_combine_args f = calls->forward;
        tern_combine_backward_args b = calls->backward;
        const tern_tensor **matrices[] = {&f.rows, &f.out, &b.dout, &b.drows};
        for (size_t m = 0; m < COUNT_OF(matrices); m++)
            *matrices[m] = fixture_columns(fx, *matrices[m], column_window(fx, i));
        b.rows = b.dweights = NULL;
        if (fixture_has(fx, FORWARD)) EXPECT(fx, combine, &f);
        if (!fixture_has(fx, BACKWARD)) continue;
        EXPECT(fx, combine_backward, &b);
        expect_dweights(fx, calls->backward, row_window(fx, i));
    }
}

/* clang-format off */
#define MIXTURE {{"rows", 16384, 300}, {"width", 2048, 64}, {"dtype", TERN_BF16, TERN_BF16}, \
                 {"experts", 128, 16}, {"choices", 8, 8}}
#define TOKENS(count) {{"rows", count, count}}

static const family route_family = {set_up_route, call_route, expect_route, MIXTURE};
static const family dispatch_family = {set_up_dispatch, call_dispatch, expect_dispatch, MIXTURE};
static const family combine_family = {set_up_combine, call_combine, expect_combine, MIXTURE};

static const workload routing[] = {
    {"routing_route_1_fwd",        &route_family,    FORWARD,  TOKENS(1)},
    {"routing_route_16384_fwd",    &route_family,    FORWARD,  {{0}}},
    {"routing_dispatch_1_fwd",     &dispatch_family, FORWARD,  TOKENS(1)},
    {"routing_dispatch_256_fwd",   &dispatch_family, FORWARD,  TOKENS(256)},
    {"routing_dispatch_16384_fwd", &dispatch_family, FORWARD,  {{0}}},
    {"routing_combine_1_fwd",      &combine_family,  FORWARD,  TOKENS(1)},
    {"routing_combine_16384_fwd",  &combine_family,  FORWARD,  {{0}}},
    {"routing_combine_16384_bwd",  &combine_family,  BACKWARD, {{0}}},
};
/* clang-format on */

const suite routing_suite = {"routing", routing, COUNT_OF(routing)};
