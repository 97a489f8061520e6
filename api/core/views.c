/* The public functions that make views. */
#include "api/core/memory.h"
#include "api/core/tensor.h"

static tern_status enter(const char *call, const tern_tensor *tensor, const tern_tensor *view) {
    TERN_TRY(tern_enter(call, NULL));
    TERN_REQUIRE_GIVEN(view);
    return tern_check_tensor("tensor", tensor);
}

static tern_status resolve_axis(const tern_tensor *tensor, int *axis) {
    TERN_REQUIRE(*axis >= -tensor->rank && *axis < tensor->rank,
                 "axis is %d, but the tensor has shape %s", *axis, TERN_SHAPE(tensor));
    if (*axis < 0) *axis += tensor->rank;
    return TERN_OK;
}

tern_status tern_tensor_dense(tern_buffer *buffer, uint64_t offset, tern_dtype dtype, int rank,
                              const int64_t *shape, tern_tensor *view) {
    TERN_TRY(tern_enter(__func__, NULL));
    TERN_REQUIRE_GIVEN(view);
    TERN_TRY(tern_check_shape("the view", rank, shape));
    tern_tensor dense = tern_dense(buffer, offset, dtype, rank, shape);
    TERN_TRY(tern_check_tensor("the view", &dense));
    *view = dense;
    return TERN_OK;
}

tern_tensor tern_sliced(tern_tensor t, int axis, int64_t start, int64_t stop) {
    t.shape[axis] = stop - start;
    if (tern_element_count(&t))
        t.offset += (uint64_t)(start * t.strides[axis]) * tern_dtype_size(t.dtype);
    return t;
}

tern_status tern_tensor_slice(const tern_tensor *tensor, int axis, int64_t start, int64_t stop,
                              tern_tensor *view) {
    TERN_TRY(enter(__func__, tensor, view));
    TERN_TRY(resolve_axis(tensor, &axis));
    TERN_REQUIRE(0 <= start && start <= stop && stop <= tensor->shape[axis],
                 "start and stop are %" PRId64 " and %" PRId64
                 "; expected 0 <= start <= stop <= %" PRId64,
                 start, stop, tensor->shape[axis]);
    *view = tern_sliced(*tensor, axis, start, stop);
    if (start == stop) view->strides[axis] = 0; /* that of an axis of one may have been anything */
    return TERN_OK;
}

tern_status tern_tensor_select(const tern_tensor *tensor, int axis, int64_t index,
                               tern_tensor *view) {
    TERN_TRY(enter(__func__, tensor, view));
    TERN_TRY(resolve_axis(tensor, &axis));
    TERN_REQUIRE(0 <= index && index < tensor->shape[axis],
                 "index is %" PRId64 "; expected 0 <= index < %" PRId64, index,
                 tensor->shape[axis]);
    *view = tern_sliced(*tensor, axis, index, index + 1);
    view->rank--;
    for (int i = axis; i < view->rank; i++) {
        view->shape[i] = view->shape[i + 1];
        view->strides[i] = view->strides[i + 1];
    }
    return TERN_OK;
}

tern_status tern_tensor_transpose(const tern_tensor *tensor, int axis, int other_axis,
                                  tern_tensor *view) {
    TERN_TRY(enter(__func__, tensor, view));
    TERN_TRY(resolve_axis(tensor, &axis));
    TERN_TRY(resolve_axis(tensor, &other_axis));
    tern_tensor swapped = *tensor;
    swapped.shape[axis] = tensor->shape[other_axis],
    swapped.strides[axis] = tensor->strides[other_axis];
    swapped.shape[other_axis] = tensor->shape[axis],
    swapped.strides[other_axis] = tensor->strides[axis];
    *view = swapped;
    return TERN_OK;
}

/* From the last axis back, each new axis is cut from a run of old ones that one stride spans. */
static bool find_strides(const tern_tensor *from, tern_tensor *to) {
    int next = from->rank - 1;
    int64_t left = 1, stride = 1; /* of the run */
    for (int axis = to->rank - 1; axis >= 0; axis--) {
        for (; left % to->shape[axis]; next--) {
            if (from->shape[next] == 1) continue;
            if (left == 1) stride = from->strides[next];
            if (from->strides[next] != stride * left) return false;
            left *= from->shape[next];
        }
        to->strides[axis] = stride;
        stride *= to->shape[axis];
        left /= to->shape[axis];
    }
    return true;
}

tern_status tern_tensor_reshape(const tern_tensor *tensor, int rank, const int64_t *shape,
                                tern_tensor *view) {
    TERN_TRY(enter(__func__, tensor, view));
    int64_t sizes[TERN_MAX_RANK];
    int rest = -1;
    for (int i = 0; shape && i < rank && i < TERN_MAX_RANK; i++) {
        if (shape[i] == -1 && rest < 0) rest = i;
        sizes[i] = i == rest ? 1 : shape[i];
    }
    TERN_TRY(tern_check_shape("the view", rank, shape ? sizes : NULL));
    tern_tensor result = tern_dense(tensor->buffer, tensor->offset, tensor->dtype, rank, sizes);
    int64_t count = tern_element_count(tensor), known = tern_element_count(&result);
    if (rest >= 0 && known) result.shape[rest] = count / known;
    TERN_REQUIRE(tern_element_count(&result) == count && (rest < 0 || known),
                 "shape %s doesn't fit the tensor's %s", tern_format_shape(rank, shape).text,
                 TERN_SHAPE(tensor));
    TERN_REQUIRE(!count || find_strides(tensor, &result),
                 "no strides give shape %s of a tensor with shape %s and strides %s; copy it first",
                 TERN_SHAPE(&result), TERN_SHAPE(tensor),
                 tern_format_shape(tensor->rank, tensor->strides).text);
    *view = result;
    return TERN_OK;
}

tern_status tern_broadcast(const char *name, const tern_tensor *tensor, int rank,
                           const int64_t *shape, tern_tensor *view) {
    int same = 0;
    while (same < rank && rank == tensor->rank && tensor->shape[same] == shape[same]) same++;
    if (same == rank && rank == tensor->rank) { /* as most are, and a copy is far quicker */
        *view = *tensor;
        for (int i = 0; i < rank; i++)
            if (view->shape[i] == 1) view->strides[i] = 0;
        return TERN_OK;
    }
    tern_tensor result = {
        .buffer = tensor->buffer, .offset = tensor->offset, .dtype = tensor->dtype, .rank = rank};
    bool fits = tensor->rank <= rank;
    for (int i = 0; i < rank && fits; i++) {
        int old = i - (rank - tensor->rank);
        result.shape[i] = shape[i];
        if (old < 0 || tensor->shape[old] == 1) continue;
        fits = tensor->shape[old] == shape[i];
        result.strides[i] = tensor->strides[old];
    }
    TERN_REQUIRE(fits, "%s has shape %s, which doesn't broadcast to %s", name, TERN_SHAPE(tensor),
                 tern_format_shape(rank, shape).text);
    *view = result;
    return TERN_OK;
}

tern_status tern_tensor_broadcast(const tern_tensor *tensor, int rank, const int64_t *shape,
                                  tern_tensor *view) {
    TERN_TRY(enter(__func__, tensor, view));
    TERN_TRY(tern_check_shape("the view", rank, shape));
    return tern_broadcast("the tensor", tensor, rank, shape, view);
}
