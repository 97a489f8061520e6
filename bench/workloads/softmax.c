/* Softmax, forward or backward alone, and the mean cross-entropy. */
#include "bench/harness/matrix.h"
#include "bench/workloads/families.h"
#include "reference/array.h"

#include <stdlib.h>

typedef struct softmax_calls {
    tern_softmax_args forward;
    tern_softmax_backward_args backward;
} softmax_calls;

static void *set_up_softmax(fixture *fx) {
    softmax_calls calls = {TERN_SOFTMAX_ARGS_INIT, TERN_SOFTMAX_BACKWARD_ARGS_INIT};
    tern_softmax_args *f = &calls.forward;
    tern_softmax_backward_args *b = &calls.backward;
    f->x = matrix(fx, fixture_input);
    f->out = b->out = matrix(fx, fixture_output);
    if (fixture_has(fx, BACKWARD)) {
        CALL(fx, softmax, f);
        b->dout = matrix(fx, fixture_input), b->dx = matrix(fx, fixture_output);
    }
    FIXTURE_MOVES(fx, fixture_has(fx, FORWARD) ? f->x : NULL, f->out, b->dout, b->dx);
    return KEEP(fx, calls);
}

static void call_softmax(fixture *fx, void *state) {
    const softmax_calls *calls = state;
    if (fixture_has(fx, FORWARD)) CALL(fx, softmax, &calls->forward);
    if (fixture_has(fx, BACKWARD)) CALL(fx, softmax_backward, &calls->backward);
}

static void expect_softmax(fixture *fx, void *state) {
    const softmax_calls *calls = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_softmax_args f = calls->forward;
        tern_softmax_backward_args b = calls->backward;
        NARROW(fx, row_window(fx, i), &f.x, &f.out, &b.out, &b.dout, &b.dx);
        EXPECT(fx, softmax, &f);
        if (fixture_has(fx, BACKWARD)) EXPECT(fx, softmax_backward, &b);
    }
}

const family softmax_family = {set_up_softmax, call_softmax, expect_softmax, {MATRIX_DEFAULTS}};

/* Every workload of this family has a forward pass. */
static void *set_up_loss(fixture *fx) {
    int64_t rows = fixture_parameter(fx, "rows"), below = fixture_parameter(fx, "labels_below");
    if (below > fixture_parameter(fx, "width")) below = fixture_parameter(fx, "width");
    tern_cross_entropy_args args = TERN_CROSS_ENTROPY_ARGS_INIT;
    args.logits = matrix(fx, fixture_input);
    args.labels = fixture_upload(fx, TERN_I64, SHAPE(rows), fixture_random_ids(fx, rows, below));
    args.loss = scalar(fx, fixture_output);
    if (fixture_has(fx, BACKWARD)) {
        args.dloss = scalar(fx, fixture_input);
        args.dlogits = matrix(fx, fixture_output);
    }
    FIXTURE_MOVES(fx, args.logits, args.labels, args.loss, args.dloss, args.dlogits);
    return KEEP(fx, args);
}

static void call_loss(fixture *fx, void *state) { CALL(fx, cross_entropy, state); }

static const tern_tensor *scaled(fixture *fx, const tern_tensor *x, float scale) {
    if (!x) return NULL;
    ref_array host = ref_download(fx->context->stream, x);
    float value = (float)host.values[0] * scale;
    free(host.values);
    return fixture_upload(fx, TERN_F32, SCALAR, &value);
}

static void expect_loss(fixture *fx, void *state) {
    const tern_cross_entropy_args *mean = state;
    int64_t rows = mean->logits->shape[0];
    float share = 1 / (float)rows;
    tern_cross_entropy_args by_row = *mean;
    by_row.reduction = TERN_REDUCE_NONE;
    by_row.loss = fixture_output(fx, TERN_F32, SHAPE(rows));
    by_row.dloss = by_row.dlogits = NULL;
    CALL(fx, cross_entropy, &by_row);
    expect_total(fx, mean->loss, by_row.loss, share);

    /* The mean hands each row's loss its share of the gradient. */
    by_row.dloss = scaled(fx, mean->dloss, share), by_row.dlogits = mean->dlogits;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_cross_entropy_args a = by_row;
        NARROW(fx, row_window(fx, i), &a.logits, &a.labels, &a.loss, &a.dlogits);
        EXPECT(fx, cross_entropy, &a);
    }
}

const family cross_entropy_family = {
    set_up_loss, call_loss, expect_loss, {MATRIX_DEFAULTS, {"labels_below", 255, 255}}};
