/* A model of the cycles that a product's schedule takes, from its datapath's rates. */
#ifndef TERN_API_OPS_GEMM_COSTS_H
#define TERN_API_OPS_GEMM_COSTS_H

#include "api/ops/common/tiles.h"
#include "kernels/gemm/params.h"

/* All that the choice depends on. It has no padding: choices are remembered by its bytes. */
typedef struct {
    int64_t m, n, k, matrices; /* none is 0 */
    int32_t dtype, a_by_columns, b_by_columns;
    int32_t epilogue;      /* its work for each element, where a plain 16-bit store is 1 */
    int32_t alignments[2]; /* of the rows of A and B, in bytes, up to 128 */
    tern_limits limits;
} tern_gemm_shape;

typedef struct {
    tern_tiling tiling;
    int team_m, team_n, teams_across, block_m, block_n, depth, clustering;
    int loaded_m; /* the rows of a block that are loaded from A */
    int64_t down, across, splits, steps, jobs, groups; /* the first two count a matrix's jobs */
    double cycles;
} tern_gemm_schedule;

double tern_gemm_cycles(const tern_gemm_shape *shape, const tern_gemm_schedule *schedule);

#endif
