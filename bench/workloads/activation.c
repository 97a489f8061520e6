/* GELU, SwiGLU, and GELU summed to a scalar. */
#include "bench/harness/matrix.h"
#include "bench/workloads/families.h"

typedef struct gelu_calls {
    tern_activation_args forward;
    tern_activation_backward_args backward;
} gelu_calls;

static void *set_up_gelu(fixture *fx) {
    gelu_calls calls = {TERN_ACTIVATION_ARGS_INIT, TERN_ACTIVATION_BACKWARD_ARGS_INIT};
    tern_activation_args *f = &calls.forward;
    tern_activation_backward_args *b = &calls.backward;
    f->activation = b->activation = TERN_GELU_TANH;
    f->x = b->x = matrix(fx, fixture_input);
    if (fixture_has(fx, FORWARD)) f->out = matrix(fx, fixture_output);
    if (fixture_has(fx, BACKWARD))
        b->dout = matrix(fx, fixture_input), b->dx = matrix(fx, fixture_output);
    FIXTURE_MOVES(fx, f->x, f->out, b->dout, b->dx);
    return KEEP(fx, calls);
}

static void call_gelu(fixture *fx, void *state) {
    const gelu_calls *calls = state;
    if (fixture_has(fx, FORWARD)) CALL(fx, activation, &calls->forward);
    if (fixture_has(fx, BACKWARD)) CALL(fx, activation_backward, &calls->backward);
}

static void expect_gelu(fixture *fx, void *state) {
    const gelu_calls *calls = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_activation_args f = calls->forward;
        tern_activation_backward_args b = calls->backward;
        NARROW(fx, row_window(fx, i), &f.x, &f.out, &b.x, &b.dout, &b.dx);
        if (fixture_has(fx, FORWARD)) EXPECT(fx, activation, &f);
        if (fixture_has(fx, BACKWARD)) EXPECT(fx, activation_backward, &b);
    }
}

const family gelu_family = {set_up_gelu, call_gelu, expect_gelu, {MATRIX_DEFAULTS}};

typedef struct swiglu_calls {
    tern_swiglu_args forward;
    tern_swiglu_backward_args backward;
} swiglu_calls;

static void *set_up_swiglu(fixture *fx) {
    swiglu_calls calls = {TERN_SWIGLU_ARGS_INIT, TERN_SWIGLU_BACKWARD_ARGS_INIT};
    tern_swiglu_args *f = &calls.forward;
    tern_swiglu_backward_args *b = &calls.backward;
    f->gate = b->gate = matrix(fx, fixture_input);
    f->up = b->up = matrix(fx, fixture_input);
    if (fixture_has(fx, FORWARD)) f->out = matrix(fx, fixture_output);
    if (fixture_has(fx, BACKWARD)) {
        b->dout = matrix(fx, fixture_input);
        b->dgate = matrix(fx, fixture_output), b->dup = matrix(fx, fixture_output);
    }
    FIXTURE_MOVES(fx, f->gate, f->up, f->out, b->dout, b->dgate, b->dup);
    return KEEP(fx, calls);
}

static void call_swiglu(fixture *fx, void *state) {
    const swiglu_calls *calls = state;
    if (fixture_has(fx, FORWARD)) CALL(fx, swiglu, &calls->forward);
    if (fixture_has(fx, BACKWARD)) CALL(fx, swiglu_backward, &calls->backward);
}

static void expect_swiglu(fixture *fx, void *state) {
    const swiglu_calls *calls = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_swiglu_args f = calls->forward;
        tern_swiglu_backward_args b = calls->backward;
        NARROW(fx, row_window(fx, i), &f.gate, &f.up, &f.out, &b.gate, &b.up, &b.dout, &b.dgate,
               &b.dup);
        if (fixture_has(fx, FORWARD)) EXPECT(fx, swiglu, &f);
        if (fixture_has(fx, BACKWARD)) EXPECT(fx, swiglu_backward, &b);
    }
}

const family swiglu_family = {set_up_swiglu, call_swiglu, expect_swiglu, {MATRIX_DEFAULTS}};

/* Every workload of this family has a forward pass. */
typedef struct sum_calls {
    tern_sum_args forward;
    tern_sum_backward_args backward;
} sum_calls;

static void *set_up_sum(fixture *fx) {
    sum_calls calls = {TERN_SUM_ARGS_INIT, TERN_SUM_BACKWARD_ARGS_INIT};
    tern_sum_args *f = &calls.forward;
    tern_sum_backward_args *b = &calls.backward;
    f->activation = b->activation = TERN_GELU_TANH;
    f->x = b->x = matrix(fx, fixture_input);
    f->out = scalar(fx, fixture_output);
    if (fixture_has(fx, BACKWARD))
        b->dout = scalar(fx, fixture_input), b->dx = matrix(fx, fixture_output);
    FIXTURE_MOVES(fx, f->x, f->out, b->dout, b->dx);
    return KEEP(fx, calls);
}

static void call_sum(fixture *fx, void *state) {
    const sum_calls *calls = state;
    CALL(fx, sum, &calls->forward);
    if (fixture_has(fx, BACKWARD)) CALL(fx, sum_backward, &calls->backward);
}

static void expect_sum(fixture *fx, void *state) {
    const sum_calls *calls = state;
    tern_sum_args by_row = calls->forward;
    by_row.out = fixture_output(fx, TERN_F32, SHAPE(by_row.x->shape[0], 1));
    CALL(fx, sum, &by_row);
    expect_total(fx, calls->forward.out, by_row.out, 1);
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_sum_args f = by_row;
        tern_sum_backward_args b = calls->backward;
        NARROW(fx, row_window(fx, i), &f.x, &f.out, &b.x, &b.dx);
        EXPECT(fx, sum, &f);
        if (fixture_has(fx, BACKWARD)) EXPECT(fx, sum_backward, &b);
    }
}

const family gelu_sum_family = {set_up_sum, call_sum, expect_sum, {MATRIX_DEFAULTS}};
