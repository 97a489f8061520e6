/* Brings a product's factors into a form that the datapath's tiles can load. */
#ifndef TERN_API_OPS_GEMM_FACTORS_H
#define TERN_API_OPS_GEMM_FACTORS_H

#include "api/ops/gemm/costs.h"
#include "api/ops/gemm/problem.h"

typedef struct {
    tern_dtype fp8[2]; /* if the factors are now pairs of these */
    bool is_turned[2]; /* its rows become a tile's columns */
} tern_factor_forms;

/* Replaces A and B, by views or by copies in scratch, and gives the problem's shape. A factor that
 * is loaded by columns becomes [..., K, size]. K isn't 0. */
tern_status tern_prepare_factors(tern_plan *plan, tern_gemm_problem *p, tern_gemm_shape *shape,
                                 tern_factor_forms *forms);

/* One of GEMM_UNSCALED and the rest. */
int tern_scaling_of(const tern_tensor *scale);

#endif
