/* The ring for targets with no loader: every thread copies, TK_STAGES - 1 slots ahead. Products
 * have read their tiles when they return, so a slot is free once all threads have reached the next
 * TK_RING_NEXT. The includer defines tk_copy_chunk. */
TK_ASSERT(TK_STAGES >= 1 && TK_PAIR == 1 && !TK_ALTERNATE);
TK_ASSERT(TK_STAGES *TK_SLOT_BYTES + TK_ROOM_BYTES <= TK_SHARED_BYTES);

#define TK_LOADER_TEAMS 0
#define TK_INPUT_PARAMETER(name) TK_GLOBAL void *name##_base, tk_matrix name##_layout
#define TK_OUTPUT_PARAMETER TK_INPUT_PARAMETER
#define TK_INPUT(name) tk_view_of(name##_base, name##_layout)
#define TK_OUTPUT TK_INPUT

typedef struct {
    TK_LOCAL u8 *pool;
    int put, get, has_loaded;
} tk_ring;

TK_FUNCTION int tk_team(void) { return (int)((u32)tk_thread() / TK_TEAM_THREADS); }
TK_FUNCTION TK_LOCAL u8 *tk_ring_room(tk_ring *r) { return r->pool + TK_STAGES * TK_SLOT_BYTES; }

TK_FUNCTION TK_LOCAL u8 *tk_take_slot(tk_ring *r, int *index) {
    TK_LOCAL u8 *slot = r->pool + *index * TK_SLOT_BYTES;
    *index = *index + 1 == TK_STAGES ? 0 : *index + 1;
    return slot;
}
TK_FUNCTION TK_LOCAL u8 *tk_ring_claim(tk_ring *r) { return tk_take_slot(r, &r->put); }

/* Only the first slot can bring the room's tiles. Saying so keeps their loads out of the loop. */
TK_FUNCTION int tk_ring_claim_room(tk_ring *r) { return !r->has_loaded; }

/* Whether a step loads after its products, rather than before. With one stage it must. Copies that
 * branch can't be mixed in with products, and cost least while other warps still multiply. */
#define TK_LOADS_LATE (TK_STAGES == 1 || (TK_COPIES_ARE_ASYNC && TK_STAGES > 2 && !TK_WHOLE_CHUNKS))

#define TK_LOAD_IF(condition, load) ((condition) ? ((void)(load), tk_commit_copies()) : (void)0)

#define TK_RING_START(ring, load)                                                             \
    tk_await_launches();                                                                      \
    TK_SHARED_POOL(tk_pool);                                                                  \
    tk_ring ring = {tk_held_pool(tk_pool), 0, 0, 0};                                          \
    _Pragma("unroll 1") for (int tk_slot = 1 + TK_LOADS_LATE; tk_slot < TK_STAGES; tk_slot++) \
        TK_LOAD_IF(1, load);                                                                  \
    ring.has_loaded = TK_STAGES > 1

#define TK_RING_NEXT(ring, load)                                               \
    (TK_STAGES == 1 ? tk_barrier() : (void)0, TK_LOAD_IF(TK_LOADS_LATE, load), \
     tk_wait_for_copies(), tk_barrier(), TK_LOAD_IF(!TK_LOADS_LATE, load),     \
     tk_take_slot(&ring, &ring.get))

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

#if TK_CPU
TK_FUNCTION void tk_load_tile(tk_ring *r, tk_tile tile, tk_source s, int top, int left,
                              int is_for_pair) {
    u64 row_bytes = (u64)s.row_chunks * 16;
    tk_copy_rows(tk_thread(), tile.at, tile.rows, tile.columns,
                 s.corner + top * row_bytes + (u64)left * TK_SIZE(TK_TILE_TYPE), row_bytes,
                 s.rows - top, s.columns - left);
}
#else
/* Neighbouring threads take neighbouring chunks. With TK_WHOLE_CHUNKS no row ends inside one, so a
 * predicate does for the edges, and the compiler can mix the copies in with products. */
