/* Which scores count. The rest become -infinity. */
#include "attention/job.h"
#include "attention/mask_element.h"

/* A team's rows of a job. A step whose first column is from `inner` to `last_inner` has no edge. */
typedef struct {
    int first, inner, last_inner;
} team_rows;

TK_FUNCTION team_rows rows_of(const job *j, int team) {
    int first = j->block.first + team * TEAM_M;
    team_rows rows = {first, greatest_index(j, first, TEAM_M) + j->low,
                      TK_MIN(least_index(first) + j->high + 1, column_count(j)) - COLUMNS};
    /* Queries that don't exist may have any score, but keys that don't would spoil dQ. */
    if (ROWS_ARE_KEYS && first + TEAM_M > row_count(j)) rows.last_inner = -1;
    return rows;
}

/* The causal corner, the window, and the end of the sequence. `left` is the step's first column. */
TK_FUNCTION void hide_edges(float *s, const call *c, const job *j, team_rows rows, int left) {
    if (left >= rows.inner && left <= rows.last_inner) return;
    EACH_ROW (r) {
        head h = j->h;
        int row = rows.first + tk_sums_row(r), index = index_of(c, row, &h);
        int low = index + j->low, high = TK_MIN(index + j->high, column_count(j) - 1);
        u32 seen = ROWS_ARE_KEYS && row >= row_count(j) ? 0 : (u32)TK_MAX(high - low + 1, 0);
        int past_low = left + tk_sums_column(0) - low;
        TK_TILE_EACH (i, COLUMNS_HELD) {
            float score = s[AT(r, i)];
            s[AT(r, i)] = (u32)(past_low + tk_columns_apart(i)) < seen ? score : -TK_INFINITY;
        }
    }
}

TK_FUNCTION void apply_mask(float *s, const call *c, const job *j, head h, team_rows rows,
                            int left) {
    tk_matrix m = c->p->mask;
    i64 column_stride = ROWS_ARE_KEYS ? m.row_stride : m.column_stride;
    EACH_ROW (r) {
        head own = h;
        int index = index_of(c, TK_MIN(rows.first + tk_sums_row(r), row_count(j) - 1), &own);
        i64 start = m.offset + own.sample * m.outer_stride[0] +
                    (own.group * c->p->members + own.member) * m.outer_stride[1] +
                    (row_start(j) + index) * (ROWS_ARE_KEYS ? m.column_stride : m.row_stride) +
                    column_start(j) * column_stride;
        TK_TILE_EACH (i, COLUMNS_HELD) {
            int column = TK_MIN(left + tk_sums_column(i), column_count(j) - 1);
            float bias = mask_bias(c->mask, start + column * column_stride);
            s[AT(r, i)] = bias == -TK_INFINITY   ? bias
                          : MASK_TYPE == TK_BOOL ? s[AT(r, i)]
                                                 : s[AT(r, i)] + bias;
        }
    }
}

/* The scale usually waits for the exponent's multiply-add. With SCALES_FIRST it can't, as when a
 * bias is added. This is what is left of it after mask_scores. */
TK_FUNCTION float scale_left(const call *c) { return SCALES_FIRST ? 1 : c->p->scale; }

TK_FUNCTION void mask_scores(float *s, const call *c, const job *j, head h, team_rows rows,
                             int left) {
    if (SCALES_FIRST)
        EACH_SCORE (r, i) s[AT(r, i)] *= c->p->scale;
    if (MASK_TYPE) apply_mask(s, c, j, h, rows, left);
    hide_edges(s, c, j, rows, left);
}
