/* Tensors are plain values that view a buffer. They own nothing and can be copied. */
#ifndef TERN_TENSOR_H
#define TERN_TENSOR_H

#include <tern/base.h>

#define TERN_MAX_RANK 8

typedef enum tern_dtype {
    TERN_F32 = 1,
    TERN_F16 = 2,
    TERN_BF16 = 3,
    TERN_I32 = 4,
    TERN_I64 = 5,
    TERN_BOOL = 6, /* one byte; anything but zero is true */
    TERN_I8 = 7,
    TERN_U8 = 8,
    /* The OCP's fp8, on every chip. e4m3 reaches 448 and has no infinity; e5m2 reaches 57344. */
    TERN_E4M3 = 9,
    TERN_E5M2 = 10
} tern_dtype;

/* Element (i, j, ...) lies at byte offset + (i * strides[0] + j * strides[1] + ...) * its size.
 * A stride may be negative and, in an input, zero. */
typedef struct tern_tensor {
    tern_buffer *buffer; /* may be NULL if the tensor is empty */
    uint64_t offset;     /* bytes; a multiple of the element's size */
    tern_dtype dtype;
    int32_t rank;
    int64_t shape[TERN_MAX_RANK];
    int64_t strides[TERN_MAX_RANK];
    uint64_t reserved[4]; /* must be zero */
} tern_tensor;

/* Bytes in an element; 0 for a value that is no dtype. */
TERN_API size_t tern_dtype_size(tern_dtype dtype);

/* "f32", "bf16", ... */
TERN_API const char *tern_dtype_name(tern_dtype dtype);

/* A dense, row-major view of a buffer. */
TERN_API tern_status tern_tensor_dense(tern_buffer *buffer, uint64_t offset, tern_dtype dtype,
                                       int rank, const int64_t *shape, tern_tensor *view);

/* A dense tensor in a new buffer. Free it with tern_buffer_destroy(tensor->buffer). */
TERN_API tern_status tern_tensor_create(tern_device *device, tern_dtype dtype, int rank,
                                        const int64_t *shape, tern_tensor *tensor);

/* The rest make views and touch no data. `view` may be `tensor` itself. A negative axis counts
 * from the end. */

/* Keeps indices start <= i < stop of one axis. */
TERN_API tern_status tern_tensor_slice(const tern_tensor *tensor, int axis, int64_t start,
                                       int64_t stop, tern_tensor *view);

/* Keeps one index of an axis, and drops the axis. */
TERN_API tern_status tern_tensor_select(const tern_tensor *tensor, int axis, int64_t index,
                                        tern_tensor *view);

/* Swaps two axes. */
TERN_API tern_status tern_tensor_transpose(const tern_tensor *tensor, int axis, int other_axis,
                                           tern_tensor *view);

/* The same elements in the same row-major order. One size may be -1, for "the rest". Fails if
 * strides cannot express it. */
TERN_API tern_status tern_tensor_reshape(const tern_tensor *tensor, int rank, const int64_t *shape,
                                         tern_tensor *view);

/* Repeats axes of size 1 and adds leading axes, as NumPy does. */
TERN_API tern_status tern_tensor_broadcast(const tern_tensor *tensor, int rank,
                                           const int64_t *shape, tern_tensor *view);

#endif
