/* How ops describe a stack of matrices to kernels. The host includes this too. */
#ifndef TK_MATRIX_H
#define TK_MATRIX_H

/* A tensor [outer 0, outer 1, rows, columns]. An axis of size 1 has stride 0, and broadcasts. */
typedef struct {
    i64 offset, outer_stride[2], row_stride, column_stride;
    i32 rows, columns;
} tk_matrix;

/* The panel in which a warp of sm90 stores sums. */
enum { TK_STORE_ROWS = 16, TK_STORE_BYTES = TK_STORE_ROWS * 128 };

#endif
