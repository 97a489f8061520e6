/* check_NAME(test, args) for each op: test_check with its call and its reference. */
#ifndef TERN_TESTS_SUPPORT_OPS_H
#define TERN_TESTS_SUPPORT_OPS_H

#include "tests/support/context.h"

#define CALLED_OP(name)                                                                   \
    static inline tern_status call_##name(tern_stream *stream, const void *args) {        \
        return tern_##name(stream, args);                                                 \
    }                                                                                     \
    static inline ref_expectation *expect_##name(tern_stream *stream, const void *args) { \
        return ref_expect_##name(stream, args);                                           \
    }
#define CHECKED_OP_WITH(name, args_type)                                      \
    CALLED_OP(name)                                                           \
    static inline void check_##name(test_context *t, const args_type *args) { \
        test_check(t, (test_op){call_##name, expect_##name}, args);           \
    }
#define CHECKED_OP(name) CHECKED_OP_WITH(name, tern_##name##_args)

CHECKED_OP(rope)
CHECKED_OP(rope_backward)
CHECKED_OP(activation)
CHECKED_OP(activation_backward)
CHECKED_OP(swiglu)
CHECKED_OP(swiglu_backward)
CHECKED_OP(add)
CHECKED_OP(add_backward)
CHECKED_OP(multiply)
CHECKED_OP(multiply_backward)
CHECKED_OP(scale)
CHECKED_OP(increment)
CHECKED_OP(fill)
CHECKED_OP(copy)
CHECKED_OP(concatenate)
CHECKED_OP(concatenate_backward)
CHECKED_OP(dropout)
CHECKED_OP(random_fill)
CHECKED_OP(sum)
CHECKED_OP(sum_backward)
CHECKED_OP(argmax)
CHECKED_OP(sample)
CHECKED_OP(sum_of_squares)
CHECKED_OP(quantize)
CHECKED_OP(softmax)
CHECKED_OP(softmax_backward)
CHECKED_OP(cross_entropy)
CHECKED_OP(linear_cross_entropy)
CHECKED_OP(embedding)
CHECKED_OP(embedding_backward)
CHECKED_OP(scatter)
CHECKED_OP(scatter_backward)
CHECKED_OP(route)
CHECKED_OP(route_backward)
CHECKED_OP(dispatch)
CHECKED_OP(combine)
CHECKED_OP(combine_backward)
CHECKED_OP(adamw)
CHECKED_OP(gemm)
CHECKED_OP(pack_weight)
CHECKED_OP_WITH(layer_norm, tern_norm_args)
CHECKED_OP_WITH(layer_norm_backward, tern_norm_backward_args)
CHECKED_OP_WITH(rms_norm, tern_norm_args)
CHECKED_OP_WITH(rms_norm_backward, tern_norm_backward_args)
CHECKED_OP(attention)
CHECKED_OP(attention_blocks)
CALLED_OP(attention_backward)

static inline void check_attention_backward(test_context *t,
                                            const tern_attention_backward_args *args) {
    if (!args->deterministic && !args->forward->batch_invariant)
        t->unordered[0] = args->dq, t->unordered[1] = args->dmask;
    test_check(t, (test_op){call_attention_backward, expect_attention_backward}, args);
    t->unordered[0] = t->unordered[1] = NULL;
}

/* Expects `t`, sound arguments `good`, and `a` of their type in scope. With `change` made to `a`,
 * the op must be refused for the argument `name`. */
#define CHECK_REFUSAL(op, change, name) \
    (a = good, (change), test_check_refusal(t, call_##op, &a, name))

#endif
