/* A product's steps where B is a packed weight. Only a first factor can come from registers, so the
 * team makes the transpose of its block: B's rows times A's. A slot holds two tiles of A, each half
 * a record deep, and B's records. */
#include "gemm/epilogue.h"
#include "gemm/records.h"

#define SUMS_M TEAM_N
#define SUMS_N TEAM_M
#define B_PARAMETER(name) TK_GLOBAL void *name##_base, tk_matrix name##_layout
#define B_VIEW(name) tk_view_of(name##_base, name##_layout)
#define RECORDS (BLOCK_N / RECORD_ROWS)
#define RECORDS_AT (2 * TK_TILE_BYTES(BLOCK_M, HALF))
TK_ASSERT(DEPTH == RECORD_DEPTH && RECORDS_AT + RECORDS * RECORD_BYTES <= TK_SLOT_BYTES);

TK_FUNCTION tk_tile a_tile(TK_LOCAL u8 *slot, int depth) {
    return tk_tile_at(slot + depth / HALF * TK_TILE_BYTES(BLOCK_M, HALF), BLOCK_M, HALF);
}

/* Records must lie inside the weight, so a block or a split that ends early takes its last again.
 * Those rows are never stored, and at that depth A is 0. */
typedef struct {
    tk_source a;
    TK_GLOBAL const u8 *records;
    i64 pitch;
    int m, first_step, last_step, last_record;
} sources;

TK_FUNCTION sources sources_of(tk_view a, tk_view b, const cursor *c) {
    tk_place in_a = c->block, in_b = matrix_of_b(c);
    in_a.column = c->first, in_b.row = in_b.column = 0;
    int last_step = (b.layout.columns - 1) / DEPTH;
    i64 pitch = (last_step + 1) * (i64)RECORD_BYTES;
    sources s = {tk_source_at(a, in_a),
                 (TK_GLOBAL const u8 *)b.base + tk_index_of(b, 1, in_b) +
                     c->block.column / RECORD_ROWS * pitch,
                 pitch,
                 a.layout.rows,
                 c->first / DEPTH,
                 last_step,
                 (b.layout.rows - 1 - c->block.column) / RECORD_ROWS};
    return s;
}

TK_FUNCTION TK_GLOBAL const u8 *record_of(const sources *s, int i, int step) {
    return s->records + TK_MIN(i, s->last_record) * s->pitch +
           TK_MIN(s->first_step + step, s->last_step) * (i64)RECORD_BYTES;
}

TK_FUNCTION void load_step(tk_ring *ring, TK_LOCAL u8 *slot, const sources *s, int step) {
    TK_EACH (i, RECORDS)
        tk_load_words(ring, slot + RECORDS_AT + i * RECORD_BYTES,
                      (TK_GLOBAL const u32 *)record_of(s, i, step), RECORD_BYTES / 4);
    TK_EACH (i, 2)
        load_factor(ring, a_tile(slot, i * HALF), s->a, 0, s->m, step * DEPTH + i * HALF, 0);
}

TK_FUNCTION void prefetch_b(tk_view a, tk_view b, const cursor *c, int steps) {
    sources s = sources_of(a, b, c);
    for (int i = tk_thread(); i < steps * RECORDS; i += TK_THREADS)
        tk_prefetch_early(record_of(&s, i % RECORDS, i / RECORDS), RECORD_BYTES);
}

/* Nothing is held from before a block's products. */
typedef int block_state;
#define start_block(e, c, corner, a_scale, a_scaling, b_scale, b_scaling) 0
#define read_ahead(ring, e, corner, state, step, steps) ((void)0)

/* PIECE_N of B's rows are unpacked at a time, under the product of those before. */
TK_FUNCTION void multiply_step(tk_ring *ring, float *sums, TK_LOCAL u8 *slot, int team_row,
                               int team_column, block_state *state) {
    TK_LOCAL u8 *room = tk_ring_room(ring) + tk_team() * TK_TEAM_ROOM_BYTES(PIECE_N, HALF);
    TK_TILE_EACH (i, 2)
        TK_TILE_EACH (piece, TEAM_N / PIECE_N) {
            u32 pairs[PIECE_N / TK_BAND * PAIRS];
            TK_TILE_EACH (band, PIECE_N / TK_BAND) {
                u32 row = team_column + piece * PIECE_N + band * TK_BAND;
                packed_share share =
                    read_shared_share(slot + RECORDS_AT + row / RECORD_ROWS * RECORD_BYTES,
                                      row % RECORD_ROWS, i * HALF);
                unpack_share(&share, pairs + band * PAIRS);
            }
            TK_OPERAND(weights, PIECE_N, HALF);
            tk_operand_from_pairs(weights, pairs, PIECE_N, HALF, room);
            tk_multiply_operand(sums + TK_ROWS(piece * PIECE_N) * TK_COLUMNS(TEAM_M), PIECE_N,
                                TEAM_M, weights, tk_factor_of(a_tile(slot, i * HALF), 0, team_row));
            TK_WAIT_FOR_PRODUCTS(1);
        }
}

/* The inputs of some runs are read before any is stored, so that their loads overlap. */
TK_FUNCTION void finish_block(tk_ring *ring, const epilogue *e, tk_view side, tk_place corner,
                              const float *sums, block_state *state, int steps) {
    const int columns = TK_COLUMNS(TEAM_M), batch = TK_MIN(columns & -columns, 16);
    TK_TILE_EACH (r, TK_ROWS(TEAM_N) / RUN) {
        tk_place first = tk_moved(corner, 0, tk_adjacent_row(r * RUN));
        tk_run bias = read_bias(e, first.column);
        TK_TILE_EACH (b, columns / batch) {
            run_inputs in[16];
            TK_TILE_EACH (c, batch)
                in[c] = read_inputs(e, tk_moved(first, tk_sums_column(b * batch + c), 0));
            TK_TILE_EACH (c, batch) {
                tk_place at = tk_moved(first, tk_sums_column(b * batch + c), 0);
                float run[RUN];
                TK_EACH (i, RUN)
                    run[i] = sums[(r * RUN + i) * columns + b * batch + c] * (1 / SHRUNK);
                finish_and_store(e, side, at, run, bias, in[c]);
            }
        }
    }
}
