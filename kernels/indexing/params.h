/* The parameters of the kernels that add rows together by index, which the host includes too.
 *
 * Atomics would add in any order, so the rows are sorted by index first. A key is
 * index << 32 | row: keys all differ, and equal indices keep their rows' order. */
#include "common/layout.h"

enum {
    SORT_RUN = 256,  /* keys that one group sorts */
    MERGE_WAYS = 64, /* runs that one pass merges */
    MERGE_LANES = 8, /* threads that share the search for one key's place */
    SPACING = 16,    /* runs from one of a thread's to its next */
    PIECE_ROWS = 32  /* rows of one index that are summed apart, so that threads share them */
};

typedef struct {
    tk_row_axes axes;
    tk_rows indices;
    i64 count, limit, keys, fault;
} sort_runs_params;

typedef struct {
    i64 count, run, from, to;
} merge_runs_params;

typedef struct {
    tk_row_axes from_axes, to_axes;
    tk_rows from, to;
    tk_divisor lanes; /* threads in a row */
    i64 threads, width, count, limit;
    i64 keys, starts, pieces; /* offsets in scratch */
    i64 accumulate;
} sum_by_index_params;
