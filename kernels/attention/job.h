/* A *job* is what one group does at a time. It keeps a block of ROWS queries, and meets their keys
 * COLUMNS at a time. With ROWS_ARE_KEYS it keeps keys and meets their queries, so its scores are
 * transposed. Each team has TEAM_M of the rows. */
#include "attention/call.h"

typedef struct {
    int exists, round; /* for scheduler.h */
    head h;
    attention_block block;
    int part;      /* where its results go if it shares its block with other jobs, or else -1 */
    int low, high; /* a row meets the columns from `low` to `high` after its own index */
    int first_column, steps;
    int first_step; /* if it SLIDES: see block_at */
    i64 list_at;    /* if it FOLLOWS_LISTS: the word of the scratch that has its first step */
} job;

/* Where the job's sequence starts among the tokens, and how many rows and columns it has. */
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

/* The least and the greatest index in the sequence among `count` rows from `first` on. */
TK_FUNCTION int least_index(const call *c, int first) {
    head any = {0, 0, 0};
    return PACKS_GQA == PACKED_BY_HEADS ? 0 : index_of(c, first, &any);
}
TK_FUNCTION int greatest_index(const call *c, const job *j, int first, int count) {
    int last = TK_MIN(first + count, row_count(j)) - 1;
    return PACKS_GQA == PACKED_BY_HEADS ? j->block.queries - 1
                                        : least_index(c, PACKS_GQA ? TK_MAX(last, 0) : last);
}
