/* Chooses a product's tiles, clusters and splits. */
#ifndef TERN_API_OPS_GEMM_SCHEDULE_H
#define TERN_API_OPS_GEMM_SCHEDULE_H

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

/* Whether neither operand can stay in the cache. */
static inline bool tern_gemm_overflows_cache(const tern_gemm_shape *shape) {
    return tern_min(shape->m, shape->n) * shape->k > 12 << 20;
}

/* The best by the cost model, or the candidate that the plan asks for. `shape` needs no limits. */
tern_status tern_choose_gemm_schedule(tern_plan *plan, tern_gemm_shape shape,
                                      tern_gemm_schedule *schedule);

#endif
