/* Loads into the registers of pipelines/staged.h. A thread's place in the slot is fixed, so it
 * undoes the tile's layout to find what to load. */
typedef struct {
    const u8 *corner;
    u32 stride;        /* of rows, in elements */
    int rows, columns; /* from the corner on */
} tk_source;

/* Outer indices may change at each step, and without a sign they take fewer instructions. */
TK_FUNCTION tk_source tk_source_at(tk_view v, tk_place at) {
    const i64 *strides = v.layout.outer_stride;
    const u8 *corner =
        (const u8 *)v.base + tk_index_of(v, 8, tk_place{{0, 0}, at.row, at.column}) * 2;
    return tk_source{
        corner + (u32)at.outer[0] * (strides[0] * 2) + (u32)at.outer[1] * (strides[1] * 2),
        (u32)v.layout.row_stride, v.layout.rows - at.row, v.layout.columns - at.column};
}

#include "targets/copies/no_maps.h"

TK_FUNCTION tk_source tk_block_of(tk_source s, int top, int left, int columns) {
    s.corner += (u64)(u32)(top * 2u) * s.stride + (u64)(u32)left * 2;
    s.rows -= top, s.columns -= left;
    if (columns % 32) s.columns = TK_MIN(s.columns, columns); /* zeros fill the last line */
    return s;
}

/* A chunk of a source. Its row is `row` + `more`, where the second is a constant. */
typedef struct {
    int row, more, column;
} tk_spot;

TK_FUNCTION const u8 *tk_address_of(tk_source s, tk_spot at) {
    return s.corner + ((u64)s.stride * (u32)(at.row * 2) + (u32)at.column * 2) +
           (i64)at.more * 2 * s.stride;
}

TK_FUNCTION const u8 *tk_or_zeros(const u8 *from, tk_source s, tk_spot at) {
    return at.row + at.more < s.rows && at.column < s.columns ? from : (const u8 *)&tk_zeros;
}

/* What a thread holds of a tile whose chunk `start` begins the round, counting rows from `first`.
 * The swizzle repeats, so rounds share most of this. */
TK_FUNCTION tk_spot tk_spot_of(u32 thread, tk_tile tile, int start, int first) {
    const int pitch = tk_pair_bytes(tile) / 16, period = TK_SWIZZLE_PAIRS * pitch,
              rest = (start % period + period) % period;
    u32 own = rest + thread, pair = own / pitch, chunk = own % 8 ^ tk_swizzle(pair);
    return tk_spot{(int)(2 * pair + chunk / 4), (start - rest) / pitch * 2 - first,
                   (int)(own % pitch / 8 * 32 + chunk % 4 * 8)};
}

TK_FUNCTION int tk_is_in_room(tk_ring *r, const u8 *at) {
    return TK_ROOM_BYTES && at >= tk_ring_room(r);
}

/* Of the rounds from `base` on, those that have some of the rows. */
#define TK_EACH_ROUND(i)                               \
    TK_EACH (i, rounds)                                \
        if (const int start = i * TK_THREADS - before; \
            start + TK_THREADS > first / 2 * pitch && start < (first + rows + 1) / 2 * pitch)

TK_FUNCTION void tk_want_rows(tk_wanted *wanted, int rounds, const u8 *base, tk_tile tile,
                              int first, int rows, tk_source s) {
    const int pitch = tk_pair_bytes(tile) / 16, before = (int)(tile.at - base) / 16;
    tk_wanted own[TK_ROUNDS(TK_MAX(TK_SLOT_BYTES, TK_ROOM_BYTES)) + 1];
    TK_EACH_ROUND (i)
        own[i] = tk_wanted{tk_address_of(s, tk_spot_of(tk_thread(), tile, start, first)), 8};
    /* An edge works all out anew, so that the loop holds no registers for it. */
    if (__builtin_expect(TK_MIN(s.rows - rows, s.columns - 4 * pitch) < 0, 0)) {
        int thread = tk_opaque(tk_thread());
        TK_EACH_ROUND (i) {
            tk_spot at = tk_spot_of(thread, tile, start, first);
            own[i] = tk_wanted{tk_or_zeros(own[i].from, s, at), s.columns - at.column};
        }
    }
    TK_EACH_ROUND (i) {
        tk_spot at = tk_spot_of(tk_thread(), tile, start, first);
        int is_whole =
            start >= (first + 1) / 2 * pitch && start + TK_THREADS <= (first + rows) / 2 * pitch;
        if (is_whole || (u32)(at.row + at.more) < (u32)rows) wanted[i] = own[i];
    }
}

