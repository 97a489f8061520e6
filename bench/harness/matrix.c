#include "bench/harness/matrix.h"

static tern_dtype dtype(fixture *fx) { return (tern_dtype)fixture_parameter(fx, "dtype"); }
static int64_t rows(fixture *fx) { return fixture_parameter(fx, "rows"); }
static int64_t width(fixture *fx) { return fixture_parameter(fx, "width"); }

const tern_tensor *matrix(fixture *fx, tensor_maker *make) {
    return make(fx, dtype(fx), SHAPE(rows(fx), width(fx)));
}

const tern_tensor *one_row(fixture *fx, tensor_maker *make) {
    return make(fx, dtype(fx), SHAPE(width(fx)));
}

const tern_tensor *scalar(fixture *fx, tensor_maker *make) { return make(fx, dtype(fx), SCALAR); }

window row_window(fixture *fx, int which) { return window_of(which, rows(fx), width(fx)); }
window column_window(fixture *fx, int which) { return window_of(which, width(fx), rows(fx)); }

void narrow(fixture *fx, window kept, const tern_tensor **const *arguments) {
    for (; *arguments; arguments++)
        **arguments = fixture_slice(fx, **arguments, 0, kept.start, kept.stop);
}

void expect_total(fixture *fx, const tern_tensor *total, const tern_tensor *by_row, float scale) {
    tern_sum_args sum = TERN_SUM_ARGS_INIT;
    sum.x = by_row, sum.out = total, sum.scale = scale;
    EXPECT(fx, sum, &sum);
}
