/* Arithmetic, element by element. Tensors are f32, f16 or bf16 in any mix, and inputs broadcast to
 * the output's shape. In the forward calls, the output may be the very view that an input is. */
#ifndef TERN_ARITHMETIC_H
#define TERN_ARITHMETIC_H

#include <tern/tensor.h>

/* out = a + b_scale * b */
typedef struct tern_add_args {
    size_t size;
    const tern_tensor *a, *b, *out;
    float b_scale;
    int32_t reserved;
    uint64_t has_defaults; /* set by the INIT macro */
} tern_add_args;

#define TERN_ADD_ARGS_INIT \
    { sizeof(tern_add_args), NULL, NULL, NULL, 1.0f, 0, 1 }

TERN_API tern_status tern_add(tern_stream *stream, const tern_add_args *args);

/* Each gradient is optional, has its input's shape, and is summed over the axes that were
 * broadcast. */
typedef struct tern_add_backward_args {
    size_t size;
    const tern_tensor *dout, *da, *db;
    float b_scale;
    int32_t accumulate;    /* add to da and db instead of overwriting them */
    uint64_t has_defaults; /* set by the INIT macro */
} tern_add_backward_args;

#define TERN_ADD_BACKWARD_ARGS_INIT \
    { sizeof(tern_add_backward_args), NULL, NULL, NULL, 1.0f, 0, 1 }

TERN_API tern_status tern_add_backward(tern_stream *stream, const tern_add_backward_args *args);

/* out = a * b */
typedef struct tern_multiply_args {
    size_t size;
    const tern_tensor *a, *b, *out;
} tern_multiply_args;

#define TERN_MULTIPLY_ARGS_INIT \
    { sizeof(tern_multiply_args), NULL, NULL, NULL }

TERN_API tern_status tern_multiply(tern_stream *stream, const tern_multiply_args *args);

/* As tern_add_backward. da needs b, and db needs a. */
typedef struct tern_multiply_backward_args {
    size_t size;
    const tern_tensor *a, *b, *dout, *da, *db;
    int32_t accumulate, reserved;
} tern_multiply_backward_args;

#define TERN_MULTIPLY_BACKWARD_ARGS_INIT \
    { sizeof(tern_multiply_backward_args), NULL, NULL, NULL, NULL, NULL, 0, 0 }

TERN_API tern_status tern_multiply_backward(tern_stream *stream,
                                            const tern_multiply_backward_args *args);

/* out = scale * x. It is its own backward. For a factor in device memory, use tern_multiply. */
typedef struct tern_scale_args {
    size_t size;
    const tern_tensor *x, *out;
    float scale;
    int32_t reserved;
    uint64_t has_defaults; /* set by the INIT macro */
} tern_scale_args;

#define TERN_SCALE_ARGS_INIT \
    { sizeof(tern_scale_args), NULL, NULL, 1.0f, 0, 1 }

TERN_API tern_status tern_scale(tern_stream *stream, const tern_scale_args *args);

/* Adds to each element of an i32 or i64 tensor, in place: a graph's way to advance a counter or a
 * position. It wraps on overflow. */
typedef struct tern_increment_args {
    size_t size;
    const tern_tensor *counter;
    int64_t by;
    uint64_t has_defaults; /* set by the INIT macro */
} tern_increment_args;

#define TERN_INCREMENT_ARGS_INIT \
    { sizeof(tern_increment_args), NULL, 1, 1 }

TERN_API tern_status tern_increment(tern_stream *stream, const tern_increment_args *args);

#endif
