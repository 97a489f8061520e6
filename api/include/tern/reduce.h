/* Sums and argmax, of f32, f16 or bf16 tensors. Sums are f32, and meet in a fixed order. */
#ifndef TERN_REDUCE_H
#define TERN_REDUCE_H

#include <tern/activation.h>

/* out = scale * the sum of activation(x). out's shape says which axes: it broadcasts to x's, and
 * the axes where it has size 1, or none, are summed. A sum of nothing is 0. */
typedef struct tern_sum_args {
    size_t size;
    const tern_tensor *x, *out;
    tern_activation_kind activation;
    float scale;
    int32_t accumulate; /* add to out instead of overwriting it */
    int32_t reserved;
    uint64_t has_defaults; /* set by the INIT macro */
} tern_sum_args;

#define TERN_SUM_ARGS_INIT \
    { sizeof(tern_sum_args), NULL, NULL, TERN_IDENTITY, 1.0f, 0, 0, 1 }

TERN_API tern_status tern_sum(tern_stream *stream, const tern_sum_args *args);

/* dx = scale * dout * activation'(x), with dout shaped as out was. x may be NULL if there is no
 * activation, and dx may be the very view that x is. */
typedef struct tern_sum_backward_args {
    size_t size;
    const tern_tensor *x, *dout, *dx;
    tern_activation_kind activation;
    float scale;
    uint64_t has_defaults; /* set by the INIT macro */
} tern_sum_backward_args;

#define TERN_SUM_BACKWARD_ARGS_INIT \
    { sizeof(tern_sum_backward_args), NULL, NULL, NULL, TERN_IDENTITY, 1.0f, 1 }

TERN_API tern_status tern_sum_backward(tern_stream *stream, const tern_sum_backward_args *args);

/* The index of the largest element of each row: x is [..., C] with C from 1 to 2^24, and out is
 * [...], i32 or i64. The first of equals wins, and NaN beats all. */
typedef struct tern_argmax_args {
    size_t size;
    const tern_tensor *x, *out;
} tern_argmax_args;

#define TERN_ARGMAX_ARGS_INIT \
    { sizeof(tern_argmax_args), NULL, NULL }

TERN_API tern_status tern_argmax(tern_stream *stream, const tern_argmax_args *args);

/* The sum of the squares of all elements of `count` tensors: the square of a gradient's norm, as
 * tern_adamw takes it. Its gradient is tern_scale of each tensor by 2. */
typedef struct tern_sum_of_squares_args {
    size_t size;
    const tern_tensor *tensors; /* an array */
    const tern_tensor *out;     /* one f32 */
    int32_t count;
    int32_t accumulate; /* add to out instead of overwriting it */
} tern_sum_of_squares_args;

#define TERN_SUM_OF_SQUARES_ARGS_INIT \
    { sizeof(tern_sum_of_squares_args), NULL, NULL, 0, 0 }

TERN_API tern_status tern_sum_of_squares(tern_stream *stream, const tern_sum_of_squares_args *args);

#endif
