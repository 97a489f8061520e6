/* tern_gemm, as a part of another op's plan. */
#ifndef TERN_API_OPS_GEMM_GEMM_H
#define TERN_API_OPS_GEMM_GEMM_H

#include "api/runtime/plan.h"

#include <tern/gemm.h>

tern_status tern_add_gemm(tern_plan *plan, const tern_gemm_args *args);

#endif
