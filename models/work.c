#include "models/work.h"

#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Tensors under a quarter of a shared buffer are cut from one, since a driver rounds each buffer up
 * to megabytes. A larger one has its own, so no device's cap on one buffer limits a model. */
enum { SHARED_BYTES = 64 << 20, ALIGNMENT = 256 };

struct lm_possession {
    struct lm_possession *next;
    void (*destroy)(void *thing);
    void *thing;
    max_align_t bytes[];
};

static struct lm_possession *possess(lm_work *work, size_t size) {
    struct lm_possession *made = calloc(1, sizeof *made + size);
    if (!made) {
        fputs("out of host memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    made->next = work->possessions;
    return work->possessions = made;
}

void *lm_allocate(lm_work *work, int64_t count, size_t size) {
    return possess(work, (size_t)count * size)->bytes;
}

void *lm_grow(lm_work *work, const void *list, int64_t *capacity, size_t size) {
    size_t used = (size_t)*capacity * size;
    void *longer = lm_allocate(work, *capacity = 2 * *capacity + 16, size);
    return used ? memcpy(longer, list, used) : longer;
}

void lm_own(lm_work *work, void (*destroy)(void *thing), void *thing) {
    struct lm_possession *made = possess(work, 0);
    made->destroy = destroy, made->thing = thing;
}

static void destroy_buffer(void *buffer) { tern_buffer_destroy(buffer); }
static void destroy_event(void *event) { tern_event_destroy(event); }

void *lm_pinned(lm_work *work, size_t size) {
    tern_buffer *buffer = NULL;
    if (work->status || !lm_ok(work, tern_buffer_create_pinned(work->device, size, &buffer)))
        return NULL;
    lm_own(work, destroy_buffer, buffer);
    return tern_buffer_host(buffer);
}

tern_event *lm_event(lm_work *work) {
    tern_event *event = NULL;
    if (!work->status && lm_ok(work, tern_event_create(work->device, &event)))
        lm_own(work, destroy_event, event);
    return event;
}

void lm_free(lm_work *work) {
    for (struct lm_possession *next; work->possessions; work->possessions = next) {
        next = work->possessions->next;
        if (work->possessions->destroy) work->possessions->destroy(work->possessions->thing);
        free(work->possessions);
    }
    work->shared = NULL, work->shared_used = work->device_bytes = 0;
}

lm_work lm_branch(const lm_work *whole) {
    return (lm_work){.device = whole->device,
                     .stream = whole->stream,
                     .status = whole->status,
                     .is_preparing = whole->is_preparing,
                     .device_bytes = whole->device_bytes};
}

void lm_join(lm_work *whole, lm_work *branch) {
    if (branch->status) lm_fail(whole, branch->status, "%s", branch->message);
    lm_free(branch);
}

/* Messages quote files, which must not get to steer a terminal. */
static void hide_controls(char *text) {
    for (unsigned char *c = (unsigned char *)text; *c; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) c[0] = c[1] = '?'; /* U+0080 to U+009F */
        if ((*c < ' ' && *c != '\t' && *c != '\n') || *c == 0x7f) *c = '?';
    }
}

void lm_fail(lm_work *work, tern_status status, const char *format, ...) {
    if (work->status) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(work->message, sizeof work->message, format, arguments);
    va_end(arguments);
    hide_controls(work->message);
    work->status = status;
}

bool lm_ok(lm_work *work, tern_status status) {
    if (status) lm_fail(work, status, "%s", tern_last_error());
    return !work->status;
}

bool lm_announce(lm_work *work, const char *op, const void *args) {
    if (work->observe && !work->status) work->observe(work->observer, op, args);
    return !work->status;
}

void lm_set_preparing(lm_work *work, bool is_preparing) {
    if (is_preparing == work->is_preparing || (is_preparing && work->status)) return;
    work->is_preparing = is_preparing;
    lm_ok(work, tern_stream_set_preparing(work->stream, is_preparing));
}

tern_device_info lm_describe_device(lm_work *work) {
    tern_device_info info = TERN_DEVICE_INFO_INIT;
    if (!work->status) lm_ok(work, tern_device_describe(work->device, &info));
    return info;
}

/* Some drivers promise memory that they don't have, so the total is checked here. */
void lm_check_room(lm_work *work, double bytes) {
    tern_device_info info = lm_describe_device(work);
    double total = (double)work->device_bytes + bytes;
    if (total > (double)info.memory)
        lm_fail(work, TERN_ERROR_OUT_OF_MEMORY,
                "the model is too large for the device: it needs at least %.2f GB, and %s has %.2f",
                total / 1e9, info.name, (double)info.memory / 1e9);
}

static tern_buffer *new_buffer(lm_work *work, double bytes) {
    lm_check_room(work, bytes);
    tern_device_info info = lm_describe_device(work);
    if (bytes > (double)info.largest_buffer)
        lm_fail(
            work, TERN_ERROR_OUT_OF_MEMORY,
            "the model is too large for the device: one tensor needs %.2f GB, and %s allows %.2f",
            bytes / 1e9, info.name, (double)info.largest_buffer / 1e9);
    tern_buffer *buffer = NULL;
    if (work->status || !lm_ok(work, tern_buffer_create(work->device, (size_t)bytes, &buffer)))
        return NULL;
    work->device_bytes += (uint64_t)bytes;
    lm_own(work, destroy_buffer, buffer);
    return buffer;
}

static tern_tensor if_ok(lm_work *work, tern_status status, const tern_tensor *view) {
    return lm_ok(work, status) ? *view : (tern_tensor){0};
}

tern_tensor lm_tensor(lm_work *work, tern_dtype dtype, int rank, const int64_t *shape) {
    tern_tensor made = {0};
    double bytes = (double)tern_dtype_size(dtype);
    for (int axis = 0; axis < rank; axis++) bytes *= (double)shape[axis];
    if (work->status) return made;
    if (!work->device) {
        work->device_bytes = (uint64_t)fmin((double)work->device_bytes + bytes, 0x1p62);
        made = (tern_tensor){.dtype = dtype, .rank = rank};
        memcpy(made.shape, shape, (size_t)rank * sizeof *shape);
        return made;
    }
    if (bytes > SHARED_BYTES / 4.0) {
        tern_buffer *own = new_buffer(work, bytes);
        return own ? if_ok(work, tern_tensor_dense(own, 0, dtype, rank, shape, &made), &made)
                   : made;
    }
    uint64_t size = ((uint64_t)bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!work->shared || work->shared_used + size > SHARED_BYTES)
        work->shared = new_buffer(work, SHARED_BYTES), work->shared_used = 0;
    if (work->status) return made;
    uint64_t offset = work->shared_used;
    work->shared_used += size;
    return if_ok(work, tern_tensor_dense(work->shared, offset, dtype, rank, shape, &made), &made);
}

tern_tensor lm_sliced(lm_work *work, tern_tensor t, int axis, int64_t start, int64_t stop) {
    return if_ok(work, tern_tensor_slice(&t, axis, start, stop, &t), &t);
}

tern_tensor lm_selected(lm_work *work, tern_tensor t, int axis, int64_t index) {
    return if_ok(work, tern_tensor_select(&t, axis, index, &t), &t);
}

tern_tensor lm_transposed(lm_work *work, tern_tensor t, int axis, int other_axis) {
    return if_ok(work, tern_tensor_transpose(&t, axis, other_axis, &t), &t);
}

tern_tensor lm_reshaped(lm_work *work, tern_tensor t, int rank, const int64_t *shape) {
    return if_ok(work, tern_tensor_reshape(&t, rank, shape, &t), &t);
}

void lm_copy(lm_work *work, const tern_tensor *from, const tern_tensor *to) {
    tern_copy_args args = TERN_COPY_ARGS_INIT;
    args.x = from, args.out = to;
    LM_CALL(work, copy, &args);
}

void lm_fill(lm_work *work, const tern_tensor *out, double value) {
    tern_fill_args args = TERN_FILL_ARGS_INIT;
    args.out = out, args.value = value;
    LM_CALL(work, fill, &args);
}

void lm_add(lm_work *work, const tern_tensor *a, const tern_tensor *b, const tern_tensor *out) {
    tern_add_args args = TERN_ADD_ARGS_INIT;
    args.a = a, args.b = b, args.out = out;
    LM_CALL(work, add, &args);
}

int64_t lm_element_count(const tern_tensor *t) {
    int64_t count = 1;
    for (int axis = 0; axis < t->rank; axis++) count *= t->shape[axis];
    return count;
}

size_t lm_byte_count(const tern_tensor *t) {
    return (size_t)lm_element_count(t) * tern_dtype_size(t->dtype);
}

void lm_start_upload(lm_work *work, const tern_tensor *t, const void *data) {
    if (!work->status)
        lm_ok(work, tern_upload(work->stream, t->buffer, t->offset, data, lm_byte_count(t)));
}

void lm_upload(lm_work *work, const tern_tensor *t, const void *data) {
    lm_start_upload(work, t, data);
    if (!work->status) lm_ok(work, tern_stream_wait(work->stream));
}

void lm_download(lm_work *work, void *data, const tern_tensor *t) {
    if (!work->status &&
        lm_ok(work, tern_download(work->stream, data, t->buffer, t->offset, lm_byte_count(t))))
        lm_ok(work, tern_stream_wait(work->stream));
}
