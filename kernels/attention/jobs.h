/* A group's jobs. A job's *rows* are a block of queries, or with ROWS_ARE_KEYS of keys. It takes
 * *steps* through those of the other kind that it meets, COLUMNS at a time. */
#include "attention/call.h"
#include "tile.h"

#define BLOCK (TK_TEAMS * TEAM_M)

/* A ring without a loader has no way to wait for the room, which holds a job's own tiles. */
TK_ASSERT(TK_HAS_PRODUCER || !PERSISTS);

typedef struct {
    int exists, round, split;
    head h;
    attention_block block;
    int low, high; /* a row meets the columns from `low` to `high` after its own index */
    int first_column, steps;
} job;

TK_FUNCTION int row_start(const job *j) {
    return ROWS_ARE_KEYS ? j->block.key_start : j->block.query_start;
}
TK_FUNCTION int column_start(const job *j) {
    return ROWS_ARE_KEYS ? j->block.query_start : j->block.key_start;
}
TK_FUNCTION int row_count(const job *j) { return ROWS_ARE_KEYS ? j->block.keys : j->block.stop; }
TK_FUNCTION int column_count(const job *j) {
    return ROWS_ARE_KEYS ? j->block.queries : j->block.keys;
}

/* The least and the greatest index of some rows in their sequence. If a matrix PACKS_GQA a whole
 * group of heads, it repeats the few queries for each. */
TK_FUNCTION int least_index(int first) { return PACKS_GQA ? 0 : first; }
TK_FUNCTION int greatest_index(const job *j, int first, int count) {
    return (PACKS_GQA ? j->block.queries : TK_MIN(first + count, row_count(j))) - 1;
}

TK_FUNCTION TK_GLOBAL u32 *stats_of(const call *c, const job *j, int query) {
    return c->scratch + c->p->stats_at +
           stats_number(c, j->h, j->block, query, COLUMNS) * STAT_WORDS(COLUMNS, STAT_KINDS);
}

TK_FUNCTION int has_huge_lse(const call *c, const job *j) {
    int any = 0, stop = TK_MIN(j->block.first + BLOCK, j->block.queries);
    for (int query = j->block.first; query < stop; query += TK_MIN(BLOCK, COLUMNS))
        any |= stats_of(c, j, query)[STAT_KINDS * COLUMNS];
    return any;
}

TK_FUNCTION void find_steps(job *j, const call *c, const attention_order *o) {
    int diagonal = c->p->is_top_left ? 0 : j->block.keys - j->block.queries, first = j->block.first;
    int low = diagonal - c->p->window_left, high = diagonal + c->p->window_right;
    j->low = ROWS_ARE_KEYS ? -high : low, j->high = ROWS_ARE_KEYS ? -low : high;
    int start = TK_MAX(least_index(first) + j->low, 0);
    int stop = TK_MIN(greatest_index(j, first, BLOCK) + j->high + 1, column_count(j));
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

/* Each round deals one job to each group, in turn forwards and backwards, which evens out jobs that
 * grow ever shorter. Numbers that only pad a section are passed over. */
TK_FUNCTION void find_job(job *j, const call *c, const attention_order *o) {
    int matrix, rank;
    for (;; j->round++) {
        int number = j->round % 2 ? (j->round + 1) * tk_groups() - 1 - tk_group()
                                  : j->round * tk_groups() + tk_group();
        int section = (int)tk_divide((u32)number, o->section_jobs);
        section = TK_MIN(section, o->last_section);
        rank = number - section * (int)o->section_jobs.value;
        matrix = section * (int)o->section_matrices[0].value +
                 tk_take(&rank, section == o->last_section ? o->section_matrices[1]
                                                           : o->section_matrices[0]);
        j->exists = !PERSISTS || number < o->jobs;
        if (!PERSISTS || !j->exists || rank < o->blocks) break;
    }
    j->split = SPLITS ? tk_take(&matrix, o->splits) : 0;
    j->h = head_of(c, matrix, o->members);
    j->block = block_of(c, j->h.sample, o->is_reversed ? o->blocks - 1 - rank : rank, BLOCK,
                        ROWS_ARE_KEYS);
    find_steps(j, c, o);
}

TK_FUNCTION job first_job(const call *c, const attention_order *o) {
    job j;
    j.round = 0;
    find_job(&j, c, o);
    return j;
}

TK_FUNCTION void next_job(job *j, const call *c, const attention_order *o) {
    j->exists = 0, j->round++;
    if (PERSISTS) find_job(j, c, o);
}

/* A view that ends where a sequence does, so that what follows is neither read nor written. */
TK_FUNCTION tk_view ending_at(tk_view view, int row) {
    return VARLEN || COUNTS_TYPE ? tk_first_rows(view, row) : view;
}
