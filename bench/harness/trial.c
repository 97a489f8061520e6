#include "bench/harness/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One thing that a trial owns: a tensor with its buffer, an expectation, or host memory. */
typedef struct possession {
    struct possession *next;
    tern_tensor tensor;
    bool is_output;
    const tern_tensor *gathered_from;
    ref_expectation *expected;
    max_align_t memory[];
} possession;

static possession *acquire(trial *t, size_t memory) {
    possession *p = calloc(1, sizeof *p + memory);
    if (!p) {
        fputs("out of host memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    p->next = t->possessions;
    return t->possessions = p;
}

void *trial_host_memory(trial *t, size_t size) { return acquire(t, size)->memory; }

void *trial_keep(trial *t, const void *value, size_t size) {
    return memcpy(trial_host_memory(t, size), value, size);
}

void trial_free(trial *t) {
    bool had_buffers = t->device_bytes > 0 || t->work.device_bytes;
    lm_free(&t->work);
    while (t->possessions) {
        possession *p = t->possessions;
        t->possessions = p->next;
        tern_buffer_destroy(p->tensor.buffer);
        free(p);
    }
    t->device_bytes = 0;
    /* Frees are deferred, and the next to need the memory may be another process. */
    if (had_buffers) trial_ok(t, tern_stream_wait(t->rig->stream));
}

void trial_fail(trial *t, trial_outcome outcome, const char *format, ...) {
    if (t->outcome) return;
    t->outcome = outcome;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(t->message, sizeof t->message, format, arguments);
    va_end(arguments);
}

static bool note(trial *t, tern_status status, const char *message) {
    trial_outcome outcome = status == TERN_ERROR_OUT_OF_MEMORY ? TRIAL_TOO_LARGE : TRIAL_FAILED;
    if (status) trial_fail(t, outcome, "%s", message);
    return !t->outcome;
}

bool trial_ok(trial *t, tern_status status) { return note(t, status, tern_last_error()); }
bool trial_work_is_ok(trial *t) { return note(t, t->work.status, t->work.message); }

int64_t trial_parameter(trial *t, const char *name) {
    const parameter *p = workload_parameter(t->workload, name);
    if (p) return t->small ? p->small : p->full;
    trial_fail(t, TRIAL_FAILED, "the workload has no parameter '%s'", name);
    return 1;
}

bool trial_has(const trial *t, workload_passes pass) { return t->workload->passes & pass; }

static int64_t byte_count(const tern_tensor *x) {
    return count_elements(x) * (int64_t)tern_dtype_size(x->dtype);
}

void trial_moves(trial *t, const tern_tensor *const *tensors, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tensors[i]) t->bytes += byte_count(tensors[i]);
}

/* Counts for itself, because a driver may promise memory that it doesn't have. */
static possession *create(trial *t, tern_dtype dtype, tensor_shape shape) {
    const tern_device_info *info = &t->rig->info;
    double bytes = (double)tern_dtype_size(dtype); /* a user's sizes may overflow an integer */
    for (int axis = 0; axis < shape.rank; axis++) bytes *= (double)shape.sizes[axis];
    t->device_bytes += bytes;
    if (bytes > (double)info->largest_buffer)
        trial_fail(t, TRIAL_TOO_LARGE, "a tensor has %.0f MB, and the largest buffer %.0f MB",
                   bytes / 1e6, (double)info->largest_buffer / 1e6);
    if (t->device_bytes + (double)t->work.device_bytes > (double)info->memory)
        trial_fail(t, TRIAL_TOO_LARGE, "the tensors need more than the device's %.0f MB",
                   (double)info->memory / 1e6);
    possession *p = acquire(t, 0);
    if (!t->outcome)
        trial_ok(t, tern_tensor_create(t->rig->device, dtype, shape.rank, shape.sizes, &p->tensor));
    return p;
}

const tern_tensor *trial_input(trial *t, tern_dtype dtype, tensor_shape shape) {
    possession *p = create(t, dtype, shape);
    if (!t->outcome) trial_ok(t, rig_fill_normal(t->rig, &p->tensor, ++t->seed, 1));
    return &p->tensor;
}

const tern_tensor *trial_output(trial *t, tern_dtype dtype, tensor_shape shape) {
    possession *p = create(t, dtype, shape);
    p->is_output = true;
    if (!t->outcome) trial_ok(t, rig_fill_normal(t->rig, &p->tensor, 0, NAN));
    return &p->tensor;
}

const tern_tensor *trial_upload(trial *t, tern_dtype dtype, tensor_shape shape, const void *data) {
    const tern_tensor *x = &create(t, dtype, shape)->tensor;
    tern_stream *stream = t->rig->stream;
    if (!t->outcome && trial_ok(t, tern_upload(stream, x->buffer, 0, data, (size_t)byte_count(x))))
        trial_ok(t, tern_stream_wait(stream));
    return x;
}

int64_t *trial_draw(trial *t, int64_t count, int64_t below) {
    int64_t *drawn = trial_host_memory(t, (size_t)count * sizeof *drawn);
    uint64_t state = ++t->seed;
    for (int64_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u; /* Knuth's generator */
        drawn[i] = (int64_t)(state >> 32) % below;
    }
    return drawn;
}

static tern_tensor *new_view(trial *t, const tern_tensor *x) {
    if (!x) return NULL;
    tern_tensor *view = trial_host_memory(t, sizeof *view);
    *view = *x;
    return view;
}

const tern_tensor *trial_slice(trial *t, const tern_tensor *x, int axis, int64_t start,
                               int64_t stop) {
    tern_tensor *view = new_view(t, x);
    if (view) trial_ok(t, tern_tensor_slice(view, axis, start, stop, view));
    return view;
}

const tern_tensor *trial_select(trial *t, const tern_tensor *x, int axis, int64_t index) {
    tern_tensor *view = new_view(t, x);
    if (view) trial_ok(t, tern_tensor_select(view, axis, index, view));
    return view;
}

const tern_tensor *trial_move_axis(trial *t, const tern_tensor *x, int from, int to) {
    tern_tensor *view = new_view(t, x);
    for (int axis = from; view && axis < to; axis++)
        trial_ok(t, tern_tensor_transpose(view, axis, axis + 1, view));
    return view;
}

static void gather(trial *t, const possession *p) {
    if (!t->outcome && p->gathered_from)
        trial_ok(t, rig_gather(t->rig, p->tensor.buffer, p->gathered_from));
}

const tern_tensor *trial_columns(trial *t, const tern_tensor *matrix, window columns) {
    if (!matrix) return NULL;
    possession *p = create(t, matrix->dtype, SHAPE(matrix->shape[0], columns.stop - columns.start));
    p->gathered_from = trial_slice(t, matrix, 1, columns.start, columns.stop);
    gather(t, p);
    return &p->tensor;
}

void trial_set_up(trial *t) {
    t->work = (lm_work){.device = t->rig->device, .stream = t->rig->stream};
    if (!t->outcome) t->state = t->workload->family->set_up(t);
}

void trial_call(trial *t) {
    if (!t->outcome) t->workload->family->call(t, t->state);
}

void trial_expect(trial *t, ref_expectation *expected) {
    acquire(t, 0)->expected = expected;
    t->unverified++;
}

void trial_verify(trial *t, const char *prefix) {
    if (!t->unverified) return;
    t->unverified = 0;
    for (possession *p = t->possessions; p; p = p->next) gather(t, p);
    for (possession *p = t->possessions; p; p = p->next) {
        const char *wrong = p->expected ? ref_verify(p->expected) : NULL;
        p->expected = NULL, p->gathered_from = NULL;
        if (wrong) trial_fail(t, TRIAL_WRONG, "%s%s", prefix, wrong);
    }
}

static void check_written(trial *t, const tern_tensor *output) {
    int64_t index = -1;
    if (!t->outcome && trial_ok(t, rig_find_nan(t->rig, output, &index)) && index >= 0)
        trial_fail(t, TRIAL_WRONG, "element %" PRId64 " of an output of %" PRId64 " is NaN", index,
                   count_elements(output));
}

void trial_replay(trial *t, tern_graph *calls) {
    if (t->outcome) return;
    t->workload->family->expect(t, t->state);
    if (trial_ok(t, tern_graph_launch(t->rig->stream, calls)))
        trial_ok(t, tern_stream_wait(t->rig->stream));
    trial_verify(t, "");
    for (possession *p = t->possessions; p; p = p->next)
        if (p->is_output) check_written(t, &p->tensor);
    if (t->after_replay && !t->outcome) t->after_replay(t, t->after_replay_state);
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
