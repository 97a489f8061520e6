/* The parameters of the kernels that reduce a row, which the host includes too. */
#ifndef TK_ROWWISE_PARAMS_H
#define TK_ROWWISE_PARAMS_H

#include "common/layout.h"

enum { ROW_TENSORS = 7 };

/* What a cluster's reductions of up to 3 values take, at the end of each group's pool. */
#define ROW_GATHER_BYTES(subgroups) (16 + 2 * 3 * 4 * (subgroups))

typedef struct {
    i32 width, chunks;
    u32 zeros[4]; /* see unpack_again */
    /* With a RANK of 0 there is one row, and it waits on each line of parameters that it reads. */
    i64 lone_starts[ROW_TENSORS];
    i64 rows, resident_clusters;
    tk_row_axes axes;
    tk_rows tensors[ROW_TENSORS]; /* in the order of the kernel's buffers */
} row_params;

/* A tensor with one element for each column. */
typedef struct {
    i64 offset, stride;
} row_vector;

typedef struct {
    row_vector weight, bias;
    float epsilon, per_column; /* 1 / width */
} norm_params;

typedef struct {
    row_vector weight, dweight, dbias;
    i64 share_stride; /* between the partial sums of dweight, and of dbias */
    float per_column;
    i32 accumulate;
} norm_backward_params;

typedef struct {
    float value, reciprocal;
} row_cap;

typedef struct {
    row_vector weights;
    i64 ignore_index, mean_factor; /* the second is an offset in scratch */
    row_cap cap;
    float even, kept, z_loss, unused; /* smoothing / classes, and 1 - smoothing */
} cross_entropy_params;

typedef struct {
    tk_row_axes axes;
    tk_rows labels;
    row_vector weights;
    i64 rows, shares, classes, ignore_index;
    i64 losses, shares_at, mean_factor, loss, valid_count; /* offsets; the first three in scratch */
} loss_totals_params;

#endif
