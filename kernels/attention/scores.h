/* A team's TEAM_M x COLUMNS scores: their tiles, and which of them count.
 *
 * A job's own tiles stay in the room, and a slot has whole heads of the others. Where that doesn't
 * fit, both go through the ring, PART channels at a time. */
#include "attention/jobs.h"
#include "attention/mask.h"

#define PART_OF(size) (PART ? PART : (size))
#define PARTS_OF(size) ((size) / PART_OF(size))
#define RUN TK_MIN(LONGEST_RUN, TK_SUMS_RUN)

/* Slots of parts are never released, which only a ring without a loader allows. */
TK_ASSERT(!PART || !TK_HAS_PRODUCER);

#define ROWS_HELD TK_ROWS(TEAM_M)
#define COLUMNS_HELD TK_COLUMNS(COLUMNS)
#define EACH_ROW(r) TK_TILE_EACH (r, ROWS_HELD)
#define EACH_SCORE(r, i) \
    EACH_ROW (r)         \
        TK_TILE_EACH (i, COLUMNS_HELD)
#define AT(r, i) ((r)*COLUMNS_HELD + (i))

/* Sums that are as wide as a head come in parts too. */
typedef TK_SUMS(head_part, TEAM_M, PART_OF(HEAD));
typedef TK_SUMS(value_part, TEAM_M, PART_OF(V_HEAD));

/* Does `statement` to part `i`, where i is `part`. Only a constant can pick registers, and
 * unrolling the caller's loop would repeat its loads as well. */
#define WITH_PART(i, part, size, statement) \
    TK_TILE_EACH (i, PARTS_OF(size))        \
        if (i == (part)) statement
#define EACH_PART(part, size) _Pragma("unroll 1") for (int part = 0; part < PARTS_OF(size); part++)

/* Queries and keys have tile 0. Values, and the gradients of outputs, have tile 1. */
TK_FUNCTION int width_of(int which) { return PART_OF(which ? V_HEAD : HEAD); }

/* Jobs of keys have no registers to spare for their tiles' addresses. */
TK_FUNCTION tk_tile own_tile(tk_ring *ring, TK_LOCAL u8 *slot, int which) {
    TK_LOCAL u8 *room =
        ROWS_ARE_KEYS ? tk_found_anew(ring, tk_ring_room(ring)) : tk_ring_room(ring);
    return tk_tile_at(PART ? slot + TK_TILE_BYTES(COLUMNS, PART)
                           : room + which * TK_TILE_BYTES(BLOCK, HEAD),
                      BLOCK, width_of(which));
}

TK_FUNCTION TK_LOCAL u8 *team_room(tk_ring *ring, int team, int which) {
    return tk_ring_room(ring) + TEAM_ROOMS_AT +
           (which * TK_TEAMS + team) * TK_TEAM_ROOM_BYTES(TEAM_M, COLUMNS);
}

/* Each slot has a place in the room for the stats on its columns. */
TK_FUNCTION TK_LOCAL u8 *side_of(tk_ring *ring, TK_LOCAL u8 *slot, int words) {
    return tk_ring_room(ring) + STATS_AT + (u32)(slot - ring->pool) / TK_SLOT_BYTES * words * 4;
}

/* One kind of note, on each of this thread's columns. */
TK_FUNCTION void read_columns(TK_LOCAL const u8 *stats, int kind, u32 *words) {
    const int run = TK_MIN(TK_SUMS_RUN, 4);
    TK_TILE_EACH (i, COLUMNS_HELD / run) {
        tk_run some = tk_read_shared(TK_F32, run, stats, kind * COLUMNS + tk_sums_column(i * run));
        TK_EACH (k, run) words[i * run + k] = some.word[k];
    }
}

TK_FUNCTION float dropped(const call *c, u32 row_draw, u32 column_draw, float weight) {
    return row_draw * column_draw <= c->p->drop_threshold ? 0 : weight;
}

