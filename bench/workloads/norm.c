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

static void call_forward(fixture *fx, const norm_calls *calls, const tern_norm_args *f) {
    calls->is_layer_norm ? CALL(fx, layer_norm, f) : CALL(fx, rms_norm, f);
}

static void add_outputs(fixture *fx, bool is_layer_norm, tern_norm_args *f) {
    f->out = matrix(fx, fixture_output);
    if (!fixture_has(fx, BACKWARD)) return;
    tensor_shape rows = SHAPE(fixture_parameter(fx, "rows"));
    f->rstd = fixture_output(fx, TERN_F32, rows);
    if (is_layer_norm) f->mean = fixture_output(fx, TERN_F32, rows);
}

static void *set_up(fixture *fx, bool is_layer_norm) {
    norm_calls calls = {.is_layer_norm = is_layer_norm,
                        .forward = TERN_NORM_ARGS_INIT,
                        .backward = TERN_NORM_BACKWARD_ARGS_INIT};
    tern_norm_args *f = &calls.forward;
    tern_norm_backward_args *b = &calls.backward;
    f->x = b->x = matrix(fx, fixture_input);
    f->weight = b->weight = one_row(fx, fixture_input);
    if (is_layer_norm) f->bias = one_row(fx, fixture_input);
    calls.earlier = *f;
    if (fixture_has(fx, FORWARD)) {
        add_outputs(fx, is_layer_norm, f);
        FIXTURE_MOVES(fx, f->bias, f->out);
    }
    if (fixture_has(fx, BACKWARD)) {
        add_outputs(fx, is_layer_norm, &calls.earlier);
        call_forward(fx, &calls, &calls.earlier);
        const tern_norm_args *saved = fixture_has(fx, FORWARD) ? f : &calls.earlier;
        b->mean = saved->mean, b->rstd = saved->rstd;
        b->dout = matrix(fx, fixture_input), b->dx = matrix(fx, fixture_output);
        b->dweight = one_row(fx, fixture_output);
        if (is_layer_norm) b->dbias = one_row(fx, fixture_output);
    }
    /* The statistics needn't move: they can be computed again from x. */
    FIXTURE_MOVES(fx, f->x, f->weight, b->dout, b->dx, b->dweight, b->dbias);
    return KEEP(fx, calls);
}

static void *set_up_layer_norm(fixture *fx) { return set_up(fx, true); }
static void *set_up_rms_norm(fixture *fx) { return set_up(fx, false); }

static void call(fixture *fx, void *state) {
    const norm_calls *calls = state;
    const tern_norm_backward_args *b = &calls->backward;
    if (fixture_has(fx, FORWARD)) call_forward(fx, calls, &calls->forward);
    if (fixture_has(fx, BACKWARD))
        calls->is_layer_norm ? CALL(fx, layer_norm_backward, b) : CALL(fx, rms_norm_backward, b);
}

static void expect_forward(fixture *fx, const norm_calls *calls, tern_norm_args f, window rows) {
    NARROW(fx, rows, &f.x, &f.out, &f.mean, &f.rstd);
    calls->is_layer_norm ? EXPECT(fx, layer_norm, &f) : EXPECT(fx, rms_norm, &f);
}

static void expect_backward(fixture *fx, const norm_calls *calls,
                            const tern_norm_backward_args *b) {
    calls->is_layer_norm ? EXPECT(fx, layer_norm_backward, b) : EXPECT(fx, rms_norm_backward, b);
}

/* dx needs whole rows. Given the statistics, dweight and dbias need only whole columns. */
static void expect_gradients(fixture *fx, const norm_calls *calls, window rows, window columns) {
    tern_norm_backward_args by_row = calls->backward;
    by_row.mean = calls->earlier.mean, by_row.rstd = calls->earlier.rstd;
    tern_norm_backward_args by_column = by_row;

    by_row.dweight = by_row.dbias = NULL;
    NARROW(fx, rows, &by_row.x, &by_row.mean, &by_row.rstd, &by_row.dout, &by_row.dx);
    expect_backward(fx, calls, &by_row);

    by_column.dx = NULL;
    by_column.x = fixture_columns(fx, by_column.x, columns);
    by_column.dout = fixture_columns(fx, by_column.dout, columns);
    NARROW(fx, columns, &by_column.weight, &by_column.dweight, &by_column.dbias);
    expect_backward(fx, calls, &by_column);
}

static void expect(fixture *fx, void *state) {
    const norm_calls *calls = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        if (fixture_has(fx, FORWARD)) expect_forward(fx, calls, calls->forward, row_window(fx, i));
        if (!fixture_has(fx, BACKWARD)) continue;
        expect_forward(fx, calls, calls->earlier, row_window(fx, i));
        expect_gradients(fx, calls, row_window(fx, i), column_window(fx, i));
    }
}

const family layer_norm_family = {set_up_layer_norm, call, expect, {MATRIX_DEFAULTS}};
const family rms_norm_family = {set_up_rms_norm, call, expect, {MATRIX_DEFAULTS}};
