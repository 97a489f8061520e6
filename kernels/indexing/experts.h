/* What the kernels for mixtures of experts share. */
#include "common/faults.h"
#include "common/runs.h"
#include "indexing/experts_params.h"

TK_FUNCTION i64 element_at(experts_matrix m, i64 row, i64 column) {
    return m.offset + row * m.row + column * m.column;
}

TK_FUNCTION i64 run_at(experts_matrix m, i64 row, i64 column) {
    return m.offset + row * m.row + tk_column_offset(RUN, m.column, column);
}

/* An index or a place. One that is out of range gives `limit`. */
TK_FUNCTION int load_below(int limit, int dtype, TK_GLOBAL const void *base, i64 index) {
    u64 value = (u64)tk_load_index(dtype, base, index);
    return (int)TK_MIN(value, (u64)limit);
}

TK_FUNCTION i64 pair_at(experts_matrix m, tk_divisor choices, int pair) {
    int choice = tk_take(&pair, choices);
    return element_at(m, pair, choice);
}
