/* The checks of tern_gemm. */
#ifndef TERN_API_OPS_GEMM_CHECKS_H
#define TERN_API_OPS_GEMM_CHECKS_H

#include "api/ops/gemm/problem.h"

/* The problem's leading axes are still those of out. */
tern_status tern_check_gemm(const tern_plan *plan, const void *args, tern_gemm_problem *problem);

#endif
