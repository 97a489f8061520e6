/* Products of a few rows, which need no tiles. */
#ifndef TERN_API_OPS_GEMM_GEMV_H
#define TERN_API_OPS_GEMM_GEMV_H

#include "api/ops/gemm/problem.h"

bool tern_suits_gemv(const tern_limits *limits, const tern_gemm_problem *p);

/* It takes the norm and the gate too. */
tern_status tern_add_gemv(tern_plan *plan, const tern_gemm_problem *p);

#endif
