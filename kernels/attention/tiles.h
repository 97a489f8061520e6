/* The tiles of Q, K, V and dO.
 *
 * The tiles of a job's rows stay in the room, and those of a step's columns come in a slot. Where
 * whole heads don't fit, both come through the ring, PART channels at a time, and a product takes
 * several slots. */
#include "attention/job.h"
#include "tile.h"

TK_ASSERT(ROWS << IN_PAIRS == TK_TEAMS * TEAM_M);

/* A thread's share of its team's TEAM_M x COLUMNS scores is a row-major array. */
#define ROWS_HELD TK_ROWS(TEAM_M)
#define COLUMNS_HELD TK_COLUMNS(COLUMNS)
#define AT(r, i) ((r)*COLUMNS_HELD + (i))
#define EACH_ROW(r) TK_TILE_EACH (r, ROWS_HELD)
#define EACH_SCORE(r, i) \
    EACH_ROW (r)         \
        TK_TILE_EACH (i, COLUMNS_HELD)

enum { Q, K, V, DO };

/* Q then has no tile. */
#if !IS_BACKWARD && Q_IN_REGISTERS && TK_LOADS_OPERANDS
#define LOADS_Q_AS_OPERAND 1
#else
#define LOADS_Q_AS_OPERAND 0
#endif

TK_FUNCTION int is_of_keys(int x) { return x == K || x == V; }
TK_FUNCTION int is_of_values(int x) { return x == V || x == DO; }
TK_FUNCTION int is_of_rows(int x) { return is_of_keys(x) == ROWS_ARE_KEYS; }

#define PART_OF(size) (PART ? PART : (size))
#define PARTS_OF(size) ((size) / PART_OF(size))
TK_FUNCTION int width_of(int x) { return PART_OF(is_of_values(x) ? V_HEAD : HEAD); }
TK_FUNCTION int parts_of(int x) { return PARTS_OF(is_of_values(x) ? V_HEAD : HEAD); }

/* An accumulator is an array of parts. In parts it may be narrower than a head. */
#define RESULT_PARTS(size) (PART ? TK_MIN(size, WIDEST_RESULT) / PART_OF(size) : 1)
TK_FUNCTION int result_parts(int x) { return RESULT_PARTS(is_of_values(x) ? V_HEAD : HEAD); }
typedef TK_SUMS(value_part, TEAM_M, PART_OF(V_HEAD));

/* A product of parts releases no slots, which only a ring without a producer allows. */
TK_ASSERT(!PART || !TK_HAS_PRODUCER);

/* In forward, K and V have a slot each. In backward, a slot has both tiles of the columns. */
TK_FUNCTION tk_tile tile_of(tk_ring *ring, TK_LOCAL u8 *slot, int x) {
    if (!is_of_rows(x))
        return tk_tile_at(
            slot + (IS_BACKWARD && !PART ? is_of_values(x) * TK_TILE_BYTES(COLUMNS, HEAD) : 0),
            COLUMNS, width_of(x));
    /* Jobs of keys have no registers to hold their tiles' addresses, and work them out each time.
     */
    TK_LOCAL u8 *room =
        ROWS_ARE_KEYS ? tk_found_anew(ring, tk_ring_room(ring)) : tk_ring_room(ring);
    return tk_tile_at(PART ? slot + TK_TILE_BYTES(COLUMNS, PART)
                           : room + is_of_values(x) * TK_TILE_BYTES(ROWS, HEAD),
                      ROWS, width_of(x));
}

/* A partial step's tile of the mask, as 16-bit elements whatever its dtype. It has a slot of its
 * own in forward, and follows the other two in backward. */
TK_FUNCTION tk_tile mask_tile(TK_LOCAL u8 *slot) {
    return tk_tile_at(
        slot + IS_BACKWARD * (TK_TILE_BYTES(COLUMNS, HEAD) + TK_TILE_BYTES(COLUMNS, V_HEAD)),
        ROWS_ARE_KEYS ? COLUMNS : ROWS, (ROWS_ARE_KEYS ? ROWS : COLUMNS) * TK_SIZE(MASK_TYPE) / 2);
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

/* For a matrix unit whose operands go through memory. Backward needs two. */
TK_FUNCTION TK_LOCAL u8 *team_room(tk_ring *ring, int team, int which) {
    return tk_ring_room(ring) + TEAM_ROOMS_AT +
           (which * TK_TEAMS + team) * TK_TEAM_ROOM_BYTES(TEAM_M, COLUMNS);
}

/* A view that ends where a sequence does, so that what follows is neither read nor written. */
TK_FUNCTION tk_view ending_at(tk_view view, int row) {
    return VARLEN || COUNTS_TYPE || PAGE ? tk_first_rows(view, row) : view;
}
