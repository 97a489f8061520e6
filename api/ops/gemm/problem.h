/* A checked call of tern_gemm, in the form that its kernels take. */
#ifndef TERN_API_OPS_GEMM_PROBLEM_H
#define TERN_API_OPS_GEMM_PROBLEM_H

#include "api/ops/common/random_keys.h"

#include <tern/gemm.h>

enum { TERN_MOST_GEMM_SIZE = 1 << 30 };

/* The side output is product_out or dgate. */
enum {
    GEMM_A,
    GEMM_B,
    GEMM_A_SCALE,
    GEMM_B_SCALE,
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
     * there can be. A is [..., M, K], B is [..., N, K], their scales lie as they do, and the rest
     * are [..., M, N]. One that the call lacks has dtype 0. With groups of rows, B and its scale
     * have an axis of groups. A packed B has strides only along its leading axes, in bytes. */
    tern_tensor tensors[GEMM_TENSORS];
    bool drops;
    tern_random_keys random;
    int grouping;                           /* as in kernels/gemm/params.h */
    int scale_shifts[2];                    /* log2 of the rows of A and of B that share a scale */
    tern_packed_weight packed, packed_gate; /* each with a kind of 0 if there is none */
} tern_gemm_problem;

static inline const tern_tensor *tern_gemm_tensor(const tern_gemm_problem *p, int which) {
    return p->tensors[which].dtype ? &p->tensors[which] : NULL;
}

static inline bool tern_is_of_b(const tern_gemm_problem *p, const tern_tensor *t) {
    return t == &p->tensors[GEMM_B] || t == &p->tensors[GEMM_B_SCALE];
}

/* Whether the transpose of out can be made instead, from B and A; and makes the problem that. */
bool tern_may_transpose(const tern_gemm_problem *p);
void tern_transpose_product(tern_gemm_problem *p);

/* Of a checked problem whose out isn't empty. */
void tern_merge_leading_axes(tern_gemm_problem *problem);

/* With its last two axes swapped. */
tern_tensor tern_transposed(tern_tensor t);

#endif
