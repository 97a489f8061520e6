/* Seeded choices, and the tensors made from them. */
#include "tests/support/memory.h"

#include <inttypes.h>
#include <math.h>

static uint64_t next_random(test_context *t) {
    t->random = t->random * 6364136223846793005u + 1442695040888963407u;
    uint64_t x = t->random ^ t->random >> 29;
    return x * 0xbf58476d1ce4e5b9u >> 16;
}

void test_seed(test_context *t, uint64_t seed) {
    t->random = seed;
    t->layout = (layout)ONE_OF(t, DENSE, PADDED, PADDED, SHIFTED, WILD);
}

int64_t pick(test_context *t, int64_t low, int64_t high) {
    return low + (int64_t)(next_random(t) % (uint64_t)(high - low + 1));
}
bool chance(test_context *t, int percent) { return pick(t, 0, 99) < percent; }
tern_dtype any_float(test_context *t) {
    return (tern_dtype)ONE_OF(t, TERN_F32, TERN_F16, TERN_BF16);
}
tern_dtype any_index(test_context *t) { return (tern_dtype)ONE_OF(t, TERN_I32, TERN_I64); }
static double unit(test_context *t) { return ((double)next_random(t) + 0.5) * 0x1p-48; }

int64_t element_count(const tern_tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++) count *= tensor->shape[axis];
    return count;
}

tern_tensor *kept(test_context *t, tern_tensor view) {
    return memcpy(test_allocate(t, sizeof view), &view, sizeof view);
}
double *temporary(test_context *t, int64_t count) {
    return test_allocate(t, (size_t)count * sizeof(double));
}

tern_tensor *blank(test_context *t, tern_dtype dtype, int rank, const int64_t *shape) {
    tern_tensor view = {.dtype = dtype, .rank = rank};
    int order[TERN_MAX_RANK] = {0}, movable = t->layout == WILD     ? rank
                                              : t->layout == PADDED ? rank - 1
                                                                    : 0;
    for (int i = 0; i < rank; i++) {
        int other = i < movable ? (int)pick(t, 0, i) : i;
        order[i] = order[other];
        order[other] = i;
    }
    int64_t span = t->layout == WILD ? pick(t, 1, 2) : 1;
    int64_t first = t->layout == WILD ? pick(t, 0, 7) : t->layout == SHIFTED;
    for (int i = rank - 1; i >= 0; i--) {
        int axis = order[i];
        view.shape[axis] = shape[axis];
        view.strides[axis] = span;
        if (t->layout == WILD && shape[axis] && chance(t, 25)) {
            first += (shape[axis] - 1) * span;
            view.strides[axis] = -span;
        }
        span *= shape[axis] ? shape[axis] : 1;
        if (t->layout == PADDED) span = (span + 7) / 8 * 8 + 8 * pick(t, 0, 1);
        if (t->layout == WILD) span += pick(t, 0, 1);
    }
    size_t size = tern_dtype_size(dtype);
    view.buffer = poisoned_buffer(t, (size_t)(span + 8) * size + (size_t)2 * GUARD_BYTES);
    view.offset = GUARD_BYTES + (size_t)first * size;
    return kept(t, view);
}

tern_tensor *blank_like(test_context *t, const tern_tensor *like) {
    return blank(t, like->dtype, like->rank, like->shape);
}

void set_values(test_context *t, const tern_tensor *tensor, const double *values) {
    if (t->is_dry) return;
    char *bytes = read_buffer(t, tensor->buffer);
    for (int64_t i = 0, count = element_count(tensor); i < count; i++)
        ref_encode(tensor->dtype, values[i], bytes + ref_locate(tensor, i));
    write_buffer(t, tensor->buffer, bytes);
}

void set_element(test_context *t, const tern_tensor *tensor, int64_t i, double value) {
    if (t->is_dry) return;
    void *bytes = test_allocate(t, sizeof value);
    ref_encode(tensor->dtype, value, bytes);
    OK(tern_upload(t->stream, tensor->buffer, (size_t)ref_locate(tensor, i), bytes,
                   tern_dtype_size(tensor->dtype)));
}

