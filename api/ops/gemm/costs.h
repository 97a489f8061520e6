/* A model of the cycles that a product's schedule takes, from its datapath's rates. */
#ifndef TERN_API_OPS_GEMM_COSTS_H
#define TERN_API_OPS_GEMM_COSTS_H

#include "api/ops/common/tiles.h"
#include "kernels/gemm/params.h"

/* All that the choice depends on. It has no padding: choices are remembered by its bytes. */
typedef struct {
    int64_t m, n, k, matrices; /* none is 0 */
    int64_t groups;            /* that share M, or 0 */
    int32_t dtype, a_by_columns, b_by_columns;
    int32_t epilogue;      /* its work for each element, where a plain 16-bit store is 1 */
    int32_t alignments[2]; /* of the rows of A and B, in bytes, up to 128 */
    int32_t record_bytes;  /* if B is packed */
    int32_t cuts_depth;    /* the matrices are groups, and K is their mean */
    int32_t is_stepwise;   /* threads add up each step's sums */
    int32_t b_step_scales; /* the columns that share a scale of B's that changes along K, or 0 */
    int32_t holds_pairs;   /* of fp8, which K counts */
    int32_t transposed_epilogue; /* if the transpose of out may be made instead, or 0 */
    tern_limits limits;
} tern_gemm_shape;

typedef struct {
    tern_tiling tiling;
    int team_m, team_n, teams_across, block_m, block_n, depth, clustering;
    int part_m, part_n; /* of a team's sums, that a stepwise product makes at once */
    int piece_n;        /* the rows of a packed B that a team unpacks at once */
    bool is_transposed; /* it is for tern_transposed_shape */
    int loaded_m;       /* the rows of a block that are loaded from A */
    int64_t down, across, splits, steps, jobs, groups; /* the first two count a matrix's jobs */
    double cycles;
} tern_gemm_schedule;

double tern_gemm_cycles(const tern_gemm_shape *shape, const tern_gemm_schedule *schedule);

#endif
