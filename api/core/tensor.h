/* What the library asks of any tensor. */
#ifndef TERN_API_CORE_TENSOR_H
#define TERN_API_CORE_TENSOR_H

#include "api/core/error.h"

#include <tern/tensor.h>

enum { TERN_LAST_DTYPE = TERN_E5M2 };

tern_status tern_check_shape(const char *name, int rank, const int64_t *shape);

/* Checks the dtype, the shape, and that every element lies inside the buffer. The functions below
 * take tensors that have passed. */
tern_status tern_check_tensor(const char *name, const tern_tensor *tensor);

static inline int64_t tern_element_count(const tern_tensor *tensor) {
    int64_t count = 1;
    for (int i = 0; i < tensor->rank; i++) count *= tensor->shape[i];
    return count;
}

/* log2 of an element's bytes. Inline, since each call of an op asks dozens of times. */
static inline int tern_size_shift(tern_dtype dtype) {
    static const uint8_t shifts[] = {
        [TERN_F32] = 2,  [TERN_F16] = 1, [TERN_BF16] = 1, [TERN_I32] = 2,  [TERN_I64] = 3,
        [TERN_BOOL] = 0, [TERN_I8] = 0,  [TERN_U8] = 0,   [TERN_E4M3] = 0, [TERN_E5M2] = 0};
    return shifts[dtype];
}

/* The bytes from the lowest element to the end of the highest, as offsets from element zero.
 * False on overflow, which a checked tensor doesn't have. The tensor must not be empty. */
bool tern_byte_span(const tern_tensor *tensor, int64_t *low, int64_t *high);

/* The offset in elements, as kernels take it. */
static inline int64_t tern_first_element(const tern_tensor *tensor) {
    return (int64_t)(tensor->offset >> tern_size_shift(tensor->dtype));
}

/* A dense view with no checks, of a shape that is known to be sound. */
tern_tensor tern_dense(tern_buffer *buffer, uint64_t offset, tern_dtype dtype, int rank,
                       const int64_t *shape);

/* With no checks. */
tern_tensor tern_sliced(tern_tensor t, int axis, int64_t start, int64_t stop);

/* Fails, naming the tensor, if it does not broadcast to `shape`. */
tern_status tern_broadcast(const char *name, const tern_tensor *tensor, int rank,
                           const int64_t *shape, tern_tensor *view);

bool tern_same_shape(const tern_tensor *a, const tern_tensor *b);

/* "[2, 3]", for messages. It lasts to the end of the expression. */
typedef struct {
    char text[TERN_MAX_RANK * 22 + 2];
} tern_shape_text;
tern_shape_text tern_format_shape(int rank, const int64_t *shape);
#define TERN_SHAPE(tensor) (tern_format_shape((tensor)->rank, (tensor)->shape).text)

#endif
