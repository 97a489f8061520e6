/* Softmax, forward or backward alone, and the mean cross-entropy. */
#include "bench/harness/matrix.h"
#include "bench/workloads/families.h"
#include "reference/array.h"

#include <stdlib.h>

typedef struct softmax_calls {
    tern_softmax_args forward;
    tern_softmax_backward_args backward;
} softmax_calls;

static void *set_up_softmax(trial *t) {
    softmax_calls calls = {TERN_SOFTMAX_ARGS_INIT, TERN_SOFTMAX_BACKWARD_ARGS_INIT};
    tern_softmax_args *f = &calls.forward;
    tern_softmax_backward_args *b = &calls.backward;
    f->x = matrix(t, trial_input);
    f->out = b->out = matrix(t, trial_output);
    if (trial_has(t, BACKWARD)) {
        CALL(t, softmax, f);
        b->dout = matrix(t, trial_input), b->dx = matrix(t, trial_output);
    }
    TRIAL_MOVES(t, trial_has(t, FORWARD) ? f->x : NULL, f->out, b->dout, b->dx);
    return KEEP(t, calls);
}

static void call_softmax(trial *t, void *state) {
    const softmax_calls *calls = state;
    if (trial_has(t, FORWARD)) CALL(t, softmax, &calls->forward);
    if (trial_has(t, BACKWARD)) CALL(t, softmax_backward, &calls->backward);
}

static void expect_softmax(trial *t, void *state) {
    const softmax_calls *calls = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_softmax_args f = calls->forward;
        tern_softmax_backward_args b = calls->backward;
        NARROW(t, row_window(t, i), &f.x, &f.out, &b.out, &b.dout, &b.dx);
        EXPECT(t, softmax, &f);
        if (trial_has(t, BACKWARD)) EXPECT(t, softmax_backward, &b);
    }
}

const family softmax_family = {set_up_softmax, call_softmax, expect_softmax, {MATRIX_DEFAULTS}};

/* Every workload of this family has a forward pass. */
static void *set_up_loss(trial *t) {
    int64_t rows = trial_parameter(t, "rows"), below = trial_parameter(t, "labels_below");
    if (below > trial_parameter(t, "width")) below = trial_parameter(t, "width");
    tern_cross_entropy_args args = TERN_CROSS_ENTROPY_ARGS_INIT;
    args.logits = matrix(t, trial_input);
    args.labels = trial_upload(t, TERN_I64, SHAPE(rows), trial_draw(t, rows, below));
    args.loss = scalar(t, trial_output);
    if (trial_has(t, BACKWARD)) {
        args.dloss = scalar(t, trial_input);
        args.dlogits = matrix(t, trial_output);
    }
    TRIAL_MOVES(t, args.logits, args.labels, args.loss, args.dloss, args.dlogits);
    return KEEP(t, args);
}

static void call_loss(trial *t, void *state) { CALL(t, cross_entropy, state); }

static const tern_tensor *scaled(trial *t, const tern_tensor *x, float scale) {
    if (!x) return NULL;
    ref_array host = ref_download(t->rig->stream, x);
    float value = (float)host.values[0] * scale;
    free(host.values);
    return trial_upload(t, TERN_F32, SCALAR, &value);
}

static void expect_loss(trial *t, void *state) {
    const tern_cross_entropy_args *mean = state;
    int64_t rows = mean->logits->shape[0];
    float share = 1 / (float)rows;
    tern_cross_entropy_args by_row = *mean;
    by_row.reduction = TERN_REDUCE_NONE;
    by_row.loss = trial_output(t, TERN_F32, SHAPE(rows));
    by_row.dloss = by_row.dlogits = NULL;
    CALL(t, cross_entropy, &by_row);
    expect_total(t, mean->loss, by_row.loss, share);

    /* The mean hands each row's loss its share of the gradient. */
    by_row.dloss = scaled(t, mean->dloss, share), by_row.dlogits = mean->dlogits;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_cross_entropy_args a = by_row;
        NARROW(t, row_window(t, i), &a.logits, &a.labels, &a.loss, &a.dlogits);
        EXPECT(t, cross_entropy, &a);
    }
}

const family cross_entropy_family = {
    set_up_loss, call_loss, expect_loss, {MATRIX_DEFAULTS, {"labels_below", 255, 255}}};
