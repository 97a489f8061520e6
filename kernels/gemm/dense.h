/* A product's steps where both factors are tiles. A slot holds DEPTH of A and of B. */
#include "gemm/pieces.h"
#include "gemm/scales.h"

#define SUMS_M TEAM_M
#define SUMS_N TEAM_N
#define B_PARAMETER RAGGED_PARAMETER
#define B_VIEW RAGGED_VIEW
#define BYTES(by_columns, size) \
    (by_columns ? TK_TILE_BYTES(DEPTH, size) : TK_TILE_BYTES(size, DEPTH))
TK_ASSERT(BYTES(A_BY_COLUMNS, LOADED_M) + BYTES(B_BY_COLUMNS, BLOCK_N) <= TK_SLOT_BYTES);

TK_FUNCTION tk_tile tile_of(TK_LOCAL u8 *at, int by_columns, int size) {
    return by_columns ? tk_tile_at(at, DEPTH, size) : tk_tile_at(at, size, DEPTH);
}
/* If LOADED_M is under BLOCK_M, products read on past the tile, for sums that are never stored. */
TK_FUNCTION tk_tile a_tile(TK_LOCAL u8 *slot) { return tile_of(slot, A_BY_COLUMNS, LOADED_M); }
TK_FUNCTION tk_tile b_tile(TK_LOCAL u8 *slot) {
    return tile_of(slot + BYTES(A_BY_COLUMNS, LOADED_M), B_BY_COLUMNS, BLOCK_N);
}

/* At a job's first step. */
typedef struct {
    tk_source a, b;
    int m, n;
} sources;

TK_FUNCTION tk_source source_of(tk_view view, const cursor *c, tk_place at, int by_columns,
                                int index) {
    at.row = by_columns ? c->first : index, at.column = by_columns ? index : c->first;
    return tk_source_at(GROUPS_DEPTH ? tk_first_rows(view, TK_MIN(c->end, view.layout.rows)) : view,
                        at);
}

TK_FUNCTION sources sources_of(tk_view a, tk_view b, const cursor *c) {
    sources s = {source_of(a, c, c->block, A_BY_COLUMNS, c->block.row),
                 source_of(b, c, matrix_of_b(c), B_BY_COLUMNS, c->block.column),
                 A_BY_COLUMNS ? a.layout.columns : a.layout.rows,
                 B_BY_COLUMNS ? b.layout.columns : b.layout.rows};
    return s;
}

TK_FUNCTION void load_step(tk_ring *ring, TK_LOCAL u8 *slot, const sources *s, int step) {
    load_factor(ring, a_tile(slot), s->a, A_BY_COLUMNS, s->m, step * DEPTH,
                CLUSTERING == GEMM_CLUSTER_ACROSS);
    load_factor(ring, b_tile(slot), s->b, B_BY_COLUMNS, s->n, step * DEPTH,
                CLUSTERING == GEMM_CLUSTER_DOWN);
}

/* B lies by rows. */
TK_FUNCTION void prefetch_b(tk_view a, tk_view b, const cursor *c, int steps) {
    const int size = TK_SIZE(TK_TILE_TYPE);
    int bytes = TK_MIN(steps * DEPTH, b.layout.columns - c->first) * size & -16;
    for (int i = tk_thread(); i < BLOCK_N; i += TK_THREADS) {
        tk_place at = {{c->block.outer[0], c->block.outer[1]}, c->block.column + i, c->first};
        if (at.row < b.layout.rows && bytes > 0)
            tk_prefetch_early((TK_GLOBAL const u8 *)b.base + tk_index_of(b, 2, at) * size, bytes);
    }
}

typedef struct {
    held_inputs held;
    team_scales scales;
} block_state;

TK_FUNCTION block_state start_block(const epilogue *e, const cursor *c, tk_place corner,
                                    SCALE_PARAMETERS) {
    block_state state;
    if (HOLDS_BIASES) read_biases(e, corner, &state.held, 0, TEAM_N);
    state.scales = scales_of(c, corner, a_scale, a_scaling, b_scale, b_scaling);
    return state;
}

/* With PART_N the matrix unit only makes one step's sums, a part at a time, and threads add those
 * up. So a step can have scales of its own, and no sum is long in the unit's few bits for fp8. */
TK_FUNCTION void multiply_step(tk_ring *ring, float *sums, TK_LOCAL u8 *slot, int team_row,
                               int team_column, block_state *state) {
#if PART_N
    team_scales *scales = &state->scales;
    start_step(scales);
    TK_EACH (down, TEAM_M / PART_M)
        TK_EACH (across, TEAM_N / PART_N) {
            TK_SUMS(part, PART_M, PART_N);
            tk_product(part, PART_M, PART_N,
                       tk_factor_of(a_tile(slot), A_BY_COLUMNS, team_row + down * PART_M),
                       tk_factor_of(b_tile(slot), B_BY_COLUMNS, team_column + across * PART_N));
            if (!down && !across) read_next_round(scales);
            column_scales of_columns = step_column_scales(scales, across * PART_N);
            TK_WAIT_FOR_PRODUCTS(0);
            tk_pin_sums(part, PART_M, PART_N);
            if ((down + 1) * (across + 1) * PART_M * PART_N == TEAM_M * TEAM_N)
                tk_ring_release(ring);
            add_part(sums, part, down * PART_M, across * PART_N, scales, &of_columns);
        }
#else
    tk_multiply(sums, TEAM_M, TEAM_N, tk_factor_of(a_tile(slot), A_BY_COLUMNS, team_row),
                tk_factor_of(b_tile(slot), B_BY_COLUMNS, team_column));
#endif
}

/* The epilogue's first inputs, under the products of one step. */
TK_FUNCTION void read_ahead(tk_ring *ring, const epilogue *e, tk_place corner, block_state *state,
                            int step, int steps) {
    TK_EACH (piece, AHEAD)
        if (step == TK_MIN(piece, steps - 1)) read_piece(ring, e, corner, &state->held, piece);
}

TK_FUNCTION void finish_block(tk_ring *ring, const epilogue *e, tk_view side, tk_place corner,
                              float *sums, block_state *state, int steps) {
    if (GROUPING && !steps) read_ahead(ring, e, corner, state, -1, 0);
    TK_EACH (i, TK_FP8_SUMS_FACTOR == 1 ? 0 : TK_ROWS(TEAM_M) * TK_COLUMNS(TEAM_N))
        sums[i] *= TK_FP8_SUMS_FACTOR;
    if (!GROUPING || steps) scale_sums(sums, &state->scales);
    finish_pieces(ring, e, side, corner, sums, &state->held);
}
