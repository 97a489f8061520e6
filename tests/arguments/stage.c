#include "tests/arguments/stage.h"

#include "api/runtime/buffer.h"
#include "api/runtime/choice.h"
#include "tests/gate/recorder.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

/* Most calls do nothing with most of their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct stage stage;

static tern_limits limits;
static const tern_backend *recorder;

static tern_result adopt(void *device, void *handle, size_t size) { return TERN_RESULT_OK; }

static tern_result allocate(void *device, size_t size, bool pinned, tern_memory *memory) {
    stage.requests++;
    return recorder->calls->allocate(device, size, pinned, memory);
}

static tern_result compile(void *device, const tern_chip *described, const tern_setup *setup,
                           tern_source source, tern_binary *binary) {
    stage.requests++;
    *binary = (tern_binary){0};
    return TERN_RESULT_OK;
}

static tern_result load(void *device, const tern_binary *binary, const char *entry,
                        int shared_bytes, void **kernel) {
    *kernel = (void *)(uintptr_t)++stage.requests; /* no two are alike */
    return TERN_RESULT_OK;
}

/* A driver would refuse a bad one only after the launches before it had written. */
static tern_result launch(void *device, void *stream, tern_invocation *d) {
    if (d->groups < 1 || d->groups > INT32_MAX || d->threads < 1 ||
        d->threads > limits.max_threads || d->shared_bytes < 0 ||
        d->shared_bytes > limits.shared_bytes)
        FAIL("a launch has %" PRId64 " groups of %d threads and %d shared bytes", d->groups,
             d->threads, d->shared_bytes);
    stage.requests++;
    stage.digest = (stage.digest * 1000003 + (uintptr_t)d->kernel) * 1000003 + (uint64_t)d->groups;
    return TERN_RESULT_OK;
}

static tern_result copy_now(void *device, tern_place to, tern_place from, size_t size) {
    stage.requests++;
    return TERN_RESULT_OK;
}

static tern_result copy(void *device, void *stream, tern_place to, tern_place from, size_t size) {
    return copy_now(device, to, from, size);
}

static tern_result create_event(void *device, void **event) {
    *event = device;
    return TERN_RESULT_OK;
}

static void destroy_event(void *device, void *event) {}

/* The gate's recorder, but that it counts instead of keeping sources. */
static const tern_backend *counter_for(const pose *posed) {
    static vendor maker;
    static chip any;
    static recording unused;
    static tern_backend backend;
    static tern_device_calls calls;
    maker.backend = posed->backend, limits = posed->chip->limits;
    any = (chip){posed->chip, &maker, posed->target, false};
    recorder = recorder_for(&any, &unused);
    backend = *recorder, calls = *recorder->calls;
    backend.has_pointers = strcmp(posed->backend, "opencl") != 0;
    backend.adopt = adopt, backend.compile = compile;
    backend.calls = &calls;
    calls.allocate = allocate, calls.load = load, calls.launch = launch;
    calls.copy = copy, calls.copy_now = copy_now;
    calls.event_create = create_event, calls.event_destroy = destroy_event;
    return &backend;
}

static tern_buffer *vast_buffer(tern_device *device, uintptr_t place) {
    tern_buffer *buffer;
    OK(tern_buffer_wrap(device, (void *)((place + 1) * VAST_BYTES), VAST_BYTES, &buffer));
    return buffer;
}

void open_stage(const pose *posed) {
    const tern_backend *backend = counter_for(posed);
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.cache_limit = "0", options.target = posed->target;
    options.log = "", options.compile_threads = "1";
    OK(tern_device_open_on(backend, 0, &options, &stage.device));
    OK(tern_device_open_on(backend, 0, &options, &stage.other_device));
    OK(tern_stream_create(stage.device, &stage.stream));
    for (uintptr_t i = 0; i < VAST_BUFFERS; i++) stage.vast[i] = vast_buffer(stage.device, i);
    stage.foreign = vast_buffer(stage.other_device, VAST_BUFFERS);
    stage.read_only = vast_buffer(stage.device, VAST_BUFFERS + 1);
    stage.read_only->is_read_only = true;
    OK(tern_buffer_create_pinned(stage.device, 4096, &stage.pinned));
}

void close_stage(void) {
    for (int i = 0; i < VAST_BUFFERS; i++) tern_buffer_destroy(stage.vast[i]);
    tern_buffer_destroy(stage.foreign);
    tern_buffer_destroy(stage.read_only);
    tern_buffer_destroy(stage.pinned);
    tern_stream_destroy(stage.stream);
    tern_device_close(stage.device);
    tern_device_close(stage.other_device);
    stage = (struct stage){0};
}

tern_tensor roomy(tern_dtype dtype, int rank, const int64_t *shape) {
    static unsigned made;
    tern_tensor t = {stage.vast[made++ % VAST_BUFFERS], VAST_BYTES / 2, dtype, rank, {0}, {0}, {0}};
    uint64_t stride = 1; /* which wraps if the shape is too large for any tensor */
    for (int axis = rank - 1; axis >= 0; stride *= (uint64_t)shape[axis--])
        t.shape[axis] = shape[axis], t.strides[axis] = (int64_t)stride;
    return t;
}

static struct times {
    int64_t count;
    double total, longest;
    const char *slowest;
} refused, taken;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

tern_status attempt(const char *name, tern_status (*call)(tern_stream *, const void *),
                    const void *args) {
    int64_t requests = stage.requests;
    size_t scratch = tern_stream_scratch_needed(stage.stream);
    double start = now();
    tern_status status = call(stage.stream, args);
    double seconds = now() - start;
    if (status == TERN_ERROR_INVALID_ARGUMENT &&
        (stage.requests != requests || tern_stream_scratch_needed(stage.stream) != scratch))
        FAIL("\"%s\" came after work for the device", tern_last_error());

    struct times *times = status == TERN_ERROR_INVALID_ARGUMENT ? &refused : &taken;
    uint64_t digest = stage.digest;
    /* A record must be set again, since the process may have been paused. */
    for (int again = 0; again < 2 && seconds > times->longest; again++) {
        start = now();
        call(stage.stream, args);
        seconds = fmin(seconds, now() - start);
    }
    stage.digest = digest;
    if (seconds > times->longest) times->longest = seconds, times->slowest = name;
    times->count++, times->total += seconds;
    return status;
}

static void report(const char *what, const struct times *times) {
    if (times->count)
        printf("%" PRId64 " calls %s, in a mean of %.1f us; the slowest, of %s, in %.0f us\n",
               times->count, what, times->total / (double)times->count * 1e6, times->slowest,
               times->longest * 1e6);
}

void report_times(void) { report("refused", &refused), report("taken", &taken); }
