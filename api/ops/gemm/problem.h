/* A checked call of tern_gemm, in the form that its kernels take. */
#ifndef TERN_API_OPS_GEMM_PROBLEM_H
#define TERN_API_OPS_GEMM_PROBLEM_H

#include "api/ops/common/random_keys.h"

#include <tern/gemm.h>

/* The side output is product_out or dgate. */
enum {
    GEMM_A,
    GEMM_B,
    GEMM_OUT,
    GEMM_SIDE,
    GEMM_BIAS,
    GEMM_GATE,
    GEMM_SAVED,
    GEMM_RESIDUAL,
    GEMM_TENSORS
};

typedef struct {
    tern_gemm_args args;
    /* All of one rank, at least 4, and with the same leading axes, of which there are as few as
     * there can be. A is [..., M, K], B is [..., N, K], and the rest are [..., M, N]. One that the
     * call lacks has dtype 0. */
    tern_tensor tensors[GEMM_TENSORS];
    bool drops;
    tern_random_keys random;
} tern_gemm_problem;

/* If out is empty, the tensors are left unset. */
tern_status tern_check_gemm(const tern_plan *plan, const void *args, tern_gemm_problem *problem);

/* With its last two axes swapped. */
tern_tensor tern_transposed(tern_tensor t);

#endif
