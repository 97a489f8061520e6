/* The end of a forward job: where a team's rows go, and their lse. */
#include "attention/forward_loads.h"
#include "attention/scores.h"
#include "attention/sinks.h"
#include "attention/softmax.h"

/* The team's rows of the output or of lse, and where they start. */
typedef struct {
    tk_view view;
    tk_place at;
} destination;

TK_FUNCTION destination in_tensor(const call *c, const job *j, int team, tk_view view, int pitch) {
    int start = j->block.query_start * rows_per_token(c);
    destination to = {ending_at(view, start + j->block.stop),
                      place_of(j->h, pitch, start + j->block.first + team * TEAM_M)};
    return to;
}

/* The same for a job that shares its block, in the scratch from word `at` on. */
TK_FUNCTION destination in_part(const loader *l, const job *j, int team, i64 at, int width) {
    tk_matrix part = {at + first_row_of_part(l->order, j->h, j->part) * width,
                      {0, 0},
                      width,
                      1,
                      j->block.stop - j->block.first,
                      width};
    destination to = {tk_view_of(l->c.scratch, part), {{0, 0}, team * TEAM_M, 0}};
    return to;
}

TK_FUNCTION int is_part(const job *j) { return SPLITS == SPLITS_ALL || (SPLITS && j->part >= 0); }

/* Finds what O's rows are multiplied by, and stores lse. A part stores its maximum and sum instead.
 */
TK_FUNCTION void finish_softmax(tk_ring *ring, const loader *l, const job *j, int team,
                                softmax *rows, tk_view lse, float *factors) {
    const call *c = &l->c;
    tk_reduce_rows(TK_SUM, rows->sum, TEAM_M, team_room(ring, team, 0));
    EACH_ROW (r) {
        float sum = j->block.is_bad ? TK_NAN : rows->sum[r], scale = scale_left(c);
        factors[r] = (DROPS ? c->p->keep_scale : 1) * inverse_of(TK_TILE_TYPE, sum);
        if (!lse.layout.rows && !SINKS_TYPE && !is_part(j)) continue;
        sum *= tk_fast_exp2(-top_exponent(rows->maximum[r], scale * LOG2_E));
        if (is_part(j)) {
            destination to = in_part(l, j, team, l->order->pairs_at, 2);
            float pair[] = {rows->maximum[r] * scale, sum};
            if (!tk_sums_column(0))
                tk_store_run(TK_F32, 2, to.view, tk_moved(to.at, tk_sums_row(r), 0), pair);
            continue;
        }
        head h = j->h;
        index_of(
            c, TK_MAX(TK_MIN(j->block.first + team * TEAM_M + tk_sums_row(r), row_count(j) - 1), 0),
            &h);
        float row_lse = tk_fma(rows->maximum[r], scale, tk_log2(sum) * LN_2);
        factors[r] *= add_sink(&row_lse, sink_of(c, j->block, h));
        destination to = in_tensor(c, j, team, lse, c->p->pitches[PITCH_LSE]);
        if (lse.layout.rows && !tk_sums_column(0))
            tk_store_run(TK_F32, 1, to.view, tk_moved(to.at, tk_sums_row(r), 0), &row_lse);
    }
}
