/* The parameters of the kernels that only move data, which the host includes too. */
#include "common/layout.h"

/* `to` is [..., height, width] with adjacent columns, and `from` has adjacent rows. */
typedef struct {
    tk_row_axes axes;
    tk_rows from, to; /* where each matrix starts */
    tk_divisor tiles_down, tiles_across;
    i64 height, width, from_column, to_row;
} transpose_params;

enum { JOINED_PARTS = 6 };

typedef struct {
    tk_row_axes axes;
    tk_rows rows[1 + JOINED_PARTS]; /* the whole, then its parts */
    i64 first_columns[JOINED_PARTS];
    tk_divisor row_runs;
    i64 runs;
} join_rows_params;

typedef struct {
    tk_row_axes axes;
    tk_rows rows[3]; /* the listed rows, their indices, and their tables' first rows */
    tk_divisor count;
    i64 threads, width, table_rows, table_stride, fault;
} pick_rows_params;
