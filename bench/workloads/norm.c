/* LayerNorm with a weight and a bias, and RMSNorm with a weight. */
#include "bench/harness/matrix.h"
#include "bench/workloads/families.h"

typedef struct norm_calls {
    bool is_layer_norm;
    tern_norm_args forward;
    tern_norm_backward_args backward;
    /* Runs in set-up: backward alone needs its statistics, and so does backward's reference, which
     * reads them before the timed calls have run. */
    tern_norm_args earlier;
} norm_calls;

static void call_forward(trial *t, const norm_calls *calls, const tern_norm_args *f) {
    calls->is_layer_norm ? CALL(t, layer_norm, f) : CALL(t, rms_norm, f);
}

static void add_outputs(trial *t, bool is_layer_norm, tern_norm_args *f) {
    f->out = matrix(t, trial_output);
    if (!trial_has(t, BACKWARD)) return;
    tensor_shape rows = SHAPE(trial_parameter(t, "rows"));
    f->rstd = trial_output(t, TERN_F32, rows);
    if (is_layer_norm) f->mean = trial_output(t, TERN_F32, rows);
}

static void *set_up(trial *t, bool is_layer_norm) {
    norm_calls calls = {.is_layer_norm = is_layer_norm,
                        .forward = TERN_NORM_ARGS_INIT,
                        .backward = TERN_NORM_BACKWARD_ARGS_INIT};
    tern_norm_args *f = &calls.forward;
    tern_norm_backward_args *b = &calls.backward;
    f->x = b->x = matrix(t, trial_input);
    f->weight = b->weight = one_row(t, trial_input);
    if (is_layer_norm) f->bias = one_row(t, trial_input);
    calls.earlier = *f;
    if (trial_has(t, FORWARD)) {
        add_outputs(t, is_layer_norm, f);
        TRIAL_MOVES(t, f->bias, f->out);
    }
    if (trial_has(t, BACKWARD)) {
        add_outputs(t, is_layer_norm, &calls.earlier);
        call_forward(t, &calls, &calls.earlier);
        const tern_norm_args *saved = trial_has(t, FORWARD) ? f : &calls.earlier;
        b->mean = saved->mean, b->rstd = saved->rstd;
        b->dout = matrix(t, trial_input), b->dx = matrix(t, trial_output);
        b->dweight = one_row(t, trial_output);
        if (is_layer_norm) b->dbias = one_row(t, trial_output);
    }
    /* The statistics needn't move: they can be computed again from x. */
    TRIAL_MOVES(t, f->x, f->weight, b->dout, b->dx, b->dweight, b->dbias);
    return KEEP(t, calls);
}

static void *set_up_layer_norm(trial *t) { return set_up(t, true); }
static void *set_up_rms_norm(trial *t) { return set_up(t, false); }

static void call(trial *t, void *state) {
    const norm_calls *calls = state;
    const tern_norm_backward_args *b = &calls->backward;
    if (trial_has(t, FORWARD)) call_forward(t, calls, &calls->forward);
    if (trial_has(t, BACKWARD))
        calls->is_layer_norm ? CALL(t, layer_norm_backward, b) : CALL(t, rms_norm_backward, b);
}

static void expect_forward(trial *t, const norm_calls *calls, tern_norm_args f, window rows) {
    NARROW(t, rows, &f.x, &f.out, &f.mean, &f.rstd);
    calls->is_layer_norm ? EXPECT(t, layer_norm, &f) : EXPECT(t, rms_norm, &f);
}

static void expect_backward(trial *t, const norm_calls *calls, const tern_norm_backward_args *b) {
    calls->is_layer_norm ? EXPECT(t, layer_norm_backward, b) : EXPECT(t, rms_norm_backward, b);
}

/* dx needs whole rows. Given the statistics, dweight and dbias need only whole columns. */
static void expect_gradients(trial *t, const norm_calls *calls, window rows, window columns) {
    tern_norm_backward_args by_row = calls->backward;
    by_row.mean = calls->earlier.mean, by_row.rstd = calls->earlier.rstd;
    tern_norm_backward_args by_column = by_row;

    by_row.dweight = by_row.dbias = NULL;
    NARROW(t, rows, &by_row.x, &by_row.mean, &by_row.rstd, &by_row.dout, &by_row.dx);
    expect_backward(t, calls, &by_row);

    by_column.dx = NULL;
    by_column.x = trial_columns(t, by_column.x, columns);
    by_column.dout = trial_columns(t, by_column.dout, columns);
    NARROW(t, columns, &by_column.weight, &by_column.dweight, &by_column.dbias);
    expect_backward(t, calls, &by_column);
}

static void expect(trial *t, void *state) {
    const norm_calls *calls = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        if (trial_has(t, FORWARD)) expect_forward(t, calls, calls->forward, row_window(t, i));
        if (!trial_has(t, BACKWARD)) continue;
        expect_forward(t, calls, calls->earlier, row_window(t, i));
        expect_gradients(t, calls, row_window(t, i), column_window(t, i));
    }
}

const family layer_norm_family = {set_up_layer_norm, call, expect, {MATRIX_DEFAULTS}};
const family rms_norm_family = {set_up_rms_norm, call, expect, {MATRIX_DEFAULTS}};
