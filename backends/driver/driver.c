#include "backends/driver/driver.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    void *module, *function;
} driver_kernel;

/* The vendor's code from one of the table's functions, called with the device current. */
#define CALL(device, function, ...)                      \
    __extension__({                                      \
        const tern_driver_device *on_ = (device);        \
        intptr_t previous_;                              \
        int code_ = on_->driver->enter(on_, &previous_); \
        if (!code_) {                                    \
            code_ = on_->driver->function(__VA_ARGS__);  \
            on_->driver->leave(on_, previous_);          \
        }                                                \
        code_;                                           \
    })
#define CHECKED(device, action, ...) \
    tern_driver_check(driver_of(device), CALL(device, __VA_ARGS__), action)

/* A capture in the default mode, by any thread, is spoilt by calls that allocate, wait or poll.
 * Ours never depend on captured work, so they say so. */
#define RELAXED(device, ...)                           \
    __extension__({                                    \
        int mode_ = TERN_DRIVER_CAPTURE_RELAXED;       \
        CALL(device, capture_exchange_mode, &mode_);   \
        int relaxed_code_ = CALL(device, __VA_ARGS__); \
        CALL(device, capture_exchange_mode, &mode_);   \
        relaxed_code_;                                 \
    })

static const tern_driver *driver_of(const tern_driver_device *device) { return device->driver; }

tern_result tern_driver_check(const tern_driver *driver, int code, const char *action) {
    if (!code) return TERN_RESULT_OK;
    return tern_result_fail(code == TERN_DRIVER_NO_MEMORY ? TERN_RESULT_NO_MEMORY
                                                          : TERN_RESULT_FAILED,
                            "cannot %s: %s (%d)", action, driver->error_name(code), code);
}

tern_result tern_driver_open(tern_driver_device prototype, void **device) {
    tern_driver_device *opened = malloc(sizeof *opened);
    if (!opened) {
        prototype.driver->close(&prototype);
        return tern_result_no_host_memory();
    }
    *opened = prototype;
    *device = opened;
    return TERN_RESULT_OK;
}

static void close_device(void *device) {
    driver_of(device)->close(device);
    free(device);
}

static tern_result allocate(void *device, size_t size, bool pinned, tern_memory *memory) {
    void *address = NULL;
    int code =
        pinned ? RELAXED(device, allocate_pinned, &address, size, TERN_DRIVER_HOST_PORTABLE_MAPPED)
               : RELAXED(device, allocate, &address, size);
    *memory = (tern_memory){address, pinned ? address : NULL};
    return tern_driver_check(driver_of(device), code,
                             pinned ? "allocate pinned memory" : "allocate device memory");
}

static void release(void *device, tern_memory memory) {
    if (memory.host)
        RELAXED(device, release_pinned, memory.host);
    else
        RELAXED(device, release, memory.handle);
}

static tern_result stream_create(void *device, void **stream) {
    return CHECKED(device, "create a stream", stream_create, stream, TERN_DRIVER_NON_BLOCKING);
}

static tern_result stream_adopt(void *device, void *native, void **stream) {
    (void)device;
    *stream = native;
    return TERN_RESULT_OK;
}

static void stream_destroy(void *device, void *stream, bool adopted) {
    if (!adopted) CALL(device, stream_destroy, stream);
}

static void *stream_native(void *stream) { return stream; }

static tern_result stream_wait(void *device, void *stream) {
    return tern_driver_check(driver_of(device), RELAXED(device, stream_wait, stream),
                             "finish the stream's work");
}

static tern_result polled(void *device, int code, bool *done) {
    *done = code == 0;
    return tern_driver_check(driver_of(device), code == TERN_DRIVER_NOT_READY ? 0 : code, "poll");
}

static tern_result stream_poll(void *device, void *stream, bool *idle) {
    return polled(device, RELAXED(device, stream_poll, stream), idle);
}

/* While a blocking stream is captured, the default stream is as good as captured too. */
static bool stream_is_captured(void *device, void *stream) {
    int status = 0, code = CALL(device, stream_is_captured, stream, &status);
    return code ? code == TERN_DRIVER_CAPTURE_IMPLICIT : status != 0;
}

static tern_result event_create(void *device, void **event) {
    return CHECKED(device, "create an event", event_create, event, 0);
}

static void event_destroy(void *device, void *event) { CALL(device, event_destroy, event); }

static tern_result event_record(void *device, void *event, void *stream) {
    return CHECKED(device, "record an event", event_record, event, stream);
}

static tern_result event_precede(void *device, void *event, void *stream) {
    return CHECKED(device, "make a stream wait", stream_wait_event, stream, event, 0);
}

