/* The parameters of the kernels for mixtures of experts, which the host includes too. A *pair* is a
 * token and one of its choices, and pairs are numbered by token first. */
#ifndef TK_INDEXING_EXPERTS_PARAMS_H
#define TK_INDEXING_EXPERTS_PARAMS_H

#include "common/layout.h"

typedef struct {
    i64 offset, row, column;
} experts_matrix;

typedef struct {
    experts_matrix indices, weights; /* in backward, the second is dweights */
    i64 choices;
} route_params;

typedef struct {
    experts_matrix indices, places, group_ends, x, rows;
    tk_divisor choices;
    i32 pairs, experts, width, piece_pairs;
    i64 ranks, counts, totals; /* offsets in scratch */
} dispatch_params;

typedef struct {
    experts_matrix lists;
    i64 totals; /* an offset in scratch, or -1 */
    i64 length;
} scan_params;

typedef struct {
    experts_matrix rows, places, weights;
    experts_matrix tokens, residual; /* the first is out, or in backward dout */
    experts_matrix drows, dweights;
    tk_divisor runs; /* in a row */
    i64 threads, width;
    i32 pairs, choices;
} combine_params;

#endif
