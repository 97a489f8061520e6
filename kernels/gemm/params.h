/* The parameters of the kernels of products, which the host includes too. */
#ifndef TK_GEMM_PARAMS_H
#define TK_GEMM_PARAMS_H

#include "common/layout.h"
#include "tile/matrix.h"

/* Which way a cluster's blocks lie: one above the other they share B, and side by side A. */
enum { GEMM_ALONE, GEMM_CLUSTER_DOWN, GEMM_CLUSTER_ACROSS };

/* Which axis a grouped product cuts up. */
enum { GEMM_UNGROUPED, GEMM_GROUPS_ROWS, GEMM_GROUPS_DEPTH };

/* When a factor's scales apply: to the whole sums, or to those of each step. */
enum { GEMM_UNSCALED, GEMM_SCALED_ONCE, GEMM_SCALED_BY_STEPS };
enum { GEMM_SCALE_BLOCK = 128 };

/* A job is one split of one block, or of a cluster's two. */
typedef struct {
    tk_divisor matrix_jobs, band_jobs, splits, inner_count;
    tk_divisor across;
    tk_divisor band_height[2]; /* in jobs: of any band but the last, and of that */
    i64 arrivals_at, spans_at;
    i32 jobs; /* with groups of rows, those of each span */
    i32 last_band;
    i32 steps;            /* in each split */
    i32 paced_steps;      /* of each group, over all its jobs */
    i32 prefetched_steps; /* of each group's first job */
    i32 unused;
} gemm_params;

/* What gemm_spans.tk makes of group_ends: a span for each group of depth, or for each block of a
 * group's rows. An entry before them has their count as its `end`. */
typedef struct {
    i32 group, first, end, has_terms;
    i32 band_first,
        band_height; /* of spans: a band keeps to one group, whose B it then reads once */
    i32 unused[2];
} gemm_span;

typedef struct {
    i64 ends, ends_stride, spans_at;
    i32 groups, total;       /* the second counts rows or depth */
    i32 band_height, unused; /* the first is what would suit best */
} gemm_spans_params;

/* Element (i, k) of a factor has the scale in row i >> shift and column k / GEMM_SCALE_BLOCK. */
typedef struct {
    tk_matrix layout;
    i64 shift;
} gemm_scale;

typedef struct {
    tk_matrix bias, gate, saved, residual;
    i64 counter, inner_count;
    u64 key, first_row;
    float alpha, beta, keep_scale;
    u32 drop_threshold;
} gemm_epilogue_params;

typedef struct {
    i64 threads, row_runs, splits;
} gemm_finish_params;

enum { GEMV_MOST_COLUMNS = 64, PACKED_MOST_COLUMNS = 128 }; /* of a group */

typedef struct {
    tk_matrix a, b, gate_b;
    i64 norm_weight;
    float norm_epsilon;
    i32 stretch; /* the columns of each group */
} gemv_params;

/* A packed weight is a *record* for each RECORD_ROWS outputs and RECORD_DEPTH inputs, those of the
 * same outputs together. A record has its values, then a row of scales for each `grain` of its
 * depth, and then any zero points alike. A reordered weight ends in an i32 for each input. */
enum { RECORD_ROWS = 64, RECORD_DEPTH = 128 };
enum { PACKED_INT4 = 1, PACKED_INT8, PACKED_FP8 };
#define PACKED_BITS(kind) ((kind) == PACKED_INT4 ? 4 : 8)
#define RECORD_BYTES_OF(kind, grain, has_zeros)           \
    (RECORD_ROWS * RECORD_DEPTH / 8 * PACKED_BITS(kind) + \
     RECORD_ROWS * RECORD_DEPTH / (grain)*2 * (1 + (has_zeros)))

typedef struct {
    i64 offset, stride, order_at; /* in bytes: of the first weight, to the next, and in a weight */
    i64 teams;                    /* of the launch: one for each band of each record */
    i32 outputs, inputs;
} packed_params;

typedef struct {
    tk_row_axes axes;
    tk_rows rows[2]; /* from and to */
    i64 count;
} reorder_params;

enum { PLAIN_LAYOUT, COMPRESSED_TENSORS_LAYOUT, GPTQ_LAYOUT, GPTQ_V2_LAYOUT, AWQ_LAYOUT };

/* Each matrix has outputs as its rows, however the checkpoint has it. */
typedef struct {
    tk_matrix values, scale, zero_point;
    i64 keys;
    i32 group, scale_shift, zero_shift, unused;
} pack_params;

#endif