tern_tensor *filled(test_context *t, tern_dtype dtype, int rank, const int64_t *shape,
                    const double *values) {
    tern_tensor *tensor = blank(t, dtype, rank, shape);
    set_values(t, tensor, values);
    return tensor;
}

/* Values come from a stream of their own, so that a dry test makes the same choices. */
static tern_tensor *drawn(test_context *t, tern_tensor *tensor, bool is_normal, double low,
                          double high) {
    test_context draws = {.random = next_random(t)};
    int64_t count = t->is_dry ? 0 : element_count(tensor);
    double *values = temporary(t, count);
    for (int64_t i = 0; i < count; i++) {
        double u = unit(&draws);
        values[i] = is_normal     ? sqrt(-2 * log(u)) * cos(2 * M_PI * unit(&draws))
                    : low == high ? low
                                  : low + (high - low) * u;
        if (!ref_is_float(tensor->dtype)) values[i] = floor(values[i]);
    }
    set_values(t, tensor, values);
    return tensor;
}

void set_uniform(test_context *t, const tern_tensor *tensor, double low, double high) {
    drawn(t, kept(t, *tensor), false, low, high);
}
tern_tensor *uniform(test_context *t, tern_dtype dtype, int rank, const int64_t *shape, double low,
                     double high) {
    return drawn(t, blank(t, dtype, rank, shape), false, low, high);
}
tern_tensor *constant(test_context *t, tern_dtype dtype, int rank, const int64_t *shape,
                      double value) {
    return uniform(t, dtype, rank, shape, value, value);
}
tern_tensor *normal(test_context *t, tern_dtype dtype, int rank, const int64_t *shape) {
    return drawn(t, blank(t, dtype, rank, shape), true, 0, 0);
}
tern_tensor *normal_like(test_context *t, const tern_tensor *like) {
    return normal(t, like->dtype, like->rank, like->shape);
}

#define KEPT_VIEW(function, ...)              \
    tern_tensor view;                         \
    OK(function(tensor, __VA_ARGS__, &view)); \
    return kept(t, view)

tern_tensor *sliced(test_context *t, const tern_tensor *tensor, int axis, int64_t start,
                    int64_t stop) {
    KEPT_VIEW(tern_tensor_slice, axis, start, stop);
}
tern_tensor *selected(test_context *t, const tern_tensor *tensor, int axis, int64_t index) {
    KEPT_VIEW(tern_tensor_select, axis, index);
}
tern_tensor *transposed(test_context *t, const tern_tensor *tensor, int axis, int other_axis) {
    KEPT_VIEW(tern_tensor_transpose, axis, other_axis);
}
tern_tensor *reshaped(test_context *t, const tern_tensor *tensor, int rank, const int64_t *shape) {
    KEPT_VIEW(tern_tensor_reshape, rank, shape);
}
tern_tensor *broadcast(test_context *t, const tern_tensor *tensor, int rank, const int64_t *shape) {
    KEPT_VIEW(tern_tensor_broadcast, rank, shape);
}

double *values_of(test_context *t, const tern_tensor *tensor) {
    ref_array array = ref_download(t->stream, tensor);
    double *values =
        memcpy(temporary(t, array.count), array.values, (size_t)array.count * sizeof(double));
    free(array.values);
    return values;
}

static void expect_each(test_context *t, const tern_tensor *tensor, const double *values, int step,
                        double tolerance) {
    const double *got = values_of(t, tensor);
    for (int64_t i = 0, count = element_count(tensor); i < count; i++, values += step)
        if (isnan(*values) ? !isnan(got[i])
                           : got[i] != *values && !(fabs(got[i] - *values) <= tolerance))
            FAIL("element %" PRId64 " is %.9g; expected %.9g within %g", i, got[i], *values,
                 tolerance);
}

void expect_values(test_context *t, const tern_tensor *tensor, const double *values,
                   double tolerance) {
    expect_each(t, tensor, values, 1, tolerance);
}
void expect_constant(test_context *t, const tern_tensor *tensor, double value, double tolerance) {
    expect_each(t, tensor, &value, 0, tolerance);
}
