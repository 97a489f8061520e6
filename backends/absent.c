#include "backends/absent.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Most calls do nothing with most of their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static tern_result refuse(void) {
    return tern_result_fail(TERN_RESULT_INVALID,
                            "the chip is absent, and runs nothing; let the stream prepare");
}

/* Device memory is only an address, but plans look at its alignment and at overlaps. */
static tern_result allocate(void *device, size_t size, bool pinned, tern_memory *memory) {
    static atomic_uintptr_t next = 256;
    void *host = pinned ? calloc(1, size) : NULL;
    if (pinned && !host) return tern_result_no_host_memory();
    *memory = (tern_memory){(void *)atomic_fetch_add(&next, size / 256 * 256 + 256), host};
    return TERN_RESULT_OK;
}

static void release(void *device, tern_memory memory) { free(memory.host); }

static tern_result create(void *device, void **handle) { return *handle = device, TERN_RESULT_OK; }
static tern_result adopt(void *device, void *native, void **stream) { return refuse(); }
static void destroy(void *device, void *handle) {}
static void destroy_stream(void *device, void *stream, bool adopted) {}
static void close_device(void *device) {}
static void *native_of(void *stream) { return NULL; }
static bool is_captured(void *device, void *stream) { return false; }
static tern_result wait_for(void *device, void *handle) { return TERN_RESULT_OK; }
static tern_result order(void *device, void *event, void *stream) { return TERN_RESULT_OK; }

static tern_result poll_it(void *device, void *handle, bool *done) {
    return *done = true, TERN_RESULT_OK;
}

static tern_result elapsed(void *device, void *start, void *end, double *seconds) {
    return refuse();
}

static tern_result load(void *device, const tern_binary *binary, const char *entry,
                        int shared_bytes, void **kernel) {
    return create(device, kernel);
}

static tern_result launch(void *device, void *stream, tern_invocation *dispatch) {
    return refuse();
}

static tern_result copy(void *device, void *stream, tern_place to, tern_place from, size_t size) {
    return to.host ? refuse() : TERN_RESULT_OK;
}

static tern_result encode_map(void *device, void *handle, const tern_map_request *request,
                              tern_tensor_map *map) {
    return TERN_RESULT_OK;
}

const tern_device_calls tern_absent_calls = {
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .stream_create = create,
    .stream_adopt = adopt,
    .stream_destroy = destroy_stream,
    .stream_native = native_of,
    .stream_wait = wait_for,
    .stream_poll = poll_it,
    .stream_is_captured = is_captured,
    .event_create = create,
    .event_destroy = destroy,
    .event_record = order,
    .event_precede = order,
    .event_wait = wait_for,
    .event_poll = poll_it,
    .event_elapsed = elapsed,
    .load = load,
    .unload = destroy,
    .launch = launch,
    .copy = copy,
    .encode_map = encode_map,
};
