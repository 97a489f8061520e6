/* How ops describe tensors to kernels. The host includes this too. All offsets are in elements. */
#ifndef TK_COMMON_LAYOUT_H
#define TK_COMMON_LAYOUT_H

/* Divides by multiplying: n / value = the high half of 2n * multiplier, >> shift. */
typedef struct {
    i64 value;
    u64 multiplier;
    i64 shift;
} tk_divisor;

/* Tensors of one shape, seen as rows. The axes before the last are merged where every tensor
 * allows it, and those that remain are listed innermost first. The outermost needs no size. */
#define TK_ROW_AXES 8
typedef struct {
    tk_divisor size[TK_ROW_AXES - 1];
} tk_row_axes;

typedef struct {
    i64 offset, column, stride[TK_ROW_AXES];
} tk_rows;

#endif