/* A team's part of a job. A step whose first column is from `inner` to `last_inner` sees all. */
typedef struct {
    int first, inner, last_inner;
} share;

TK_FUNCTION share share_of(const job *j, int team) {
    int first = j->block.first + team * TEAM_M;
    share s = {first, greatest_index(j, first, TEAM_M) + j->low,
               TK_MIN(least_index(first) + j->high + 1, column_count(j)) - COLUMNS};
    /* Queries that don't exist may have any score, but keys that don't would spoil dq. */
    if (ROWS_ARE_KEYS && first + TEAM_M > row_count(j)) s.last_inner = -1;
    return s;
}

/* The row's index in its sequence. Adds to the member, if the matrix has several. */
TK_FUNCTION int index_of(const call *c, int row, head *h) {
    if (!PACKS_GQA) return row;
    int index = tk_take(&row, c->p->queries);
    h->member += row;
    return index;
}

TK_FUNCTION void hide_edges(float *scores, const call *c, const job *j, share s, int left) {
    if (left >= s.inner && left <= s.last_inner) return;
    EACH_ROW (r) {
        head h = j->h;
        int row = s.first + tk_sums_row(r), index = index_of(c, row, &h);
        int low = index + j->low, high = TK_MIN(index + j->high, column_count(j) - 1);
        u32 seen = ROWS_ARE_KEYS && row >= row_count(j) ? 0 : (u32)TK_MAX(high - low + 1, 0);
        int past_low = left + tk_sums_column(0) - low;
        TK_TILE_EACH (i, COLUMNS_HELD) {
            float score = scores[AT(r, i)];
            scores[AT(r, i)] = (u32)(past_low + tk_columns_apart(i)) < seen ? score : -TK_INFINITY;
        }
    }
}

/* With SCALES_FIRST, as an additive mask needs, this scales the scores too. */
TK_FUNCTION void apply_mask(float *scores, TK_GLOBAL const void *mask, const call *c, const job *j,
                            head h, share s, int left) {
    tk_matrix m = c->p->mask;
    i64 column_stride = ROWS_ARE_KEYS ? m.row_stride : m.column_stride;
    if (SCALES_FIRST)
        EACH_SCORE (r, i) scores[AT(r, i)] *= c->p->scale;
    TK_TILE_EACH (r, MASK_TYPE ? ROWS_HELD : 0) {
        head own = h;
        int index = index_of(c, TK_MIN(s.first + tk_sums_row(r), row_count(j) - 1), &own);
        i64 start = m.offset + own.sample * m.outer_stride[0] +
                    (own.group * c->p->members + own.member) * m.outer_stride[1] +
                    (row_start(j) + index) * (ROWS_ARE_KEYS ? m.column_stride : m.row_stride) +
                    column_start(j) * column_stride;
        TK_TILE_EACH (i, COLUMNS_HELD) {
            int column = TK_MIN(left + tk_sums_column(i), column_count(j) - 1);
            float bias = mask_bias(mask, start + column * column_stride);
            scores[AT(r, i)] = bias == -TK_INFINITY   ? bias
                               : MASK_TYPE == TK_BOOL ? scores[AT(r, i)]
                                                      : scores[AT(r, i)] + bias;
        }
    }
}

/* What is left to scale the scores by, after that. */
TK_FUNCTION float score_scale(const call *c) { return SCALES_FIRST ? 1 : c->p->scale; }

/* One part of the result, times a factor for each row. */
TK_FUNCTION void store_part(tk_ring *ring, tk_view view, tk_place at, float *sums, int width,
                            const float *factors) {
    EACH_ROW (r)
        TK_TILE_EACH (i, TK_COLUMNS(width)) sums[r * TK_COLUMNS(width) + i] *= factors[r];
    tk_store_sums(ring, OUT_TYPE, RUN, IS_BULK, view, at, sums, TEAM_M, width);
}
