/* Backward's work on each score: from the scores and dP, to P and dS. The notes on a job's rows are
 * in registers, and those on a step's columns come with its slot, WORDS of them. */
#include "attention/scores.h"

#define WORDS (ROWS_ARE_KEYS ? NOTE_WORDS(COLUMNS, DROPS) : DROPS * COLUMNS)
TK_ASSERT(COLUMNS % TEAM_M == 0); /* so a team's queries have one block of notes */

/* A team at its job. */
typedef struct {
    TK_GLOBAL const void *mask;
    int team;
    job j;
    share s;
    u32 notes[3][ROWS_HELD], is_careful;
} worker;

TK_FUNCTION void note_rows(const call *c, worker *w) {
    TK_GLOBAL const u32 *notes = c->scratch + c->p.notes_at;
    if (!ROWS_ARE_KEYS) {
        int query = TK_MIN(w->s.first, w->j.span.queries - 1);
        notes += notes_number(c, w->j.h, w->j.span, query, COLUMNS) * NOTE_WORDS(COLUMNS, DROPS);
        w->is_careful = notes[(2 + DROPS) * COLUMNS];
    }
    EACH_ROW (r) {
        int row = w->s.first + tk_sums_row(r);
        TK_EACH (kind, ROWS_ARE_KEYS ? 0 : 2 + DROPS)
            w->notes[kind][r] = notes[kind * COLUMNS + (u32)row % COLUMNS];
        if (ROWS_ARE_KEYS && DROPS) w->notes[NOTE_DRAW][r] = dropout_column_factor(c->p.key, row);
    }
}

/* Score k of row r, in a run of columns. */
#define EACH_IN_RUN(r, k) \
    EACH_ROW (r)          \
        TK_EACH (k, NOTE_RUN)
#define IN_RUN(r, k) AT(r, run *NOTE_RUN + (k))
#define QUERY_NOTES(kind) (ROWS_ARE_KEYS ? read_notes(notes, kind, run) : tk_zero_run())
#define QUERY_NOTE(kind, some, r, k) tk_float(ROWS_ARE_KEYS ? (some).word[k] : w->notes[kind][r])

/* Shared memory is slow to answer beside products, so lse is read before the wait for the scores.
 */
TK_FUNCTION void find_weights(const call *c, const worker *w, head h, int left,
                              TK_LOCAL const u8 *notes, float *scores) {
    int is_careful =
        SCALES_FIRST || (ROWS_ARE_KEYS ? ((TK_LOCAL const u32 *)notes)[WORDS - 1] : w->is_careful);
    tk_run lse[COLUMNS_HELD / NOTE_RUN];
    EACH_NOTE_RUN (run) lse[run] = QUERY_NOTES(NOTE_LSE);
    TK_WAIT_FOR_PRODUCTS(FINDS_FIRST);
    tk_pin_sums(scores, TEAM_M, COLUMNS);
    apply_mask(scores, w->mask, c, &w->j, h, w->s, left);
    hide_edges(scores, c, &w->j, w->s, left);
    if (is_careful) {
        /* Here lse is in base e. Rounded as in the forward pass, a huge peak gets exactly 0. */
        EACH_NOTE_RUN (run)
            EACH_IN_RUN (r, k) {
                float top = QUERY_NOTE(NOTE_LSE, lse[run], r, k),
                      score = scores[IN_RUN(r, k)] * score_scale(c);
                scores[IN_RUN(r, k)] = tk_fast_exp2((tk_min(score, top) - top) * LOG2_E);
            }
    } else {
        EACH_NOTE_RUN (run)
            EACH_IN_RUN (r, k)
                scores[IN_RUN(r, k)] =
                    tk_fast_exp2(tk_fma(scores[IN_RUN(r, k)], c->p.scale * LOG2_E,
                                        -QUERY_NOTE(NOTE_LSE, lse[run], r, k)));
    }
}

/* Turns dP into dS, and drops from P. Both lack dropout's factor until the end. */
TK_FUNCTION void find_slopes(const call *c, const worker *w, TK_LOCAL const u8 *notes,
                             float *weights, float *slopes) {
    TK_WAIT_FOR_PRODUCTS(0);
    if (FINDS_FIRST) tk_pin_sums(slopes, TEAM_M, COLUMNS);
    EACH_NOTE_RUN (run) {
        tk_run deltas = QUERY_NOTES(NOTE_DELTA);
        tk_run draws =
            DROPS ? read_notes(notes, ROWS_ARE_KEYS ? NOTE_DRAW : 0, run) : tk_zero_run();
        EACH_IN_RUN (r, k) {
            float weight = weights[IN_RUN(r, k)], delta = QUERY_NOTE(NOTE_DELTA, deltas, r, k);
            float kept =
                DROPS && w->notes[NOTE_DRAW][r] * draws.word[k] <= c->p.drop_threshold ? 0 : weight;
            float *slope = slopes + IN_RUN(r, k);
            weights[IN_RUN(r, k)] = kept;
            if (FINDS_FIRST)
                *slope =
                    DROPS ? tk_fma(kept, *slope, -(weight * delta)) : weight * (*slope - delta);
        }
    }
}
