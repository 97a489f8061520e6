/* Finds elements from the descriptions in layout.h. */
#include "common/layout.h"

TK_FUNCTION i64 tk_divide(i64 n, tk_divisor d) {
    return (i64)(tk_multiply_high((u64)n * 2, d.multiplier) >> (int)d.shift);
}

/* Divides `n`, and returns the remainder. */
TK_FUNCTION int tk_take(int *n, tk_divisor by) {
    int whole = *n;
    *n = (int)tk_divide((u32)whole, by);
    return whole - *n * (int)by.value;
}

/* `rank`, the number of row axes, must be a constant. */
TK_FUNCTION i64 tk_row_start(int rank, tk_row_axes axes, tk_rows rows, i64 row) {
    i64 start = rows.offset;
    TK_EACH (axis, TK_ROW_AXES - 1)
        if (axis < rank - 1) {
            i64 outer = tk_divide(row, axes.size[axis]);
            start += (row - outer * axes.size[axis].value) * rows.stride[axis];
            row = outer;
        }
    return start + row * rows.stride[rank - 1];
}

/* Runs of more than one element are only used where columns are adjacent. */
TK_FUNCTION i64 tk_column_offset(int run, i64 stride, i64 column) {
    return run > 1 ? column : column * stride;
}
