/* The walk over a job's blocks of columns: those that the causal corner and the window leave. The
 * loads and the products each have their own iterator, since the loads run ahead. */
#include "attention/job.h"

TK_FUNCTION TK_GLOBAL u32 *stats_of(const call *c, const job *j, head h, int query) {
    return c->scratch + c->p->stats_at +
           stats_number(c, h, j->block, query, COLUMNS) * STAT_WORDS(COLUMNS, STAT_KINDS);
}

TK_FUNCTION int has_huge_lse(const call *c, const job *j) {
    int any = 0, stop = TK_MIN(j->block.first + ROWS, j->block.queries);
    for (int query = j->block.first; query < stop; query += TK_MIN(ROWS, COLUMNS))
        any |= stats_of(c, j, j->h, query)[STAT_KINDS * COLUMNS];
    return any;
}

/* With SPLITS, several jobs share the steps, as in split-K. */
TK_FUNCTION void plan_walk(job *j, const call *c, const attention_order *o) {
    int diagonal = c->p->is_top_left ? 0 : j->block.keys - j->block.queries, first = j->block.first;
    int low = diagonal - c->p->window_left, high = diagonal + c->p->window_right;
    j->low = ROWS_ARE_KEYS ? -high : low, j->high = ROWS_ARE_KEYS ? -low : high;
    int start = TK_MAX(least_index(first) + j->low, 0);
    int stop = TK_MIN(greatest_index(j, first, ROWS) + j->high + 1, column_count(j));
    j->first_column = (int)((u32)start / COLUMNS * COLUMNS);
    j->steps = start < stop && first < row_count(j)
                   ? (int)((u32)(stop - j->first_column + COLUMNS - 1) / COLUMNS)
                   : 0;
    if (FINDS_SUMS && !has_huge_lse(c, j)) j->steps = 0;
    if (!SPLITS) return;
    int share = (int)tk_divide(j->steps + o->splits.value - 1, o->splits);
    j->first_column += j->split * share * COLUMNS;
    j->steps = TK_MAX(TK_MIN(j->steps - j->split * share, share), 0);
}

/* A step's first column. Keys meet their last queries first: causal jobs that start together then
 * want the same queries at the same time, and find them in the cache. */
TK_FUNCTION int column_at(const job *j, int step) {
    return j->first_column + (ROWS_ARE_KEYS ? j->steps - 1 - step : step) * COLUMNS;
}

/* In backward, keys take each step once for every query head that the job sums over. */
typedef struct {
    int step, member;
} walk;

TK_FUNCTION void advance(walk *at, const attention_order *o) {
    if (++at->member == o->walked) at->member = 0, at->step++;
}

TK_FUNCTION head query_head(const job *j, const attention_order *o, walk at) {
    head h = j->h;
    if (ROWS_ARE_KEYS) h.member = h.member * o->walked + at.member;
    return h;
}
