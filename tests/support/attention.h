/* Attention calls on fresh tensors. */
#ifndef TERN_TESTS_SUPPORT_ATTENTION_H
#define TERN_TESTS_SUPPORT_ATTENTION_H

#include "tests/support/exact.h"
#include "tests/support/ops.h"

/* B, H, G, Sq, Sk, D and Dv. */
typedef struct {
    int64_t batch, heads, groups, queries, keys, width, value_width;
} attention_sizes;

/* How q, k and v lie, and their gradients. The last two need Sq = Sk and D = Dv. */
typedef enum {
    HEAD_MAJOR,    /* [B, H, S, D] each */
    TOKEN_MAJOR,   /* [B, S, H, D] each */
    GROUPED_AXES,  /* q and out are [B, G, H / G, S, D] */
    FUSED,         /* [B, S, H + 2 G, D] */
    FUSED_BY_GROUP /* [B, S, G, H / G + 2, D], so q has rank 5 */
} qkv_arrangement;

/* A call with lse. q, k and v are uniform from -2 to 2. */
tern_attention_args arranged_attention(test_context *t, tern_dtype dtype, attention_sizes n,
                                       qkv_arrangement arrangement);
tern_attention_args attention_of(test_context *t, tern_dtype dtype, attention_sizes n);

/* Its backward, with such a dout. The forward call's outputs are left as they are. */
tern_attention_backward_args arranged_attention_backward(test_context *t,
                                                         const tern_attention_args *forward,
                                                         qkv_arrangement arrangement);
tern_attention_backward_args attention_backward_of(test_context *t,
                                                   const tern_attention_args *forward);

/* Checks the call, and then its backward on what it wrote. */
tern_attention_backward_args check_attention_both_ways(test_context *t,
                                                       const tern_attention_args *forward);

#endif
