/* Backward's work on each score: from the scores and dP, to P and dS. The stats on a job's rows are
 * in registers, and those on a step's columns come with its slot, WORDS of them. */
#include "attention/scores.h"

#define WORDS (ROWS_ARE_KEYS ? STAT_WORDS(COLUMNS, STAT_KINDS) : DROPS * COLUMNS)
TK_ASSERT(COLUMNS % TEAM_M == 0); /* so a team's queries have one block of stats */

/* A team at its job. */
typedef struct {
    TK_GLOBAL const void *mask;
    int team;
    job j;
    share s;
    u32 stats[4][ROWS_HELD], is_careful;
} worker;

TK_FUNCTION void note_rows(const call *c, worker *w) {
    TK_GLOBAL const u32 *stats = stats_of(c, &w->j, TK_MIN(w->s.first, w->j.block.queries - 1));
    if (!ROWS_ARE_KEYS) w->is_careful = stats[STAT_KINDS * COLUMNS];
    EACH_ROW (r) {
        int row = w->s.first + tk_sums_row(r);
        TK_EACH (kind, ROWS_ARE_KEYS ? 0 : STAT_KINDS - FINDS_SUMS)
            w->stats[kind][r] = stats[kind * COLUMNS + (u32)row % COLUMNS];
        if (ROWS_ARE_KEYS && DROPS)
            w->stats[STAT_DROPOUT_KEY][r] = dropout_column_factor(c->key, row);
    }
}

/* For score i of row r. `columns` is from read_columns. */
#define QUERY_STAT(kind, columns, r, i) tk_float(ROWS_ARE_KEYS ? (columns)[i] : w->stats[kind][r])

/* Shared memory is slow to answer beside products, so lse is read before the wait for them. */
TK_FUNCTION void find_weights(const call *c, const worker *w, head h, int left,
                              TK_LOCAL const u8 *stats, float *scores) {
    int is_careful =
        SCALES_FIRST || (ROWS_ARE_KEYS ? ((TK_LOCAL const u32 *)stats)[WORDS - 1] : w->is_careful);
    const int divides = RENORMALISES && !FINDS_SUMS;
    u32 lse[COLUMNS_HELD], log_totals[COLUMNS_HELD];
    if (ROWS_ARE_KEYS) read_columns(stats, STAT_LSE, lse);
    TK_WAIT_FOR_PRODUCTS(FINDS_FIRST);
    tk_pin_sums(scores, TEAM_M, COLUMNS);
    apply_mask(scores, w->mask, c, &w->j, h, w->s, left);
    hide_edges(scores, c, &w->j, w->s, left);
    if (ROWS_ARE_KEYS && divides) read_columns(stats, STAT_LOG_SUM, log_totals);
    if (is_careful) {
        /* Here lse is in base e. Rounded as in the forward pass, a huge maximum gets exactly 0. */
        EACH_SCORE (r, i) {
            float top = QUERY_STAT(STAT_LSE, lse, r, i), score = scores[AT(r, i)] * score_scale(c);
            scores[AT(r, i)] =
                tk_fast_exp2((tk_min(score, top) - top) * LOG2_E -
                             (divides ? QUERY_STAT(STAT_LOG_SUM, log_totals, r, i) : 0));
        }
    } else {
        EACH_SCORE (r, i)
            scores[AT(r, i)] = tk_fast_exp2(
                tk_fma(scores[AT(r, i)], c->p->scale * LOG2_E, -QUERY_STAT(STAT_LSE, lse, r, i)));
    }
}

/* Turns dP into dS, and drops from P. Both lack dropout's factor until the end. */
TK_FUNCTION void find_slopes(const call *c, const worker *w, TK_LOCAL const u8 *stats,
                             float *weights, float *slopes) {
    u32 deltas[COLUMNS_HELD], draws[COLUMNS_HELD];
    TK_WAIT_FOR_PRODUCTS(0);
    if (FINDS_FIRST) tk_pin_sums(slopes, TEAM_M, COLUMNS);
    if (ROWS_ARE_KEYS) read_columns(stats, STAT_DELTA, deltas);
    if (DROPS) read_columns(stats, ROWS_ARE_KEYS ? STAT_DROPOUT_KEY : 0, draws);
    EACH_SCORE (r, i) {
        float weight = weights[AT(r, i)], delta = QUERY_STAT(STAT_DELTA, deltas, r, i);
        float kept = DROPS ? dropped(c, w->stats[STAT_DROPOUT_KEY][r], draws[i], weight) : weight;
        if (FINDS_SECOND) weights[AT(r, i)] = kept;
        if (FINDS_FIRST)
            slopes[AT(r, i)] = DROPS ? tk_fma(kept, slopes[AT(r, i)], -(weight * delta))
                                     : weight * (slopes[AT(r, i)] - delta);
    }
}

TK_FUNCTION void note_totals(tk_ring *ring, const call *c, const worker *w, float *totals) {
    tk_reduce_rows(TK_SUM, totals, TEAM_M, team_room(ring, w->team, 0));
    EACH_ROW (r) {
        int row = w->s.first + tk_sums_row(r);
        if (row < w->j.block.queries && totals[r] > 0 && !tk_sums_column(0))
            stats_of(c, &w->j, row)[STAT_LOG_SUM * COLUMNS + (u32)row % COLUMNS] =
                tk_bits(tk_log2(totals[r]));
    }
}
