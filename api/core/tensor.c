#include "api/core/tensor.h"

#include "api/core/memory.h"

#include <stdio.h>

/* Far beyond any device, and small enough that sums of a few offsets can't overflow. */
#define MAX_BYTES ((int64_t)1 << 56)

static bool is_dtype(tern_dtype dtype) {
    return dtype >= TERN_F32 && dtype <= (tern_dtype)TERN_LAST_DTYPE;
}

size_t tern_dtype_size(tern_dtype dtype) {
    return is_dtype(dtype) ? (size_t)1 << tern_size_shift(dtype) : 0;
}

const char *tern_dtype_name(tern_dtype dtype) {
    static const char *const names[] = {
        [TERN_F32] = "f32",   [TERN_F16] = "f16",   [TERN_BF16] = "bf16", [TERN_I32] = "i32",
        [TERN_I64] = "i64",   [TERN_BOOL] = "bool", [TERN_I8] = "i8",     [TERN_U8] = "u8",
        [TERN_E4M3] = "e4m3", [TERN_E5M2] = "e5m2"};
    return is_dtype(dtype) ? names[dtype] : "not a dtype";
}

tern_shape_text tern_format_shape(int rank, const int64_t *shape) {
    tern_shape_text out = {"["};
    size_t used = 1;
    for (int i = 0; i < rank; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 i ? ", " : "", shape[i]);
    snprintf(out.text + used, sizeof out.text - used, "]");
    return out;
}

bool tern_same_shape(const tern_tensor *a, const tern_tensor *b) {
    if (a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (a->shape[i] != b->shape[i]) return false;
    return true;
}

bool tern_byte_span(const tern_tensor *tensor, int64_t *low, int64_t *high) {
    int64_t below = 0, all = 0, size = (int64_t)1 << tern_size_shift(tensor->dtype);
    for (int i = 0; i < tensor->rank; i++) {
        int64_t reach;
        if (__builtin_mul_overflow(tensor->shape[i] - 1, tensor->strides[i], &reach) ||
            (uint64_t)reach + MAX_BYTES > 2 * MAX_BYTES)
            return false;
        below += reach < 0 ? reach : 0;
        all += reach;
    }
    *low = below * size;
    *high = (all - below + 1) * size;
    return true;
}

tern_status tern_check_shape(const char *name, int rank, const int64_t *shape) {
    TERN_REQUIRE(rank >= 0 && rank <= TERN_MAX_RANK, "%s has rank %d; expected 0 to %d", name, rank,
                 TERN_MAX_RANK);
    TERN_REQUIRE(shape || !rank, "the shape of %s is NULL", name);
    int64_t count = 1; /* of the axes that aren't empty, since strides multiply those */
    for (int i = 0; i < rank; i++)
        TERN_REQUIRE(shape[i] >= 0 &&
                         !__builtin_mul_overflow(count, shape[i] ? shape[i] : 1, &count) &&
                         count <= MAX_BYTES,
                     "%s has shape %s; expected sizes of 0 or more, with a product of at most 2^56",
                     name, tern_format_shape(rank, shape).text);
    return TERN_OK;
}

/* It reaches no memory, but planners do their sums on its strides all the same. */
static tern_status check_empty(const char *name, const tern_tensor *t) {
    for (int i = 0; i < t->rank; i++) {
        int64_t most = MAX_BYTES / (t->shape[i] ? t->shape[i] : 1);
        TERN_REQUIRE(t->shape[i] == 1 || (t->strides[i] >= -most && t->strides[i] <= most),
                     "%s has shape %s and strides %s; expected no axis to span more than 2^56",
                     name, TERN_SHAPE(t), tern_format_shape(t->rank, t->strides).text);
    }
    return TERN_OK;
}

tern_status tern_check_tensor(const char *name, const tern_tensor *t) {
    TERN_REQUIRE(t, "%s is NULL", name);
    size_t size = tern_dtype_size(t->dtype);
    TERN_REQUIRE(size, "%s has dtype %d; expected a tern_dtype", name, (int)t->dtype);
    TERN_TRY(tern_check_shape(name, t->rank, t->shape));
    TERN_REQUIRE(!(t->reserved[0] | t->reserved[1] | t->reserved[2] | t->reserved[3]),
                 "%s has reserved fields that aren't zero", name);
    if (!tern_element_count(t)) return check_empty(name, t);

    TERN_REQUIRE(t->buffer, "%s has no buffer", name);
    TERN_REQUIRE(!t->buffer->memory.host, "%s is in pinned host memory; expected device memory",
                 name);
    TERN_REQUIRE(!((t->buffer->address + t->offset) & (size - 1)) && !(t->offset & (size - 1)),
                 "%s is misaligned: its offset (%" PRIu64
                 ") and its buffer's address must be multiples of %zu",
                 name, t->offset, size);
    int64_t low, high;
    size_t room = t->buffer->size;
    TERN_REQUIRE(
        tern_byte_span(t, &low, &high) && t->offset <= room && (uint64_t)-low <= t->offset &&
            (uint64_t)high <= room - t->offset,
        "%s leaves its buffer of %zu bytes: it has shape %s, strides %s and offset %" PRIu64, name,
        room, TERN_SHAPE(t), tern_format_shape(t->rank, t->strides).text, t->offset);
    return TERN_OK;
}

tern_tensor tern_dense(tern_buffer *buffer, uint64_t offset, tern_dtype dtype, int rank,
                       const int64_t *shape) {
    tern_tensor view = {.buffer = buffer, .offset = offset, .dtype = dtype, .rank = rank};
    int64_t stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        view.shape[i] = shape[i];
        view.strides[i] = stride;
        stride *= shape[i] ? shape[i] : 1;
    }
    return view;
}
