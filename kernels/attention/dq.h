/* dQ in a job of keys. The teams put a step's dS together in the room. In the next step each
 * multiplies out a DQ_M x DQ_N piece of dS K, and adds it to the totals in scratch.
 *
 * Where products run beside the teams, they take turns. A team passes its turn when it has written
 * its dS and read the last, so whoever has the turn may read all of that, and write over the one
 * before. Elsewhere the ring's barrier does as much, and half of the teams take their piece at
 * each end of a step, so that the additions of some run beside the products of the others. */
#include "attention/scores.h"

#define ADDS_DQ (DQ_M > 0)
#define TAKES_TURNS (ADDS_DQ && TK_HAS_PRODUCER)

/* If the pieces are wider than the head, products read on into the values, for totals that are
 * never used. Without ADDS_DQ these only have to compile. */
#define PIECE_M (ADDS_DQ ? DQ_M : COLUMNS)
#define PIECE_N (ADDS_DQ ? DQ_N : TK_COLUMN_STEP)
#define PIECES_ACROSS (TK_TEAMS * PIECE_M / COLUMNS)
#define TOTALS_WIDTH (PIECES_ACROSS * PIECE_N)
typedef TK_SUMS(dq_sums, PIECE_M, PIECE_N);

typedef struct {
    TK_GLOBAL float *totals;
    int team, row, column;
    int steps;      /* so far */
    i64 last_block; /* of stats and totals */
} dq_piece;

TK_FUNCTION dq_piece start_dq(const call *c, int team) {
    int row = (u32)team / PIECES_ACROSS * PIECE_M, column = (u32)team % PIECES_ACROSS * PIECE_N;
    dq_piece piece = {(TK_GLOBAL float *)c->scratch + c->p->dq_accum_at +
                          tk_total_index(0, TOTALS_WIDTH, row, column),
                      team,
                      row,
                      column,
                      0,
                      0};
    return piece;
}

TK_FUNCTION tk_tile ds_tile(tk_ring *ring, int step) {
    return tk_tile_at(tk_ring_room(ring) + DS_AT + step % 2u * TK_TILE_BYTES(BLOCK, COLUMNS), BLOCK,
                      COLUMNS);
}

TK_FUNCTION void multiply_piece(tk_ring *ring, const dq_piece *piece, float *dq) {
    tk_product(dq, PIECE_M, PIECE_N, tk_factor_of(ds_tile(ring, piece->steps + 1), 1, piece->row),
               tk_factor_of(own_tile(ring, ring->pool, 0), 1, piece->column));
}

TK_FUNCTION void add_piece(tk_ring *ring, const dq_piece *piece, const float *dq) {
    tk_add_sums(ring, piece->totals + piece->last_block * (COLUMNS * TOTALS_WIDTH), TOTALS_WIDTH,
                dq, PIECE_M, PIECE_N);
}

TK_FUNCTION void take_piece_at_end(tk_ring *ring, const dq_piece *piece, int is_start) {
    if (!ADDS_DQ || TAKES_TURNS || !piece->steps || (piece->team < TK_TEAMS / 2) != is_start)
        return;
    dq_sums dq;
    multiply_piece(ring, piece, dq);
    add_piece(ring, piece, dq);
}

TK_FUNCTION void dq_before_scores(tk_ring *ring, const dq_piece *piece) {
    take_piece_at_end(ring, piece, 1);
}

/* The piece's product starts at the first step too, where a branch would cost more. If it goes
 * first, the compiler finishes dS under it, which dropout leaves no registers for. */
TK_FUNCTION void dq_before_results(tk_ring *ring, const dq_piece *piece, float *dq,
                                   const tk_operand *ds) {
    if (TAKES_TURNS) tk_wait_for_turn(ring);
    if (TAKES_TURNS && !DROPS) multiply_piece(ring, piece, dq);
    if (ADDS_DQ) tk_store_operand(ds_tile(ring, piece->steps), piece->team * TEAM_M, ds, TEAM_M);
    if (TAKES_TURNS && DROPS) multiply_piece(ring, piece, dq);
}

/* `block` has this step's queries. */
TK_FUNCTION void dq_after_results(tk_ring *ring, dq_piece *piece, float *dq, i64 block) {
    if (TAKES_TURNS) {
        TK_WAIT_FOR_PRODUCTS(2);
        tk_pin_sums(dq, PIECE_M, PIECE_N);
        tk_publish_writes();
        tk_pass_turn(ring);
        if (piece->steps) add_piece(ring, piece, dq);
    }
    take_piece_at_end(ring, piece, 0);
    piece->steps++, piece->last_block = block;
}

/* Takes the last piece, and releases the room. */
TK_FUNCTION void finish_dq(tk_ring *ring, const dq_piece *piece) {
    dq_sums dq;
    if (ADDS_DQ) {
        if (TAKES_TURNS)
            tk_wait_for_turn(ring);
        else
            tk_barrier();
        multiply_piece(ring, piece, dq);
        TK_WAIT_FOR_PRODUCTS(0);
        tk_pin_sums(dq, PIECE_M, PIECE_N);
        tk_pass_turn(ring);
    }
    tk_ring_release_room(ring);
    if (ADDS_DQ) add_piece(ring, piece, dq);
}
