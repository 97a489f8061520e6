/* The parameters of gemm.tk and gemm_finish.tk, which the host includes too. */
#ifndef TK_GEMM_PARAMS_H
#define TK_GEMM_PARAMS_H

#include "common/layout.h"
#include "tile/matrix.h"

/* Which way a cluster's blocks lie: one above the other they share B, and side by side A. */
enum { GEMM_ALONE, GEMM_CLUSTER_DOWN, GEMM_CLUSTER_ACROSS };

/* A job is one split of one block, or of a cluster's two. */
typedef struct {
    tk_divisor matrix_jobs, band_jobs, splits, inner_count;
    tk_divisor band_height[2]; /* in jobs: of any band but the last, and of that */
    i64 arrivals_at;
    i32 jobs, last_band;
    i32 steps;       /* in each split */
    i32 paced_steps; /* of each group, over all its jobs */
} gemm_params;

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

#endif
