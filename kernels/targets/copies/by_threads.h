/* Tiles' loads where every thread copies. The unit says where a chunk goes, in tk_copy_chunk. */
/* A chunk is 16 bytes of a view. With strides in chunks, an address takes one multiply-add. */
typedef struct {
    TK_GLOBAL const u8 *corner;
    u32 row_chunks;
    int rows, columns; /* from the corner on */
} tk_source;

TK_FUNCTION tk_source tk_source_at(tk_view v, tk_place at) {
    const int size = TK_SIZE(TK_TILE_TYPE);
    tk_source source = {(TK_GLOBAL const u8 *)v.base + tk_index_of(v, 16 / size, at) * size,
                        (u32)((u64)v.layout.row_stride * size / 16), v.layout.rows - at.row,
                        v.layout.columns - at.column};
    return source;
}

#include "targets/copies/no_maps.h"

#if TK_TEAM_THREADS == 1 /* a CPU, whose unit copies whole rows */
TK_FUNCTION void tk_load_rows(tk_ring *r, tk_tile tile, int first, int rows, tk_source s, int top,
                              int left) {
    u64 row_bytes = (u64)s.row_chunks * 16;
    tk_copy_rows(tk_thread(), tk_address_in(tile, first, 0), rows, tile.columns,
                 s.corner + top * row_bytes + (u64)left * TK_SIZE(TK_TILE_TYPE), row_bytes,
                 s.rows - top, s.columns - left);
}
#else
/* Neighbouring threads take neighbouring chunks. With TK_WHOLE_CHUNKS no row ends inside one, so a
 * predicate does for the edges, and the compiler can mix the copies in with products. */
TK_FUNCTION void tk_load_rows(tk_ring *r, tk_tile tile, int first, int rows, tk_source s, int top,
                              int left) {
    const int size = TK_SIZE(TK_TILE_TYPE), chunk = 16 / size, chunks = tile.columns / chunk;
    /* Rows of 128 bytes are enough, and a thread then has the same place in all tiles. */
    const int most = TK_WHOLE_CHUNKS && rows * 8 % TK_THREADS == 0 ? 8 : TK_THREADS & -TK_THREADS;
    const int lanes = TK_MIN(chunks & -chunks, most), rows_at_once = TK_THREADS / lanes;
    int row = (int)((u32)tk_thread() / lanes), column = (int)((u32)tk_thread() % lanes) * chunk;
    int rows_left = s.rows - top, columns_left = s.columns - left;
    TK_GLOBAL const u8 *from =
        s.corner + ((u64)(u32)(top + row) * s.row_chunks + (u32)(left + column) / chunk) * 16;

    if (TK_WHOLE_CHUNKS || (rows_left >= rows && columns_left >= tile.columns)) {
        TK_TILE_EACH (i, (rows + rows_at_once - 1) / rows_at_once)
            if ((i + 1) * rows_at_once <= rows || row + i * rows_at_once < rows)
                TK_EACH (j, chunks / lanes) {
                    int x = column + j * lanes * chunk,
                        rows_below = x < columns_left ? rows_left - row : 0;
                    tk_copy_chunk(tile, first + row + i * rows_at_once, x,
                                  from + (u64)s.row_chunks * (u32)(i * rows_at_once * 16) +
                                      j * lanes * 16,
                                  !TK_WHOLE_CHUNKS || i * rows_at_once < rows_below ? 16 : 0);
                }
        return;
    }
    _Pragma("unroll 1") for (; row < rows; row += rows_at_once) {
        _Pragma("unroll 1") for (int x = column; x < tile.columns; x += lanes * chunk)
            tk_copy_chunk(tile, first + row, x, from + (x - column) * size,
                          row < rows_left ? TK_MAX(TK_MIN(columns_left - x, chunk), 0) * size : 0);
        from += (u64)s.row_chunks * (u32)(rows_at_once * 16);
    }
}
#endif

TK_FUNCTION void tk_load_tile(tk_ring *r, tk_tile tile, tk_source s, int top, int left,
                              int is_for_cluster) {
    tk_load_rows(r, tile, 0, tile.rows, s, top, left);
}

TK_FUNCTION void tk_load_words(tk_ring *r, TK_LOCAL u8 *to, TK_GLOBAL const u32 *from, int count) {
    TK_TILE_EACH (i, (count / 4 + TK_THREADS - 1) / TK_THREADS) {
        int at = 4 * (i * TK_THREADS + tk_thread());
        if (at < count) tk_copy_four_words(to + 4 * at, (TK_GLOBAL const u8 *)(from + at));
    }
}

TK_FUNCTION void tk_add_sums(tk_ring *ring, TK_GLOBAL float *totals, int width, const float *sums,
                             int m, int n) {
    totals += tk_held_index(tk_total_index(0, width, tk_sums_row(0), tk_sums_column(0)));
    TK_TILE_EACH (r, TK_ROWS(m))
        TK_TILE_EACH (c, TK_COLUMNS(n))
            tk_atomic_add(totals + tk_total_index(0, width, tk_sums_row(r) - tk_sums_row(0),
                                                  tk_columns_apart(c)),
                          sums[r * TK_COLUMNS(n) + c]);
}
