/* The host's half of kernels/gemm/epilogue.h. */
#ifndef TERN_API_OPS_GEMM_EPILOGUE_H
#define TERN_API_OPS_GEMM_EPILOGUE_H

#include "api/ops/gemm/problem.h"

/* That all of its tensors allow. */
int tern_epilogue_run(const tern_gemm_problem *p);

/* For each element, where a plain 16-bit store is 1. */
int tern_epilogue_work(const tern_gemm_problem *p);

/* Its definitions and its EPILOGUE_PARAMETERS. */
void tern_pass_epilogue(tern_launch *launch, const tern_gemm_problem *p);

#endif
