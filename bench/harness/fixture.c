#include "bench/harness/fixture.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One thing that a fixture owns: a tensor with its buffer, an expectation, or host memory. */
typedef struct possession {
    struct possession *next;
    tern_tensor tensor;
    bool is_output;
    const tern_tensor *gathered_from;
    ref_expectation *expected;
    max_align_t memory[];
} possession;

static possession *acquire(fixture *fx, size_t memory) {
    possession *p = calloc(1, sizeof *p + memory);
    if (!p) {
        fputs("out of host memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    p->next = fx->possessions;
    return fx->possessions = p;
}

void *fixture_host_memory(fixture *fx, size_t size) { return acquire(fx, size)->memory; }

void *fixture_keep(fixture *fx, const void *value, size_t size) {
    return memcpy(fixture_host_memory(fx, size), value, size);
}

void fixture_free(fixture *fx) {
    bool had_buffers = fx->device_bytes > 0 || fx->work.device_bytes;
    lm_free(&fx->work);
    while (fx->possessions) {
        possession *p = fx->possessions;
        fx->possessions = p->next;
        tern_buffer_destroy(p->tensor.buffer);
        free(p);
    }
    fx->device_bytes = 0;
    /* Frees are deferred, and the next to need the memory may be another process. */
    if (had_buffers) fixture_ok(fx, tern_stream_wait(fx->context->stream));
}

void fixture_fail(fixture *fx, fixture_outcome outcome, const char *format, ...) {
    if (fx->outcome) return;
    fx->outcome = outcome;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fx->message, sizeof fx->message, format, arguments);
    va_end(arguments);
}

static bool note(fixture *fx, tern_status status, const char *message) {
    fixture_outcome outcome =
        status == TERN_ERROR_OUT_OF_MEMORY ? FIXTURE_TOO_LARGE : FIXTURE_FAILED;
    if (status) fixture_fail(fx, outcome, "%s", message);
    return !fx->outcome;
}

bool fixture_ok(fixture *fx, tern_status status) { return note(fx, status, tern_last_error()); }
bool fixture_work_is_ok(fixture *fx) { return note(fx, fx->work.status, fx->work.message); }

int64_t fixture_parameter(fixture *fx, const char *name) {
    const parameter *p = workload_parameter(fx->workload, name);
    if (p) return fx->small ? p->small : p->full;
    fixture_fail(fx, FIXTURE_FAILED, "the workload has no parameter '%s'", name);
    return 1;
}

bool fixture_has(const fixture *fx, workload_passes pass) { return fx->workload->passes & pass; }

static int64_t byte_count(const tern_tensor *x) {
    return count_elements(x) * (int64_t)tern_dtype_size(x->dtype);
}

void fixture_moves(fixture *fx, const tern_tensor *const *tensors, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tensors[i]) fx->bytes += byte_count(tensors[i]);
}

/* Counts for itself, because a driver may promise memory that it doesn't have. */
static possession *create(fixture *fx, tern_dtype dtype, tensor_shape shape) {
    const tern_device_info *info = &fx->context->info;
    double bytes = (double)tern_dtype_size(dtype); /* a user's sizes may overflow an integer */
    for (int axis = 0; axis < shape.rank; axis++) bytes *= (double)shape.sizes[axis];
    fx->device_bytes += bytes;
    if (bytes > (double)info->largest_buffer)
        fixture_fail(fx, FIXTURE_TOO_LARGE, "a tensor has %.0f MB, and the largest buffer %.0f MB",
                     bytes / 1e6, (double)info->largest_buffer / 1e6);
    if (fx->device_bytes + (double)fx->work.device_bytes > (double)info->memory)
        fixture_fail(fx, FIXTURE_TOO_LARGE, "the tensors need more than the device's %.0f MB",
                     (double)info->memory / 1e6);
    possession *p = acquire(fx, 0);
    if (!fx->outcome)
        fixture_ok(fx, tern_tensor_create(fx->context->device, dtype, shape.rank, shape.sizes,
                                          &p->tensor));
    return p;
}

const tern_tensor *fixture_input(fixture *fx, tern_dtype dtype, tensor_shape shape) {
    possession *p = create(fx, dtype, shape);
    if (!fx->outcome) fixture_ok(fx, context_fill_normal(fx->context, &p->tensor, ++fx->seed, 1));
    return &p->tensor;
}

const tern_tensor *fixture_output(fixture *fx, tern_dtype dtype, tensor_shape shape) {
    possession *p = create(fx, dtype, shape);
    p->is_output = true;
    if (!fx->outcome) fixture_ok(fx, context_fill_normal(fx->context, &p->tensor, 0, NAN));
    return &p->tensor;
}