/* Only the first slot brings the room any, and they are written at once. */
TK_FUNCTION void tk_load_room(tk_tile tile, int first, int rows, tk_source s) {
    const int rounds = TK_ROUNDS(TK_TILE_BYTES(tile.rows, tile.columns));
    tk_wanted wanted[TK_ROUNDS(TK_ROOM_BYTES) + 1];
    tk_chunk chunks[TK_ROUNDS(TK_ROOM_BYTES) + 1];
    TK_EACH (i, rounds) wanted[i].from = 0;
    tk_want_rows(wanted, rounds, tile.at, tile, first, rows, s);
    TK_EACH (i, rounds)
        chunks[i] = tk_fetch(wanted[i].from ? wanted[i].from : (const u8 *)&tk_zeros);
    TK_EACH (i, rounds)
        if (wanted[i].from)
            ((tk_chunk *)tile.at)[i * TK_THREADS + tk_thread()] =
                tk_first_elements(chunks[i], TK_WHOLE_CHUNKS ? 8 : wanted[i].count);
}

TK_FUNCTION void tk_load_rows(tk_ring *r, tk_tile tile, int first, int rows, tk_source s, int top,
                              int left) {
    s = tk_block_of(s, top, left, tile.columns);
    if (!r->has_loaded && tk_is_in_room(r, tile.at)) return tk_load_room(tile, first, rows, s);
    tk_want_rows(r->wanted, TK_SLOT_ROUNDS, tk_claimed_slot(r), tile, first, rows, s);
    r->is_ragged |= s.columns % 8 && s.columns < tile.columns;
}

TK_FUNCTION void tk_load_tile(tk_ring *r, tk_tile tile, tk_source s, int top, int left,
                              int is_for_cluster) {
    tk_load_rows(r, tile, 0, tile.rows, s, top, left);
}

/* After the first, a slot brings the room at most four words for each thread. */
TK_FUNCTION void tk_load_words(tk_ring *r, u8 *to, const u32 *from, int count) {
    const u8 *bytes = (const u8 *)from;
    if (!tk_is_in_room(r, to)) {
        TK_EACH (i, TK_SLOT_ROUNDS) {
            int start = i * TK_THREADS - (int)(to - tk_claimed_slot(r)) / 16;
            u32 own = start + tk_thread();
            if (start + TK_THREADS > 0 && start < count / 4 && own < count / 4)
                r->wanted[i].from = bytes + own * 16;
        }
    } else if (!r->has_loaded) {
        for (int own = tk_thread(); own < count / 4; own += TK_THREADS)
            ((tk_chunk *)to)[own] = tk_fetch(bytes + own * 16);
    } else {
        u32 own = tk_thread() - r->words_threads;
        /* Threads with none may as well load the first ones again, and never write them. */
        if (own < count / 4 || !r->words_threads)
            r->wanted[TK_SLOT_ROUNDS].from = bytes + (own < count / 4 ? own * 16 : 0),
            r->words_at = (int)(to - r->pool) + own * 16;
        r->words_threads += count / 4;
        if (r->words_threads > TK_THREADS) __builtin_trap();
    }
}

#define TK_LOADS_OPERANDS 1
TK_FUNCTION void tk_load_operand(tk_operand *operand, int m, int k, tk_source s, int top) {
    const int runs = TK_LANE_DEPTH / 8, in_band = TK_SLICES(k) * runs;
    s = tk_block_of(s, top, 0, k);
    TK_EACH (i, m / 16 * in_band) {
        tk_spot at = {tk_sums_row(0), tk_rows_apart(i / in_band),
                      i % in_band / runs * TK_SLICE + tk_lane_k(tk_lane()) + i % runs * 8};
        tk_chunk chunk = tk_fetch(tk_or_zeros(tk_address_of(s, at), s, at));
        if (!TK_WHOLE_CHUNKS) chunk = tk_first_elements(chunk, s.columns - at.column);
        TK_EACH (j, 4) operand[i / runs].word[i % runs * 4 + j] = chunk[j];
    }
    TK_EACH (i, m / 16 * TK_SLICES(k))
        TK_EACH (j, TK_LANE_DEPTH / 2) operand[i].word[j] = tk_arrived(operand[i].word[j]);
}

TK_FUNCTION void tk_add_sums(tk_ring *ring, float *totals, int width, const float *sums, int m,
                             int n) {
    /* An instruction's own offset reaches 4 KiB each way. */
    const int middle = tk_total_index(0, width, 0, 4);
    totals =
        tk_opaque(totals + (tk_total_index(0, width, tk_sums_row(0), tk_sums_column(0)) + middle));
    TK_EACH (r, TK_ROWS(m))
        TK_EACH (c, TK_COLUMNS(n)) {
            float *total =
                totals + (tk_total_index(0, width, tk_rows_apart(r), tk_columns_apart(c)) - middle);
#if TK_CHECKS_TILES /* a user's totals may be anywhere */
            tk_atomic_add(total, sums[r * TK_COLUMNS(n) + c]);
#else
            tk_add_in_scratch(total, sums[r * TK_COLUMNS(n) + c]);
#endif
        }
}
