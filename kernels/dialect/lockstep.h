/* The ring for targets with no loader: every thread copies, TK_STAGES - 1 slots ahead. Products are
 * complete when they return, so a slot is free once all threads have reached the next TK_RING_NEXT.
 * The includer defines tk_copy_chunk. */
TK_ASSERT(TK_STAGES >= 1 && TK_PAIR == 1 && !TK_ALTERNATE);
TK_ASSERT(TK_STAGES *TK_SLOT_BYTES + TK_ROOM_BYTES <= TK_SHARED_BYTES);

#define TK_LOADER_TEAMS 0
#define TK_VIEW_PARAMETER(name) TK_GLOBAL void *name##_base, tk_matrix name##_layout
#define TK_VIEW(name) tk_view_of(name##_base, name##_layout, 0)

typedef struct {
    TK_LOCAL u8 *pool;
    int put, get;
} tk_ring;

TK_FUNCTION int tk_team(void) { return (int)((u32)tk_thread() / TK_TEAM_THREADS); }
TK_FUNCTION TK_LOCAL u8 *tk_ring_room(tk_ring *r) { return r->pool + TK_STAGES * TK_SLOT_BYTES; }

TK_FUNCTION TK_LOCAL u8 *tk_take_slot(tk_ring *r, int *index) {
    TK_LOCAL u8 *slot = r->pool + *index * TK_SLOT_BYTES;
    *index = *index + 1 == TK_STAGES ? 0 : *index + 1;
    return slot;
}
TK_FUNCTION TK_LOCAL u8 *tk_ring_claim(tk_ring *r) { return tk_take_slot(r, &r->put); }

/* Half of a large group loads after its products, and half before, so that one half's products
 * run under the other's loads. With one stage there is only "after". */
TK_FUNCTION int tk_loads_late(void) {
    return TK_STAGES == 1 || (TK_THREADS >= 256 && TK_STAGES > 1 + TK_COPIES_ARE_ASYNC &&
                              tk_thread() >= TK_THREADS / 2);
}

#define TK_LOAD_IF(condition, load) ((condition) ? ((void)(load), tk_commit_copies()) : (void)0)

#define TK_RING_START(ring, load)                                                               \
    TK_SHARED_POOL(tk_pool);                                                                    \
    tk_ring ring = {tk_pool, 0, 0};                                                             \
    _Pragma("unroll 1") for (int tk_slot = 1 + tk_loads_late(); tk_slot < TK_STAGES; tk_slot++) \
        TK_LOAD_IF(1, load)

#define TK_RING_NEXT(ring, load)                                                 \
    (TK_STAGES == 1 ? tk_barrier() : (void)0, TK_LOAD_IF(tk_loads_late(), load), \
     tk_wait_for_copies(), tk_barrier(), TK_LOAD_IF(!tk_loads_late(), load),     \
     tk_take_slot(&ring, &ring.get))

/* A chunk is 16 bytes of the view. Neighbouring threads take neighbouring chunks. */
TK_FUNCTION void tk_load_tile(tk_ring *r, tk_tile tile, tk_view view, tk_place at,
                              int is_for_pair) {
    const int size = TK_SIZE(TK_TILE_TYPE), chunk = 16 / size, chunks = tile.columns / chunk;
    const int lanes = TK_MIN(chunks & -chunks, TK_THREADS & -TK_THREADS),
              rows_at_once = TK_THREADS / lanes;
    int row = (int)((u32)tk_thread() / lanes), column = (int)((u32)tk_thread() % lanes) * chunk;
    int rows_left = view.layout.rows - at.row, columns_left = view.layout.columns - at.column;
    TK_GLOBAL const u8 *from = (TK_GLOBAL const u8 *)view.base +
                               tk_index_of(view, chunk, tk_moved(at, row, column)) * size;
    i64 step = view.layout.row_stride * rows_at_once * size;

    if (rows_left >= tile.rows && columns_left >= tile.columns) {
        TK_TILE_EACH (i, (tile.rows + rows_at_once - 1) / rows_at_once)
            if ((i + 1) * rows_at_once <= tile.rows || row + i * rows_at_once < tile.rows)
                TK_EACH (j, chunks / lanes)
                    tk_copy_chunk(tile, row + i * rows_at_once, column + j * lanes * chunk,
                                  from + i * step + j * lanes * 16, 16);
        return;
    }
    _Pragma("unroll 1") for (; row < tile.rows; row += rows_at_once, from += step)
        _Pragma("unroll 1") for (int x = column; x < tile.columns; x += lanes * chunk)
            tk_copy_chunk(tile, row, x, from + (x - column) * size,
                          row < rows_left ? TK_MAX(TK_MIN(columns_left - x, chunk), 0) * size : 0);
}

/* What only a target with a loader and asynchronous products needs. */
#define TK_WAIT_FOR_PRODUCTS(pending) ((void)0)
TK_FUNCTION void tk_prefetch_view(tk_view view) {}
TK_FUNCTION void tk_pin_sums(float *sums, int m, int n) {}
TK_FUNCTION void tk_ring_release(tk_ring *r) {}
TK_FUNCTION void tk_ring_skip(tk_ring *r, int slots) {}
TK_FUNCTION void tk_ring_finish(tk_ring *r) {}
TK_FUNCTION void tk_wait_for_turn(void) {}
TK_FUNCTION void tk_pass_turn(void) {}
TK_FUNCTION void tk_store_panel(tk_ring *r, int dtype, tk_view view, tk_place at, const float *sums,
                                int n) {}