const tern_tensor *fixture_upload(fixture *fx, tern_dtype dtype, tensor_shape shape,
                                  const void *data) {
    const tern_tensor *x = &create(fx, dtype, shape)->tensor;
    tern_stream *stream = fx->context->stream;
    if (!fx->outcome &&
        fixture_ok(fx, tern_upload(stream, x->buffer, 0, data, (size_t)byte_count(x))))
        fixture_ok(fx, tern_stream_wait(stream));
    return x;
}

int64_t *fixture_random_ids(fixture *fx, int64_t count, int64_t below) {
    int64_t *drawn = fixture_host_memory(fx, (size_t)count * sizeof *drawn);
    uint64_t state = ++fx->seed;
    for (int64_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u; /* Knuth's generator */
        drawn[i] = (int64_t)(state >> 32) % below;
    }
    return drawn;
}

static tern_tensor *new_view(fixture *fx, const tern_tensor *x) {
    if (!x) return NULL;
    tern_tensor *view = fixture_host_memory(fx, sizeof *view);
    *view = *x;
    return view;
}

const tern_tensor *fixture_slice(fixture *fx, const tern_tensor *x, int axis, int64_t start,
                                 int64_t stop) {
    tern_tensor *view = new_view(fx, x);
    if (view) fixture_ok(fx, tern_tensor_slice(view, axis, start, stop, view));
    return view;
}

const tern_tensor *fixture_select(fixture *fx, const tern_tensor *x, int axis, int64_t index) {
    tern_tensor *view = new_view(fx, x);
    if (view) fixture_ok(fx, tern_tensor_select(view, axis, index, view));
    return view;
}

const tern_tensor *fixture_move_axis(fixture *fx, const tern_tensor *x, int from, int to) {
    tern_tensor *view = new_view(fx, x);
    for (int axis = from; view && axis < to; axis++)
        fixture_ok(fx, tern_tensor_transpose(view, axis, axis + 1, view));
    return view;
}

static void gather(fixture *fx, const possession *p) {
    if (!fx->outcome && p->gathered_from)
        fixture_ok(fx, context_gather(fx->context, p->tensor.buffer, p->gathered_from));
}

const tern_tensor *fixture_columns(fixture *fx, const tern_tensor *matrix, window columns) {
    if (!matrix) return NULL;
    possession *p =
        create(fx, matrix->dtype, SHAPE(matrix->shape[0], columns.stop - columns.start));
    p->gathered_from = fixture_slice(fx, matrix, 1, columns.start, columns.stop);
    gather(fx, p);
    return &p->tensor;
}

void fixture_set_up(fixture *fx) {
    fx->work = (lm_work){.device = fx->context->device, .stream = fx->context->stream};
    if (!fx->outcome) fx->state = fx->workload->family->set_up(fx);
}

void fixture_call(fixture *fx) {
    if (!fx->outcome) fx->workload->family->call(fx, fx->state);
}

void fixture_expect(fixture *fx, ref_expectation *expected) {
    acquire(fx, 0)->expected = expected;
    fx->unverified++;
}

void fixture_verify(fixture *fx, const char *prefix) {
    if (!fx->unverified) return;
    fx->unverified = 0;
    for (possession *p = fx->possessions; p; p = p->next) gather(fx, p);
    for (possession *p = fx->possessions; p; p = p->next) {
        const char *wrong = p->expected ? ref_verify(p->expected) : NULL;
        p->expected = NULL, p->gathered_from = NULL;
        if (wrong) fixture_fail(fx, FIXTURE_WRONG, "%s%s", prefix, wrong);
    }
}

static void check_written(fixture *fx, const tern_tensor *output) {
    int64_t index = -1;
    if (!fx->outcome && fixture_ok(fx, context_find_nan(fx->context, output, &index)) && index >= 0)
        fixture_fail(fx, FIXTURE_WRONG, "element %" PRId64 " of an output of %" PRId64 " is NaN",
                     index, count_elements(output));
}

void fixture_replay(fixture *fx, tern_graph *calls) {
    if (fx->outcome) return;
    fx->workload->family->expect(fx, fx->state);
    if (fixture_ok(fx, tern_graph_launch(fx->context->stream, calls)))
        fixture_ok(fx, tern_stream_wait(fx->context->stream));
    fixture_verify(fx, "");
    for (possession *p = fx->possessions; p; p = p->next)
        if (p->is_output) check_written(fx, &p->tensor);
    if (fx->after_replay && !fx->outcome) fx->after_replay(fx, fx->after_replay_state);
}

window window_of_size(int which, int64_t length, int64_t size) {
    if (size > length) size = length;
    int64_t start = (length - size) * which / (WINDOW_COUNT - 1);
    return (window){start, start + size};
}

window window_of(int which, int64_t length, int64_t elements_per_row) {
    enum { ELEMENT_BUDGET = 1 << 15, MOST_ROWS = 8 };
    int64_t rows = 1;
    while (rows < MOST_ROWS && rows < length && (rows + 1) * elements_per_row <= ELEMENT_BUDGET)
        rows++;
    return window_of_size(which, length, rows);
}
