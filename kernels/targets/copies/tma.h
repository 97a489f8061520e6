/* Loads and stores by TMA, the copy engine, for a pipeline with a producer. */
#include "targets/ptx/tma.h"

struct __align__(64) tk_tensor_map {
    u64 opaque[16];
};
#define TK_MAP_PARAMETER(name) const __grid_constant__ tk_tensor_map name
#define TK_SOURCE_PARAMETER(name) \
    void *name##_base, tk_matrix name##_layout, TK_MAP_PARAMETER(name##_map)
#define TK_SINK_PARAMETER(name) TK_SOURCE_PARAMETER(name), TK_MAP_PARAMETER(name##_narrow)
#define TK_SOURCE_VIEW(name) (tk_view{name##_base, name##_layout, &name##_map})
#define TK_SINK_VIEW(name) (tk_view{name##_base, name##_layout, &name##_map, &name##_narrow})
#define TK_BULK_COLUMNS TK_NARROW_COLUMNS

TK_FUNCTION void tk_prefetch_view(tk_view view) {
    const void *map = tk_thread() == 32 ? view.map : view.narrow_map;
    if (tk_thread() == 32 || (tk_thread() == 64 && map)) tk_tma_prefetch_map(map);
}

typedef struct {
    const void *map, *narrow_map;
    tk_place corner;
} tk_source;

/* A map has one entry along an axis that broadcasts. */
TK_FUNCTION tk_source tk_source_at(tk_view view, tk_place at) {
    tk_matrix m = view.layout;
    TK_EACH (i, 2) at.outer[i] = m.outer_stride[i] ? at.outer[i] : 0;
    if (TK_CUTS_ROWS) {
        at.row += TK_CUT_ROWS - m.rows;
        at.outer[1] = at.outer[1] * (int)(m.outer_stride[1] >> TK_CUT_SHIFT(m)) +
                      m.rows * (int)(TK_CUT_STRIDE(m) >> TK_CUT_SHIFT(m));
    }
    return {view.map, view.narrow_map, at};
}

#define TK_BOX_PLACE(at) \
    { at.column, at.row, at.outer[1], at.outer[0], TK_CUT_ROWS }

/* Returns the barrier of the slot being filled, which now waits for so many more bytes. */
TK_FUNCTION u32 tk_expect_bytes(tk_ring *r, int bytes) {
    u32 barrier = tk_full_barrier(r, r->put.slot);
    tk_mbarrier_expect(barrier, bytes);
    return barrier;
}

/* From `row` on, in panel i of the tile. */
TK_FUNCTION void tk_load_box(tk_tile tile, int row, int i, const void *map, tk_place corner,
                             u32 barrier, int is_shared) {
    const int panel = TK_PANEL(tile.columns);
    u32 to = tk_shared_address(tile.at) + (i * tile.rows + row) * panel * 2;
    tk_place at = tk_moved(corner, row, i * panel);
    const int place[] = TK_BOX_PLACE(at);
    if (is_shared)
        tk_tma_multicast(to, map, place, barrier, (1 << TK_CLUSTER) - 1);
    else
        tk_tma_load(to, map, place, barrier);
}

TK_FUNCTION void tk_load_tile(tk_ring *r, tk_tile tile, tk_source s, int top, int left,
                              int is_for_cluster) {
    const int is_shared = is_for_cluster && TK_CLUSTER > 1, panel = TK_PANEL(tile.columns),
              box_rows = TK_BOX_ROWS(tile.rows, is_shared);
    u32 barrier = tk_expect_bytes(r, TK_TILE_BYTES(tile.rows, tile.columns));
    TK_EACH (box, is_shared ? 1 : tile.rows / box_rows)
        TK_EACH (i, (tile.columns + panel - 1) / panel)
            tk_load_box(tile, (is_shared ? tk_group() % TK_CLUSTER : box) * box_rows, i, s.map,
                        tk_moved(s.corner, top, left), barrier, is_shared);
}

/* The engine takes several times as long to make up a row of zeros as to load one. The view's
 * narrow map has boxes of as many rows as its last box has inside. */
