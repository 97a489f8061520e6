#include "bench/harness/matrix.h"

static tern_dtype dtype(trial *t) { return (tern_dtype)trial_parameter(t, "dtype"); }
static int64_t rows(trial *t) { return trial_parameter(t, "rows"); }
static int64_t width(trial *t) { return trial_parameter(t, "width"); }

const tern_tensor *matrix(trial *t, tensor_maker *make) {
    return make(t, dtype(t), SHAPE(rows(t), width(t)));
}

const tern_tensor *one_row(trial *t, tensor_maker *make) {
    return make(t, dtype(t), SHAPE(width(t)));
}

const tern_tensor *scalar(trial *t, tensor_maker *make) { return make(t, dtype(t), SCALAR); }

window row_window(trial *t, int which) { return window_of(which, rows(t), width(t)); }
window column_window(trial *t, int which) { return window_of(which, width(t), rows(t)); }

void narrow(trial *t, window kept, const tern_tensor **const *arguments) {
    for (; *arguments; arguments++)
        **arguments = trial_slice(t, **arguments, 0, kept.start, kept.stop);
}

void expect_total(trial *t, const tern_tensor *total, const tern_tensor *by_row, float scale) {
    tern_sum_args sum = TERN_SUM_ARGS_INIT;
    sum.x = by_row, sum.out = total, sum.scale = scale;
    EXPECT(t, sum, &sum);
}
