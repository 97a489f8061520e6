/* The families that suites draw on. */
#ifndef BENCH_FAMILIES_H
#define BENCH_FAMILIES_H

#include "bench/workloads/workload.h"

#include <tern/gemm.h>

extern const family gelu_family, swiglu_family, gelu_sum_family;
extern const family layer_norm_family, rms_norm_family;
extern const family softmax_family, cross_entropy_family, linear_loss_family;
extern const family dropout_family, transpose_family, concatenate_family;
extern const family embedding_family, adamw_family;
extern const family attention_family;
extern const family gpt_mlp_family, gpt_attention_family, gpt_block_family, gpt_family;
extern const family gpt_training_family;
extern const family llama_mlp_family, llama_attention_family, llama_family;

/* Expects windows of a product of two matrices, with all that is fused with it. */
void expect_product(fixture *fx, const tern_gemm_args *whole);

/* Makes any product, from a name such as gemm_512x768x3072_nt. It leaves the name to its caller. */
bool product_named(const char *name, workload *made, const suite **home);

/* clang-format off */
#define SMALL_SIDE(size) ((size) < 256 ? (size) : 256)
#define PRODUCT_SIZES(m, n, k) \
    {"m", m, SMALL_SIDE(m)}, {"n", n, SMALL_SIDE(n)}, {"k", k, SMALL_SIDE(k)}
/* clang-format on */

#endif
