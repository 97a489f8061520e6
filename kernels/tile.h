/* The tile layer, which docs/dialect.md describes. This part is the same on every target. */
#include "tile/totals.h"
#include "tile/views.h"

/* A block of a matrix in shared memory. The order of its elements belongs to the target. */
typedef struct {
    TK_LOCAL u8 *at;
    int rows, columns;
} tk_tile;

/* One side of a product: element (i, k) is tile[first + i][k], or by columns tile[k][first + i]. */
typedef struct {
    tk_tile tile;
    int is_by_columns, first;
} tk_factor;

TK_FUNCTION tk_tile tk_tile_at(TK_LOCAL u8 *at, int rows, int columns) {
    tk_tile tile = {at, rows, columns};
    return tile;
}

TK_FUNCTION tk_factor tk_factor_of(tk_tile tile, int is_by_columns, int first) {
    tk_factor factor = {tile, is_by_columns, first};
    return factor;
}

TK_FUNCTION int tk_depth_of(tk_factor f) { return f.is_by_columns ? f.tile.rows : f.tile.columns; }

#define TK_MOST_SUMS_SIDE 384
#define TK_ROUND_UP(n, step) (((n) + (step)-1) / (step) * (step))

/* For tk_keep_pace. `arrivals` starts as 0, and every group takes at least `most` steps. */
typedef struct {
    TK_GLOBAL u32 *arrivals;
    int steps, most;
} tk_pace;

/* A thread's share of one band of 64 columns of 16-bit elements, from tk_read_panel. */
typedef struct {
    tk_run runs[4];
} tk_panel;

#include "TARGET/tile.h"

#ifndef TK_BEHIND_SUMS /* a target that keeps nothing of its own with the sums */
#define TK_BEHIND_SUMS(m, n) 0
#endif

/* A size that the target lacks makes an array of -1 elements, which doesn't compile. */
#define TK_SUMS(name, m, n)                                                              \
    float name[(m) % TK_BAND || (n) % TK_COLUMN_STEP || TK_MAX(m, n) > TK_MOST_SUMS_SIDE \
                   ? -1                                                                  \
                   : TK_ROWS(m) * TK_COLUMNS(n) + TK_BEHIND_SUMS(m, n)]

TK_ASSERT(TK_THREADS == (TK_TEAMS + TK_LOADER_TEAMS) * TK_TEAM_THREADS);

TK_FUNCTION void tk_clear_sums(float *sums, int m, int n) {
    TK_TILE_EACH (i, TK_ROWS(m) * TK_COLUMNS(n) + TK_BEHIND_SUMS(m, n)) sums[i] = 0;
    tk_pin_sums(sums, m, n);
}

#ifndef tk_product /* a target with no quicker way */
TK_FUNCTION void tk_product(float *sums, int m, int n, tk_factor a, tk_factor b) {
    tk_clear_sums(sums, m, n);
    tk_multiply(sums, m, n, a, b);
}
#endif

#if !TK_LOADER_TEAMS /* tern_reads_in_bulk is false, and groups never wait for each other */
#define TK_TEAM_REGISTERS 0
#define tk_read_panel(ring, view, corner, width) tk_no_panel()
#define tk_sort_panel(ring, panel) (panel)
#define tk_panel_run(sorted, r, c) tk_zero_run()
TK_FUNCTION tk_panel tk_no_panel(void) {
    tk_panel none = {{{{0}}}};
    return none;
}
TK_FUNCTION void tk_keep_pace(tk_pace *pace) {}
#endif

#if !TK_LOADER_TEAMS /* wgmma can ignore the old sums, and TMA can add */
TK_FUNCTION void tk_product_of_operand(float *sums, int m, int n, tk_operand *a, tk_factor b) {
    tk_clear_sums(sums, m, n);
    tk_multiply_operand(sums, m, n, a, b);
}

TK_FUNCTION void tk_add_sums(tk_ring *ring, TK_GLOBAL float *totals, int width, const float *sums,
                             int m, int n) {
    TK_TILE_EACH (r, TK_ROWS(m))
        TK_TILE_EACH (c, TK_COLUMNS(n))
            tk_add_atomically(totals + tk_total_index(0, width, tk_sums_row(r), tk_sums_column(c)),
                              sums[r * TK_COLUMNS(n) + c]);
}
#endif

/* Stores the team's m x n sums at `at`, but none outside the view. `run` divides TK_SUMS_RUN. With
 * `is_bulk`, as tern_stores_in_bulk says, the target takes whole panels its own way. */
TK_FUNCTION void tk_store_sums(tk_ring *ring, int dtype, int run, int is_bulk, tk_view view,
                               tk_place at, const float *sums, int m, int n) {
    const int whole = is_bulk ? n / TK_BULK_COLUMNS * TK_BULK_COLUMNS : 0, last = whole / 64 * 64;
    TK_TILE_EACH (band, whole ? m / TK_BAND : 0) {
        const float *first = sums + band * TK_ROWS(TK_BAND) * TK_COLUMNS(n);
        TK_TILE_EACH (i, last / 64)
            tk_store_panel(ring, dtype, view, tk_moved(at, band * TK_BAND, 64 * i),
                           first + i * TK_COLUMNS(64), n, 64);
        if (last < whole)
            tk_store_panel(ring, dtype, view, tk_moved(at, band * TK_BAND, last),
                           first + TK_COLUMNS(last), n, whole - last);
    }
    TK_TILE_EACH (r, TK_ROWS(m))
        TK_TILE_EACH (i, TK_COLUMNS(n - whole) / run) {
            int c = TK_COLUMNS(whole) + i * run;
            tk_store_run(dtype, run, view, tk_moved(at, tk_sums_row(r), tk_sums_column(c)),
                         sums + r * TK_COLUMNS(n) + c);
        }
}
