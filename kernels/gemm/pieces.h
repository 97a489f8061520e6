/* A team's epilogue. It goes by *pieces*, bands of up to 64 columns: small pieces keep two outputs'
 * values out of the way of the sums, and going down first keeps few biases widened at a time. */
#include "gemm/epilogue.h"

#define BANDS (TEAM_M / TK_BAND)
#define PIECES ((TEAM_N + 63) / 64 * BANDS)
#define PANELS (!!GATE_TYPE + !!SAVED_TYPE + !!RESIDUAL_TYPE + ADDS_OUT) /* for each piece */

/* Teams that leave the loads to another have registers to spare. They read the biases before the
 * products. Unless the other team's products hide the wait, they also read bulk inputs AHEAD pieces
 * early, and so the first few under their own. */
#define HOLDS_BIASES (TK_HAS_PRODUCER && !PART_N && !(TK_PING_PONG && SIDE_TYPE))
#define WORKING_REGISTERS 64
#define SPARE_REGISTERS                                                             \
    (TK_TEAM_REGISTERS - WORKING_REGISTERS - TK_ROWS(TEAM_M) * TK_COLUMNS(TEAM_N) - \
     TK_ROWS(PART_M) * TK_COLUMNS(PART_N) - (BIAS_TYPE ? TEAM_N / 16 * TK_SIZE(BIAS_TYPE) : 0))
#define AHEAD                                                                    \
    (INPUTS_ARE_BULK && !TK_PING_PONG                                            \
         ? TK_MIN(TK_MAX(SPARE_REGISTERS, 0) / (16 * TK_MAX(PANELS, 1)), PIECES) \
         : 0)

typedef struct {
    tk_panel gate, saved, residual, old;
} piece_inputs;

typedef struct {
    tk_run biases[TK_COLUMNS(TEAM_N) / RUN];
    piece_inputs pieces[TK_MAX(AHEAD, 1)];
} held_inputs;

TK_FUNCTION int piece_left(int piece) { return piece / BANDS * 64; }
TK_FUNCTION int piece_width(int piece) { return TK_MIN(TEAM_N - piece_left(piece), 64); }
TK_FUNCTION tk_place piece_corner(tk_place corner, int piece) {
    return tk_moved(corner, piece % BANDS * TK_BAND, piece_left(piece));
}

TK_FUNCTION void read_biases(const epilogue *e, tk_place corner, held_inputs *held, int left,
                             int width) {
    TK_TILE_EACH (i, TK_COLUMNS(width) / RUN)
        held->biases[TK_COLUMNS(left) / RUN + i] =
            read_bias(e, corner.column + left + tk_sums_column(i * RUN));
}

TK_FUNCTION void read_piece(tk_ring *ring, const epilogue *e, tk_place corner, held_inputs *held,
                            int piece) {
    piece_inputs *in = &held->pieces[piece % TK_MAX(AHEAD, 1)];
    tk_place at = piece_corner(corner, piece);
    if (GATE_TYPE) in->gate = tk_read_panel(ring, e->gate, at, piece_width(piece));
    if (SAVED_TYPE) in->saved = tk_read_panel(ring, e->saved, at, piece_width(piece));
    if (RESIDUAL_TYPE) in->residual = tk_read_panel(ring, e->residual, at, piece_width(piece));
    if (ADDS_OUT) in->old = tk_read_panel(ring, e->out, at, piece_width(piece));
}

TK_FUNCTION void sort_piece(tk_ring *ring, piece_inputs *in) {
    if (GATE_TYPE) in->gate = tk_sort_panel(ring, in->gate);
    if (SAVED_TYPE) in->saved = tk_sort_panel(ring, in->saved);
    if (RESIDUAL_TYPE) in->residual = tk_sort_panel(ring, in->residual);
    if (ADDS_OUT) in->old = tk_sort_panel(ring, in->old);
}

TK_FUNCTION run_inputs run_of(const piece_inputs *in, int r, int c) {
    run_inputs run = {tk_panel_run(&in->gate, r, c), tk_panel_run(&in->saved, r, c),
                      tk_panel_run(&in->residual, r, c), tk_panel_run(&in->old, r, c)};
    return run;
}

TK_FUNCTION void finish_piece(tk_ring *ring, const epilogue *e, tk_view side, tk_place corner,
                              const float *sums, held_inputs *held, int piece, int width) {
    TK_SUMS(outs, TK_BAND, 64);
    TK_SUMS(sides, TK_BAND, 64);
    tk_place at = piece_corner(corner, piece);
    int first = TK_COLUMNS(piece_left(piece));
    sums += piece % BANDS * TK_ROWS(TK_BAND) * TK_COLUMNS(TEAM_N) + first;
    piece_inputs *in = &held->pieces[piece % TK_MAX(AHEAD, 1)];
    if (INPUTS_ARE_BULK && !AHEAD) read_piece(ring, e, corner, held, piece);
    if (INPUTS_ARE_BULK) sort_piece(ring, in);
    TK_TILE_EACH (i, TK_COLUMNS(width) / RUN)
        TK_TILE_EACH (r, TK_ROWS(TK_BAND)) {
            int c = i * RUN, to = r * TK_COLUMNS(width) + c;
            tk_place run = tk_moved(at, tk_sums_row(r), tk_sums_column(c));
            finish_run(e, run, sums + r * TK_COLUMNS(TEAM_N) + c, held->biases[first / RUN + i],
                       INPUTS_ARE_BULK ? run_of(in, r, c) : read_inputs(e, run), outs + to,
                       sides + to);
        }
    if (PANELS > 1) tk_start_loads(); /* one piece's at a time, or the sums spill */
    if (SIDE_TYPE)
        tk_store_sums(ring, SIDE_TYPE, RUN, SIDE_IS_BULK, side, at, sides, TK_BAND, width);
    tk_store_sums(ring, OUT_TYPE, RUN, OUT_IS_BULK, e->out, at, outs, TK_BAND, width);
    if (AHEAD && piece + AHEAD < PIECES) read_piece(ring, e, corner, held, piece + AHEAD);
}

TK_FUNCTION void finish_columns(tk_ring *ring, const epilogue *e, tk_view side, tk_place corner,
                                const float *sums, held_inputs *held, int panel, int width) {
    if (!HOLDS_BIASES) read_biases(e, corner, held, 64 * panel, width);
    TK_TILE_EACH (band, BANDS)
        finish_piece(ring, e, side, corner, sums, held, panel * BANDS + band, width);
}

/* The rest stands apart, because a loop whose bounds vary isn't unrolled. */
TK_FUNCTION void finish_pieces(tk_ring *ring, const epilogue *e, tk_view side, tk_place corner,
                               const float *sums, held_inputs *held) {
    TK_TILE_EACH (panel, TEAM_N / 64) finish_columns(ring, e, side, corner, sums, held, panel, 64);
    if (TEAM_N % 64) finish_columns(ring, e, side, corner, sums, held, TEAM_N / 64, TEAM_N % 64);
}
