/* Seeded random cases for each op. The suite checks them, and the compile gate plans them. */
#ifndef TERN_TESTS_CASES_CASES_H
#define TERN_TESTS_CASES_CASES_H

#include "tests/support/ops.h"

typedef struct {
    const char *name;
    void (*run)(test_context *t, uint64_t seed);
} case_family;

/* Ends in a NULL name. */
extern const case_family case_families[];

/* clang-format off */
#define CASE_FAMILIES(X) \
    X(rope) X(rope_backward) X(activation) X(arithmetic) X(arithmetic_backward) X(copy) X(dropout) \
    X(sum) X(sample) X(norm) X(norm_backward) X(softmax) X(cross_entropy) X(linear_cross_entropy) \
    X(quantize) X(embedding) X(experts) X(adamw) \
    X(gemm) X(gemm_fp8) X(gemm_packed) X(gemm_grouped) X(gemv) X(packed_gemv) X(packing) \
    X(attention) X(attention_backward) X(attention_options) X(attention_options_backward) \
    X(attention_fp8) X(attention_decode) X(attention_blocks)
/* clang-format on */

#define DECLARE_FAMILY(name) void random_##name(test_context *t, uint64_t seed);
CASE_FAMILIES(DECLARE_FAMILY)

#endif
