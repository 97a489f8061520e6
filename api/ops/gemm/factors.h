/* Brings a product's factors into a form that the datapath's tiles can load. */
#ifndef TERN_API_OPS_GEMM_FACTORS_H
#define TERN_API_OPS_GEMM_FACTORS_H

#include "api/ops/gemm/costs.h"
#include "api/ops/gemm/problem.h"

/* Replaces A and B, by views or by copies in scratch, and gives the problem's shape. A factor that
 * is loaded by columns becomes [..., K, size]. K isn't 0. */
tern_status tern_prepare_factors(tern_plan *plan, tern_gemm_problem *p, tern_gemm_shape *shape);

/* One of GEMM_UNSCALED and the rest. */
int tern_scaling_of(const tern_tensor *scale);

#endif
