/* Chooses a product's tiles, clusters and splits. */
#ifndef TERN_API_OPS_GEMM_SCHEDULE_H
#define TERN_API_OPS_GEMM_SCHEDULE_H

#include "api/ops/gemm/costs.h"

/* Whether neither operand can stay in the cache. */
static inline bool tern_gemm_overflows_cache(const tern_gemm_shape *shape) {
    return !shape->groups && tern_min(shape->m, shape->n) * shape->k > 12 << 20;
}

tern_gemm_shape tern_transposed_shape(tern_gemm_shape shape);

/* The best by the cost model, or the candidate that the plan asks for. `shape` needs no limits. */
tern_status tern_choose_gemm_schedule(tern_plan *plan, tern_gemm_shape shape,
                                      tern_gemm_schedule *schedule);

#endif
