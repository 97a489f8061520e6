/* GELU, SwiGLU, and GELU summed to a scalar. */
#include "bench/harness/matrix.h"
#include "bench/workloads/families.h"

typedef struct gelu_calls {
    tern_activation_args forward;
    tern_activation_backward_args backward;
} gelu_calls;

static void *set_up_gelu(trial *t) {
    gelu_calls calls = {TERN_ACTIVATION_ARGS_INIT, TERN_ACTIVATION_BACKWARD_ARGS_INIT};
    tern_activation_args *f = &calls.forward;
    tern_activation_backward_args *b = &calls.backward;
    f->activation = b->activation = TERN_GELU_TANH;
    f->x = b->x = matrix(t, trial_input);
    if (trial_has(t, FORWARD)) f->out = matrix(t, trial_output);
    if (trial_has(t, BACKWARD)) b->dout = matrix(t, trial_input), b->dx = matrix(t, trial_output);
    TRIAL_MOVES(t, f->x, f->out, b->dout, b->dx);
    return KEEP(t, calls);
}

static void call_gelu(trial *t, void *state) {
    const gelu_calls *calls = state;
    if (trial_has(t, FORWARD)) CALL(t, activation, &calls->forward);
    if (trial_has(t, BACKWARD)) CALL(t, activation_backward, &calls->backward);
}

static void expect_gelu(trial *t, void *state) {
    const gelu_calls *calls = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_activation_args f = calls->forward;
        tern_activation_backward_args b = calls->backward;
        NARROW(t, row_window(t, i), &f.x, &f.out, &b.x, &b.dout, &b.dx);
        if (trial_has(t, FORWARD)) EXPECT(t, activation, &f);
        if (trial_has(t, BACKWARD)) EXPECT(t, activation_backward, &b);
    }
}

const family gelu_family = {set_up_gelu, call_gelu, expect_gelu, {MATRIX_DEFAULTS}};

typedef struct swiglu_calls {
    tern_swiglu_args forward;
    tern_swiglu_backward_args backward;
} swiglu_calls;

static void *set_up_swiglu(trial *t) {
    swiglu_calls calls = {TERN_SWIGLU_ARGS_INIT, TERN_SWIGLU_BACKWARD_ARGS_INIT};
    tern_swiglu_args *f = &calls.forward;
    tern_swiglu_backward_args *b = &calls.backward;
    f->gate = b->gate = matrix(t, trial_input);
    f->up = b->up = matrix(t, trial_input);
    if (trial_has(t, FORWARD)) f->out = matrix(t, trial_output);
    if (trial_has(t, BACKWARD)) {
        b->dout = matrix(t, trial_input);
        b->dgate = matrix(t, trial_output), b->dup = matrix(t, trial_output);
    }
    TRIAL_MOVES(t, f->gate, f->up, f->out, b->dout, b->dgate, b->dup);
    return KEEP(t, calls);
}

static void call_swiglu(trial *t, void *state) {
    const swiglu_calls *calls = state;
    if (trial_has(t, FORWARD)) CALL(t, swiglu, &calls->forward);
    if (trial_has(t, BACKWARD)) CALL(t, swiglu_backward, &calls->backward);
}

static void expect_swiglu(trial *t, void *state) {
    const swiglu_calls *calls = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_swiglu_args f = calls->forward;
        tern_swiglu_backward_args b = calls->backward;
        NARROW(t, row_window(t, i), &f.gate, &f.up, &f.out, &b.gate, &b.up, &b.dout, &b.dgate,
               &b.dup);
        if (trial_has(t, FORWARD)) EXPECT(t, swiglu, &f);
        if (trial_has(t, BACKWARD)) EXPECT(t, swiglu_backward, &b);
    }
}

const family swiglu_family = {set_up_swiglu, call_swiglu, expect_swiglu, {MATRIX_DEFAULTS}};

/* Every workload of this family has a forward pass. */
typedef struct sum_calls {
    tern_sum_args forward;
    tern_sum_backward_args backward;
} sum_calls;

static void *set_up_sum(trial *t) {
    sum_calls calls = {TERN_SUM_ARGS_INIT, TERN_SUM_BACKWARD_ARGS_INIT};
    tern_sum_args *f = &calls.forward;
    tern_sum_backward_args *b = &calls.backward;
    f->activation = b->activation = TERN_GELU_TANH;
    f->x = b->x = matrix(t, trial_input);
    f->out = scalar(t, trial_output);
    if (trial_has(t, BACKWARD)) b->dout = scalar(t, trial_input), b->dx = matrix(t, trial_output);
    TRIAL_MOVES(t, f->x, f->out, b->dout, b->dx);
    return KEEP(t, calls);
}

static void call_sum(trial *t, void *state) {
    const sum_calls *calls = state;
    CALL(t, sum, &calls->forward);
    if (trial_has(t, BACKWARD)) CALL(t, sum_backward, &calls->backward);
}

static void expect_sum(trial *t, void *state) {
    const sum_calls *calls = state;
    tern_sum_args by_row = calls->forward;
    by_row.out = trial_output(t, TERN_F32, SHAPE(by_row.x->shape[0], 1));
    CALL(t, sum, &by_row);
    expect_total(t, calls->forward.out, by_row.out, 1);
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_sum_args f = by_row;
        tern_sum_backward_args b = calls->backward;
        NARROW(t, row_window(t, i), &f.x, &f.out, &b.x, &b.dx);
        EXPECT(t, sum, &f);
        if (trial_has(t, BACKWARD)) EXPECT(t, sum_backward, &b);
    }
}

const family gelu_sum_family = {set_up_sum, call_sum, expect_sum, {MATRIX_DEFAULTS}};