#define tk_load_ragged_tile tk_load_ragged_tile
TK_FUNCTION void tk_load_ragged_tile(tk_ring *r, tk_tile tile, tk_source s, int top, int left,
                                     int is_for_cluster, int by_columns, int size) {
    const int is_shared = is_for_cluster && TK_CLUSTER > 1, panel = TK_PANEL(tile.columns),
              box_rows = TK_BOX_ROWS(tile.rows, is_shared),
              all_panels = (tile.columns + panel - 1) / panel;
    int rows = by_columns ? tile.rows : TK_MAX(TK_MIN(size - s.corner.row, tile.rows), 0);
    int panels = by_columns
                     ? TK_MAX(TK_MIN((size - s.corner.column + panel - 1) / panel, all_panels), 0)
                     : all_panels;
    u32 barrier = tk_expect_bytes(r, rows * panels * panel * 2);
    TK_EACH (box, is_shared ? 1 : tile.rows / box_rows)
        TK_EACH (i, all_panels) {
            int row = (is_shared ? (int)((u32)tk_group() % TK_CLUSTER) : box) * box_rows;
            if (row < rows && i < panels)
                tk_load_box(tile, row, i, row + box_rows <= rows ? s.map : s.narrow_map,
                            tk_moved(s.corner, top, left), barrier, is_shared);
        }
}

TK_FUNCTION void tk_prefetch_tile(tk_tile tile, tk_source s, int top) {
    const int panel = TK_PANEL(tile.columns), box_rows = TK_BOX_ROWS(tile.rows, 0);
    TK_EACH (box, tile.rows / box_rows)
        TK_EACH (i, (tile.columns + panel - 1) / panel) {
            tk_place at = tk_moved(s.corner, top + box * box_rows, i * panel);
            const int place[] = TK_BOX_PLACE(at);
            tk_tma_prefetch(s.map, place);
        }
}

/* The view's map has boxes of so many rows. */
TK_FUNCTION void tk_load_rows(tk_ring *r, tk_tile tile, int first, int rows, tk_source s, int top,
                              int left) {
    const int panel = TK_PANEL(tile.columns), panels = (tile.columns + panel - 1) / panel;
    u32 barrier = tk_expect_bytes(r, TK_TILE_BYTES(rows, tile.columns));
    TK_EACH (i, panels) {
        tk_place at = tk_moved(s.corner, top, left + i * panel);
        const int place[] = TK_BOX_PLACE(at);
        tk_tma_load(tk_shared_address(tile.at) + (i * tile.rows + first) * panel * 2, s.map, place,
                    barrier);
    }
}

TK_FUNCTION void tk_load_words(tk_ring *r, u8 *to, const u32 *from, int count) {
    tk_tma_load_bytes(tk_shared_address(to), from, 4 * count, tk_expect_bytes(r, 4 * count));
}

/* Each warp has buffers of its own, so teams need no barrier. */
TK_FUNCTION u8 *tk_buffers(tk_ring *r) {
    return r->pool + TK_BUFFERS_AT + r->warp * TK_STORE_BUFFERS * TK_STORE_BYTES;
}

TK_FUNCTION tk_tile tk_next_buffer(tk_ring *r) {
    return tk_tile_at(tk_buffers(r) + r->store_buffer * TK_STORE_BYTES, TK_STORE_ROWS, 64);
}

template <int pending> TK_FUNCTION void tk_wait_for_buffers(void) {
    tk_tma_wait<pending>();
    __syncwarp();
}

TK_FUNCTION void tk_publish_writes(void) { tk_fence_proxy_async(); }

/* True in the one lane that is to send the buffer. */
TK_FUNCTION int tk_close_buffer(void) {
    tk_publish_writes();
    __syncwarp();
    return tk_elect();
}

