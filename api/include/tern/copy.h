/* Filling, copying and joining tensors of any dtype. */
#ifndef TERN_COPY_H
#define TERN_COPY_H

#include <tern/tensor.h>

/* `value` is converted as tern_copy would convert it. */
typedef struct tern_fill_args {
    size_t size;
    const tern_tensor *out;
    double value;
} tern_fill_args;

#define TERN_FILL_ARGS_INIT \
    { sizeof(tern_fill_args), NULL, 0 }

TERN_API tern_status tern_fill(tern_stream *stream, const tern_fill_args *args);

/* Copies between any two views; x broadcasts to out's shape. Its backward is a copy the other way,
 * or tern_sum where x was broadcast.
 *
 * To a float, values round to nearest even (an integer goes through f32), and to fp8 they saturate,
 * infinities too. From a float to an integer they truncate and saturate, and NaN gives 0. Between
 * integers they wrap. To bool, all but zero gives 1. */
typedef struct tern_copy_args {
    size_t size;
    const tern_tensor *x, *out;
} tern_copy_args;

#define TERN_COPY_ARGS_INIT \
    { sizeof(tern_copy_args), NULL, NULL }

TERN_API tern_status tern_copy(tern_stream *stream, const tern_copy_args *args);

/* Joins `count` tensors along `axis`, which counts from the end if it is negative. Their other axes
 * are out's. Each is converted as by tern_copy. */
typedef struct tern_concatenate_args {
    size_t size;
    const tern_tensor *parts; /* an array */
    const tern_tensor *out;
    int32_t count, axis;
} tern_concatenate_args;

#define TERN_CONCATENATE_ARGS_INIT \
    { sizeof(tern_concatenate_args), NULL, NULL, 0, 0 }

TERN_API tern_status tern_concatenate(tern_stream *stream, const tern_concatenate_args *args);

/* Copies dout's slices into `dparts`, which must not overlap each other. Where views will do, slice
 * dout instead. */
typedef struct tern_concatenate_backward_args {
    size_t size;
    const tern_tensor *dout;
    const tern_tensor *dparts; /* an array */
    int32_t count, axis;
} tern_concatenate_backward_args;

#define TERN_CONCATENATE_BACKWARD_ARGS_INIT \
    { sizeof(tern_concatenate_backward_args), NULL, NULL, 0, 0 }

TERN_API tern_status tern_concatenate_backward(tern_stream *stream,
                                               const tern_concatenate_backward_args *args);

#endif