TK_FUNCTION void tk_load_tile(tk_ring *r, tk_tile tile, tk_source s, int top, int left,
                              int is_for_pair) {
    const int size = TK_SIZE(TK_TILE_TYPE), chunk = 16 / size, chunks = tile.columns / chunk;
    const int lanes = TK_MIN(chunks & -chunks, TK_THREADS & -TK_THREADS),
              rows_at_once = TK_THREADS / lanes;
    int row = (int)((u32)tk_thread() / lanes), column = (int)((u32)tk_thread() % lanes) * chunk;
    int rows_left = s.rows - top, columns_left = s.columns - left;
    TK_GLOBAL const u8 *from =
        s.corner + (u64)(u32)(top + row) * s.row_chunks * 16 + (u64)(u32)(left + column) * size;

    if (TK_WHOLE_CHUNKS || (rows_left >= tile.rows && columns_left >= tile.columns)) {
        TK_TILE_EACH (i, (tile.rows + rows_at_once - 1) / rows_at_once)
            if ((i + 1) * rows_at_once <= tile.rows || row + i * rows_at_once < tile.rows)
                TK_EACH (j, chunks / lanes) {
                    int x = column + j * lanes * chunk,
                        rows_below = x < columns_left ? rows_left - row : 0;
                    tk_copy_chunk(tile, row + i * rows_at_once, x,
                                  from + (u64)s.row_chunks * (u32)(i * rows_at_once * 16) +
                                      j * lanes * 16,
                                  !TK_WHOLE_CHUNKS || i * rows_at_once < rows_below ? 16 : 0);
                }
        return;
    }
    _Pragma("unroll 1") for (; row < tile.rows; row += rows_at_once) {
        _Pragma("unroll 1") for (int x = column; x < tile.columns; x += lanes * chunk)
            tk_copy_chunk(tile, row, x, from + (x - column) * size,
                          row < rows_left ? TK_MAX(TK_MIN(columns_left - x, chunk), 0) * size : 0);
        from += (u64)s.row_chunks * (u32)(rows_at_once * 16);
    }
}
#endif

TK_FUNCTION void tk_load_words(tk_ring *r, TK_LOCAL u8 *to, TK_GLOBAL const u32 *from, int count) {
    TK_TILE_EACH (i, (count / 4 + TK_THREADS - 1) / TK_THREADS) {
        int at = 4 * (i * TK_THREADS + tk_thread());
        if (at < count) tk_copy_four_words(to + 4 * at, (TK_GLOBAL const u8 *)(from + at));
    }
}

/* What only a target with a loader and asynchronous products needs. */
#define TK_WAIT_FOR_PRODUCTS(pending) ((void)0)
TK_FUNCTION TK_LOCAL u8 *tk_found_anew(tk_ring *r, TK_LOCAL u8 *at) { return at; }
TK_FUNCTION void tk_publish_writes(void) {}
TK_FUNCTION void tk_prefetch_view(tk_view view) {}
TK_FUNCTION void tk_ring_release(tk_ring *r) {}
TK_FUNCTION void tk_ring_release_room(tk_ring *r) {}
TK_FUNCTION void tk_ring_skip(tk_ring *r, int slots) {}
TK_FUNCTION void tk_ring_finish(tk_ring *r) {}
TK_FUNCTION void tk_start_turns(tk_ring *r) {}
TK_FUNCTION void tk_finish_turns(tk_ring *r) {}
TK_FUNCTION void tk_wait_for_turn(tk_ring *r) {}
TK_FUNCTION void tk_pass_turn(tk_ring *r) {}

#ifndef TK_BULK_COLUMNS /* a layout whose runs are long enough as they are */
#define TK_BULK_COLUMNS 64
TK_FUNCTION void tk_store_panel(void *ring, int dtype, tk_view view, tk_place at, const float *sums,
                                int n, int width) {}
#endif

#ifndef TK_BEHIND_SUMS /* products that are complete when they return */
TK_FUNCTION void tk_pin_sums(float *sums, int m, int n) {}
#endif