/* `width` columns of one band: one swizzled box, or a few narrow and plain ones. */
TK_FUNCTION void tk_store_panel(tk_ring *r, int dtype, tk_view view, tk_place corner,
                                const float *sums, int n, int width) {
    const int is_narrow = width < 64, box_bytes = TK_STORE_ROWS * TK_NARROW_COLUMNS * 2;
    int row = tk_lane() & 15, column = tk_lane() >> 4 << 3;
    tk_operand x[4];
    TK_EACH (i, width / 16) x[i] = tk_pack_slice(dtype, sums, n, i);
    tk_tile buffer = tk_next_buffer(r);
    if (++r->store_buffer == TK_STORE_BUFFERS) r->store_buffer = 0;
    tk_wait_for_buffers<TK_MAX(TK_STORE_BUFFERS - 1, 0)>();
    TK_EACH (i, width / 16) {
        u32 offset = is_narrow ? i * box_bytes + (row * 16 + column) * 2
                               : tk_chunk_offset(buffer, row, 16 * i + column);
        tk_stmatrix(tk_shared_address(buffer.at) + offset, x[i].pair);
    }
    if (!tk_close_buffer()) return;
    TK_EACH (i, is_narrow ? width / 16 : 1) {
        tk_place at = tk_moved(TK_CUTS_ROWS ? tk_source_at(view, corner).corner : corner,
                               (r->warp & 3) * TK_STORE_ROWS, 16 * i);
        const int place[] = TK_BOX_PLACE(at);
        tk_tma_store(tk_shared_address(buffer.at) + i * box_bytes,
                     is_narrow ? view.narrow_map : view.map, place);
    }
    tk_tma_commit();
}

/* In the sums' own layout a load would touch eight lines for a word from each, and that takes more
 * of the memory pipe than the products leave. */
TK_FUNCTION tk_panel tk_read_panel(tk_ring *r, tk_view view, tk_place corner, int width) {
    tk_panel panel;
    int column = (tk_lane() & 7) * 8;
    tk_place at = tk_moved(corner, (r->warp & 3) * 16 + (r->lane >> 3), column);
    int rows = column < width && at.column < view.layout.columns ? view.layout.rows - at.row : 0;
    i64 first = tk_index_of(view, 8, at);
    tk_hide_origin(first, rows); /* or every row's address is held for all panels */
    TK_EACH (i, 4)
        panel.runs[i] = 4 * i < rows
                            ? tk_read(TK_BF16, 8, view.base, first + 4 * i * view.layout.row_stride)
                            : tk_zero_run();
    return panel;
}

/* Through the buffer that the next store will use. */
TK_FUNCTION tk_panel tk_sort_panel(tk_ring *r, tk_panel panel) {
    tk_tile buffer = tk_next_buffer(r);
    tk_wait_for_buffers<TK_MAX(TK_STORE_BUFFERS - 1, 0)>();
    TK_EACH (i, 4) {
        u32 offset = tk_chunk_offset(buffer, 4 * i + (tk_lane() >> 3), (tk_lane() & 7) * 8);
        tk_write_shared(TK_BF16, 8, buffer.at + offset, 0, panel.runs[i]);
    }
    __syncwarp();
    TK_EACH (i, 4) {
        tk_operand x;
        u32 offset = tk_chunk_offset(buffer, tk_lane() & 15, 16 * i + (tk_lane() >> 4 << 3));
        tk_ldmatrix(x.pair, tk_shared_address(buffer.at) + offset, 0);
        TK_EACH (j, 4) panel.runs[i].word[j] = x.pair[j];
    }
    return panel;
}

TK_FUNCTION tk_run tk_panel_run(const tk_panel *sorted, int r, int c) {
    tk_run run = tk_zero_run();
    run.word[0] = sorted->runs[c / 4].word[c % 4 + r];
    return run;
}

/* Straight from the registers: TMA would take the sums through shared memory, which the products
 * keep busy. A warp's 16 rows are adjacent in the totals, and so are a lane's four of a piece. */
TK_FUNCTION void tk_add_sums(tk_ring *r, float *totals, int width, const float *sums, int m,
                             int n) {
    TK_EACH (band, m / 64)
        TK_EACH (piece, n / 8) {
            const float *top = sums + 2 * band * TK_COLUMNS(n) + TK_COLUMNS(8 * piece),
                        *bottom = top + TK_COLUMNS(n);
            tk_atomic_add_four(totals + (64 * band + (r->warp & 3) * 16) * width + 128 * piece +
                                   4 * r->lane,
                               top[0], top[1], bottom[0], bottom[1]);
        }
}

/* Shared memory must outlive the stores' reads. The end of the launch orders their writes. */
TK_FUNCTION void tk_ring_finish(tk_ring *r) { tk_tma_wait<0>(); }
