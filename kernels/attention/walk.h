/* The walk over a job's blocks of columns: those that the causal corner and the window leave, and
 * with a mask those of them that its list names. The loads and the products each have their own
 * iterator, since the loads run ahead. */
#include "attention/job.h"

TK_FUNCTION void find_reach(job *j, const call *c) {
    int diagonal = c->p->is_top_left ? 0 : j->block.keys - j->block.queries, first = j->block.first;
    int low = diagonal - c->p->window_left, high = diagonal + c->p->window_right;
    j->low = ROWS_ARE_KEYS ? -high : low, j->high = ROWS_ARE_KEYS ? -low : high;
    int start = TK_MAX(least_index(c, first) + j->low, 0);
    int stop = TK_MIN(greatest_index(c, j, first, ROWS) + j->high + 1, column_count(j));
    j->first_column = (int)((u32)start / COLUMNS * COLUMNS);
    /* The same either way. Each saves its pipeline the one register that backward lacks. */
#if PERSISTS
    j->steps = start < stop && first < row_count(j)
                   ? (int)((u32)(stop - j->first_column + COLUMNS - 1) / COLUMNS)
                   : 0;
#else
    if (start >= stop || first >= row_count(j)) stop = j->first_column;
    j->steps = (int)((u32)(stop - j->first_column + COLUMNS - 1) / COLUMNS);
#endif
}

TK_FUNCTION i64 list_of(const attention_order *o, head h, int block) {
    int matrix = o->has_lists_by_heads
                     ? h.sample * o->heads + h.kv * (int)o->members.value + h.member
                     : h.sample;
    return o->lists_at + ((i64)matrix * o->blocks + block) * o->list_words;
}

TK_FUNCTION void plan_walk(job *j, const call *c, const attention_order *o, int block) {
    find_reach(j, c);
    j->list_at = FOLLOWS_LISTS ? list_of(o, j->h, block) + 1 : 0;
    if (FOLLOWS_LISTS) j->steps = c->scratch[j->list_at - 1];
    if (SLIDES && j->steps)
        j->first_step = (int)((u32)(column_count(j) - 1 - j->first_column) / COLUMNS % j->steps);
}

/* Leaves the job its share of the steps, as in split-K. */
TK_FUNCTION void split_walk(job *j, int split, int share) {
    j->first_column += split * share * COLUMNS, j->list_at += split * share;
    j->steps = TK_MAX(TK_MIN(j->steps - split * share, share), 0);
}

typedef struct {
    int left; /* its first column */
    int is_partial, has_unseen_keys;
} step_block;

/* Keys meet their last queries first: causal jobs that start together then want the same queries
 * at the same time, and find them in the cache. For the same in a window that SLIDES, they go round
 * from the block that is a whole number of walks before the sequence's last. */
TK_FUNCTION step_block block_at(const call *c, const job *j, int step) {
    if (SLIDES)
        step = j->first_step - step + (step > j->first_step ? j->steps : 0);
    else if (ROWS_ARE_KEYS)
        step = j->steps - 1 - step;
    step_block at = {j->first_column + step * COLUMNS, 0, 0};
    if (!FOLLOWS_LISTS) return at;
    int entry = c->scratch[j->list_at + step];
    at.left = entry & ~STEP_FLAGS, at.is_partial = entry & STEP_IS_PARTIAL;
    at.has_unseen_keys = entry & STEP_HAS_UNSEEN_KEYS;
    return at;
}

/* In backward, keys take each step once for every query head that the job sums over. If that isn't
 * all that share them, the host adds up the jobs' results. */
typedef struct {
    int step, member;
} walk;

TK_FUNCTION void advance(walk *at, const attention_order *o) {
    if (++at->member == o->heads_per_job) at->member = 0, at->step++;
}

TK_FUNCTION head query_head(const job *j, const attention_order *o, walk at) {
    head h = j->h;
    if (ROWS_ARE_KEYS) h.member = h.member * o->heads_per_job + at.member;
    return h;
}

TK_FUNCTION TK_GLOBAL u32 *stats_of(const call *c, const job *j, head h, int query) {
    return c->scratch + c->p->stats_at +
           stats_number(c, h, j->block, query, COLUMNS) * STAT_WORDS(COLUMNS, STAT_KINDS);
}
