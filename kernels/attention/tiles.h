/* The tiles of Q, K, V and dO.
 *
 * The tiles of a job's rows stay in the room, and those of a step's columns come in a slot. Where
 * whole heads don't fit, both come through the ring, PART channels at a time, and a product takes
 * several slots. */
#include "attention/job.h"

enum { Q, K, V, DO };

TK_FUNCTION int is_of_keys(int x) { return x == K || x == V; }
TK_FUNCTION int is_of_values(int x) { return x == V || x == DO; }
TK_FUNCTION int is_of_rows(int x) { return is_of_keys(x) == ROWS_ARE_KEYS; }

#define PART_OF(size) (PART ? PART : (size))
#define PARTS_OF(size) ((size) / PART_OF(size))
TK_FUNCTION int width_of(int x) { return PART_OF(is_of_values(x) ? V_HEAD : HEAD); }
TK_FUNCTION int parts_of(int x) { return PARTS_OF(is_of_values(x) ? V_HEAD : HEAD); }

/* An accumulator that is as wide as a head is an array of parts. */
typedef TK_SUMS(head_part, TEAM_M, PART_OF(HEAD));
typedef TK_SUMS(value_part, TEAM_M, PART_OF(V_HEAD));

/* Slots of parts are never released, which only a ring without a producer allows. */
TK_ASSERT(!PART || !TK_HAS_PRODUCER);

/* In forward, K and V have a slot each. In backward, a slot has both tiles of the columns. */
TK_FUNCTION tk_tile tile_of(tk_ring *ring, TK_LOCAL u8 *slot, int x) {
    if (!is_of_rows(x))
        return tk_tile_at(
            slot + (IS_BACKWARD && !PART ? is_of_values(x) * TK_TILE_BYTES(COLUMNS, HEAD) : 0),
            COLUMNS, width_of(x));
    /* Jobs of keys have no registers to spare for their tiles' addresses. */
    TK_LOCAL u8 *room =
        ROWS_ARE_KEYS ? tk_found_anew(ring, tk_ring_room(ring)) : tk_ring_room(ring);
    return tk_tile_at(PART ? slot + TK_TILE_BYTES(COLUMNS, PART)
                           : room + is_of_values(x) * TK_TILE_BYTES(ROWS, HEAD),
                      ROWS, width_of(x));
}

/* Each slot also has a place in the room, for some words on its columns. */
TK_FUNCTION TK_LOCAL u8 *words_of(tk_ring *ring, TK_LOCAL u8 *slot, int count) {
    return tk_ring_room(ring) + WORDS_AT + (u32)(slot - ring->pool) / TK_SLOT_BYTES * count * 4;
}

/* From array `kind` of those, the word for each of this thread's columns. */
TK_FUNCTION void read_columns(TK_LOCAL const u8 *words, int kind, u32 *held) {
    const int run = TK_MIN(TK_SUMS_RUN, 4);
    TK_TILE_EACH (i, COLUMNS_HELD / run) {
        tk_run some = tk_read_shared(TK_F32, run, words, kind * COLUMNS + tk_sums_column(i * run));
        TK_EACH (k, run) held[i * run + k] = some.word[k];
    }
}

/* For a unit whose operands go through memory. Backward needs two. */
TK_FUNCTION TK_LOCAL u8 *team_room(tk_ring *ring, int team, int which) {
    return tk_ring_room(ring) + TEAM_ROOMS_AT +
           (which * TK_TEAMS + team) * TK_TEAM_ROOM_BYTES(TEAM_M, COLUMNS);
}

/* A view that ends where a sequence does, so that what follows is neither read nor written. */
TK_FUNCTION tk_view ending_at(tk_view view, int row) {
    return VARLEN || COUNTS_TYPE ? tk_first_rows(view, row) : view;
}

/* The job's sequence in K or V, and in head `h` of Q or dO. */
TK_FUNCTION tk_source key_source(const job *j, tk_view view) {
    tk_place at = {{j->h.sample, j->h.group}, j->block.key_start, 0};
    return tk_source_at(ending_at(view, at.row + j->block.keys), at);
}

TK_FUNCTION tk_source query_source(const job *j, tk_view view, head h, int pitch) {
    tk_place at = place_of(h, pitch, j->block.query_start);
    return tk_source_at(
        ending_at(view, at.row + (ROWS_ARE_KEYS ? j->block.queries : j->block.stop)), at);
}