static tern_result event_wait(void *device, void *event) {
    return tern_driver_check(driver_of(device), RELAXED(device, event_wait, event),
                             "wait for an event");
}

static tern_result event_poll(void *device, void *event, bool *done) {
    return polled(device, RELAXED(device, event_poll, event), done);
}

static tern_result event_elapsed(void *device, void *start, void *end, double *seconds) {
    float milliseconds = 0;
    TERN_TRY(CHECKED(device, "time two events", event_elapsed, &milliseconds, start, end));
    *seconds = milliseconds * 1e-3;
    return TERN_RESULT_OK;
}

static void unload(void *device, void *kernel) {
    driver_kernel *loaded = kernel;
    if (loaded->module) CALL(device, module_unload, loaded->module);
    free(loaded);
}

static tern_result load_into(void *device, const tern_binary *binary, const char *entry,
                             int shared_bytes, driver_kernel *kernel) {
    TERN_TRY(CHECKED(device, "load a kernel", module_load, &kernel->module, binary->code));
    int code = CALL(device, module_function, &kernel->function, kernel->module, entry);
    if (code == TERN_DRIVER_NOT_FOUND)
        return tern_result_fail(TERN_RESULT_NOT_COMPILED, "the source has no kernel named %s",
                                entry);
    /* A driver that loads lazily runs out of memory only here. */
    TERN_TRY(tern_driver_check(driver_of(device), code, "load a kernel"));
    if (!driver_of(device)->raise_limits) return TERN_RESULT_OK;
    return CHECKED(device, "reserve shared memory", raise_limits, kernel->function, shared_bytes);
}

static tern_result load(void *device, const tern_binary *binary, const char *entry,
                        int shared_bytes, void **kernel) {
    driver_kernel *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return tern_result_no_host_memory();
    tern_result result = load_into(device, binary, entry, shared_bytes, loaded);
    if (result)
        unload(device, loaded);
    else
        *kernel = loaded;
    return result;
}

static tern_result launch(void *device, void *stream, tern_invocation *d) {
    if (d->groups * d->threads > driver_of(device)->max_grid_threads)
        return tern_result_fail(TERN_RESULT_INVALID,
                                "%" PRId64 " groups of %d threads are too many for one launch",
                                d->groups, d->threads);
    const driver_kernel *kernel = d->kernel;
    if (d->starts_early && driver_of(device)->launch_early)
        return CHECKED(device, "launch a kernel", launch_early, kernel->function, stream, d);
    return CHECKED(device, "launch a kernel", launch, kernel->function, (unsigned)d->groups, 1, 1,
                   (unsigned)d->threads, 1, 1, (unsigned)d->shared_bytes, stream, d->values, NULL);
}

static tern_result encode_map(void *device, void *handle, const tern_map_request *request,
                              tern_tensor_map *map) {
    return CHECKED(device, "describe a tensor to the copy engine", encode_map,
                   (char *)handle + request->offset, request, map);
}

static void *address_of(tern_place place) {
    return place.handle ? (char *)place.handle + place.offset : place.host;
}

static tern_result copy(void *device, void *stream, tern_place to, tern_place from, size_t size) {
    return CHECKED(device, "copy", copy, address_of(to), address_of(from), size, stream);
}

static tern_result capture_begin(void *device, void *stream) {
    return CHECKED(device, "begin a graph", capture_begin, stream, TERN_DRIVER_CAPTURE_RELAXED);
}

static tern_result capture_end(void *device, void *stream, void **graph) {
    void *captured = NULL;
    TERN_TRY(CHECKED(device, "end a graph", capture_end, stream, &captured));
    tern_result result = CHECKED(device, "build a graph", graph_instantiate, graph, captured, 0);
    CALL(device, graph_destroy, captured);
    return result;
}

static tern_result graph_launch(void *device, void *graph, void *stream) {
    return CHECKED(device, "launch a graph", instance_launch, graph, stream);
}

static void graph_destroy(void *device, void *graph) { CALL(device, instance_destroy, graph); }

const tern_device_calls tern_driver_calls = {
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .stream_create = stream_create,
    .stream_adopt = stream_adopt,
    .stream_destroy = stream_destroy,
    .stream_native = stream_native,
    .stream_wait = stream_wait,
    .stream_poll = stream_poll,
    .stream_is_captured = stream_is_captured,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_precede = event_precede,
    .event_wait = event_wait,
    .event_poll = event_poll,
    .event_elapsed = event_elapsed,
    .load = load,
    .unload = unload,
    .launch = launch,
    .copy = copy,
    .encode_map = encode_map,
    .capture_begin = capture_begin,
    .capture_end = capture_end,
    .graph_launch = graph_launch,
    .graph_destroy = graph_destroy,
};
