/* A *job* is what one group does at a time. It keeps a block of ROWS queries, and meets their keys
 * COLUMNS at a time. With ROWS_ARE_KEYS it keeps keys and meets their queries, so its scores are
 * transposed. Each team has TEAM_M of the rows. */
#include "attention/call.h"
#include "tile.h"

#define ROWS (TK_TEAMS * TEAM_M)

typedef struct {
    int exists, round; /* for scheduler.h */
    head h;
    attention_block block;
    int split;
    int low, high; /* a row meets the columns from `low` to `high` after its own index */
    int first_column, steps;
} job;

/* Where the job's sequence starts in the tensors, and how long it is. */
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

/* With PACKS_GQA, the rows are the few queries of every head that shares the keys. This gives a
 * row's index in its sequence, and moves `h` to its head. */
TK_FUNCTION int index_of(const call *c, int row, head *h) {
    if (!PACKS_GQA) return row;
    int index = tk_take(&row, c->p->queries);
    h->member += row;
    return index;
}

/* The least and the greatest index among `count` rows from `first` on. */
TK_FUNCTION int least_index(int first) { return PACKS_GQA ? 0 : first; }
TK_FUNCTION int greatest_index(const job *j, int first, int count) {
    return (PACKS_GQA ? j->block.queries : TK_MIN(first + count, row_count(j))) - 1;
}

/* A thread's share of its team's TEAM_M x COLUMNS scores is a row-major array. */
#define ROWS_HELD TK_ROWS(TEAM_M)
#define COLUMNS_HELD TK_COLUMNS(COLUMNS)
#define AT(r, i) ((r)*COLUMNS_HELD + (i))
#define EACH_ROW(r) TK_TILE_EACH (r, ROWS_HELD)
#define EACH_SCORE(r, i) \
    EACH_ROW (r)         \
        TK_TILE_EACH (i, COLUMNS_HELD)
