/* Runs of elements in a tk_matrix. */
#include "tile/matrix.h"

typedef struct {
    TK_GLOBAL void *base;
    tk_matrix layout;
    const void *map, *narrow_map; /* for a target's copy engine */
    TK_GLOBAL u32 *faults;        /* for checks.h, as is the next */
    int tile_shape;
} tk_view;

typedef struct {
    int outer[2], row, column;
} tk_place;

TK_FUNCTION tk_view tk_view_of(TK_GLOBAL void *base, tk_matrix layout) {
    tk_view view = {base, layout, 0, 0, 0, 0};
    return view;
}

/* The view without the rows from `count` on. Tiles need TK_CUTS_ROWS for it. */
TK_FUNCTION tk_view tk_first_rows(tk_view view, int count) {
    view.layout.rows = count;
    return view;
}

TK_FUNCTION tk_place tk_moved(tk_place at, int rows, int columns) {
    at.row += rows, at.column += columns;
    return at;
}

TK_FUNCTION int tk_is_inside(tk_view v, tk_place at) {
    return at.row < v.layout.rows && at.column < v.layout.columns;
}

/* Runs of more than one element are only used where columns are adjacent. */
TK_FUNCTION i64 tk_index_of(tk_view v, int run, tk_place at) {
    tk_matrix m = v.layout;
    return m.offset + at.outer[0] * m.outer_stride[0] + at.outer[1] * m.outer_stride[1] +
           at.row * m.row_stride + (run > 1 ? at.column : at.column * m.column_stride);
}

/* A run lies wholly inside the matrix, or wholly outside, where it reads as 0 and isn't written. */
TK_FUNCTION tk_run tk_read_run(int dtype, int run, tk_view v, tk_place at) {
    return tk_is_inside(v, at) ? tk_read(dtype, run, v.base, tk_index_of(v, run, at))
                               : tk_zero_run();
}

TK_FUNCTION void tk_load_run(int dtype, int run, tk_view v, tk_place at, float *values) {
    tk_widen(dtype, run, tk_read_run(dtype, run, v, at), values);
}

TK_FUNCTION void tk_store_run(int dtype, int run, tk_view v, tk_place at, const float *values) {
    if (tk_is_inside(v, at)) tk_store(dtype, run, v.base, tk_index_of(v, run, at), values);
}
