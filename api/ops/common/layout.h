/* Describes tensors to kernels, in the structs of kernels/common/layout.h. */
#ifndef TERN_API_OPS_COMMON_LAYOUT_H
#define TERN_API_OPS_COMMON_LAYOUT_H

#include "api/runtime/call.h"
#include "api/runtime/target.h"

/* The dialect's names, so that the host can include the kernels' parameter structs. */
typedef int32_t i32;
typedef int64_t i64;
typedef uint32_t u32;
typedef uint64_t u64;

#include "kernels/common/layout.h"

/* `value` is at least 1. */
tk_divisor tern_divisor(int64_t value);

static inline void tern_pass_divisor(tern_launch *launch, int64_t value) {
    tk_divisor divisor = tern_divisor(value);
    tern_pass_value(launch, &divisor, sizeof divisor);
}

/* An axis of size 1 may have any stride, which must not reach a kernel's arithmetic. */
static inline int64_t tern_stride(const tern_tensor *tensor, int axis) {
    return tensor->shape[axis] > 1 ? tensor->strides[axis] : 0;
}

/* The longest run, a power of two up to `most`, in which the last axis can be read or written
 * wherever a multiple of it starts. NULL allows any. */
int tern_longest_run(const tern_tensor *tensor, int most);

/* The run that fills 16 bytes, or is as long as a run may be. */
static inline int tern_full_run(tern_dtype dtype) {
    return (int)tern_min(16 >> tern_size_shift(dtype), 8);
}

/* The longest run that starts aligned in every row, though the last of a row may be cut short. */
int tern_longest_aligned_run(const tern_tensor *tensor, int most);

/* For a kernel's definitions: 0 if there is no tensor. */
static inline int tern_type_of(const tern_tensor *tensor) {
    return tensor ? (int)tensor->dtype : 0;
}

static inline int64_t tern_offset_of(const tern_tensor *tensor) {
    return tensor ? tern_first_element(tensor) : 0;
}

/* The least power of two that is at least `n`. */
static inline int64_t tern_power_of_two(int64_t n) {
    return n > 1 ? (int64_t)1 << (64 - __builtin_clzll((u64)n - 1)) : 1;
}

/* `wanted`, a power of two, or less where the device or the target has smaller groups. */
static inline int tern_group_size(const tern_limits *limits, int wanted) {
    int most = (int)tern_min(limits->max_threads, limits->target->group_threads);
    while (wanted > most) wanted /= 2;
    return (int)tern_max(wanted, 1);
}

/* For work whose order doesn't matter: reorders the axes of `count` views of one shape so that
 * `lead`'s strides fall, drops those of size 1, and merges what all allow. At least one is left. */
void tern_simplify(tern_tensor *views, int count, int lead);

/* The product of all axes but the last. */
static inline int64_t tern_row_count(const tern_tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank - 1; axis++) count *= tensor->shape[axis];
    return count;
}

/* Describes `count` tensors whose first `row_rank` axes have one shape, and which have at most one
 * more. NULL ones are skipped. Returns the number of row axes left after merging, at least 1. */
int tern_describe_rows(const tern_tensor *const *tensors, int count, int row_rank,
                       tk_row_axes *axes, tk_rows *rows);

/* A TK_TENSOR_PARAMETER. */
void tern_pass_any_tensor(tern_launch *launch, const tern_tensor *tensor);

#endif
