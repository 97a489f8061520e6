#include "tests/gate/recorder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Most calls do nothing with most of their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static const chip *pose;
static recording *kept;

static tern_result start(const tern_setup *setup, int *device_count) {
    *device_count = 1;
    return TERN_RESULT_OK;
}

static tern_result describe(int index, tern_chip *described) {
    *described = *pose->described;
    described->memory = described->largest_buffer = UINT64_C(1) << 40;
    return TERN_RESULT_OK;
}

static tern_result open_device(int index, void **device) {
    *device = kept;
    return TERN_RESULT_OK;
}

/* The "binary" is the source itself, which load() records. Its last byte says how it divides. */
static tern_result compile(void *device, const tern_chip *described, const tern_setup *setup,
                           tern_source source, tern_binary *binary) {
    *binary = (tern_binary){.code = strdup(source.text), .size = strlen(source.text) + 1};
    if (!binary->code) return tern_result_no_host_memory();
    ((char *)binary->code)[binary->size - 1] = (char)source.divides_roughly;
    return TERN_RESULT_OK;
}

static tern_result load(void *device, const tern_binary *binary, const char *entry,
                        int shared_bytes, void **kernel) {
    variant *v = *kernel = malloc(sizeof *v);
    if (!v) return tern_result_no_host_memory();
    *(kept->newest ? &kept->newest->next : &kept->variants) = v, kept->newest = v;
    const char *text = binary->code;
    *v = (variant){.entry = strdup(entry),
                   .text = strndup(text, binary->size - 1),
                   .dynamic_shared_bytes = shared_bytes,
                   .divides_roughly = text[binary->size - 1]};
    return v->entry && v->text ? TERN_RESULT_OK : tern_result_no_host_memory();
}

static tern_result launch(void *device, void *stream, tern_invocation *dispatch) {
    if (kept->is_timing) ((variant *)dispatch->kernel)->is_tuned = true;
    return TERN_RESULT_OK;
}

/* Device memory is only an address, but plans look at its alignment and at overlaps. */
static tern_result allocate(void *device, size_t size, bool pinned, tern_memory *memory) {
    static uintptr_t next = 256;
    void *host = pinned ? calloc(1, size) : NULL;
    if (pinned && !host) return tern_result_no_host_memory();
    *memory = (tern_memory){(void *)next, host};
    next += size / 256 * 256 + 256;
    return TERN_RESULT_OK;
}

static void release(void *device, tern_memory memory) { free(memory.host); }

static tern_result create_stream(void *device, void **stream) {
    *stream = device;
    return TERN_RESULT_OK;
}

static tern_result poll_stream(void *device, void *stream, bool *idle) {
    *idle = true;
    return TERN_RESULT_OK;
}

static tern_result copy(void *device, void *stream, tern_place to, tern_place from, size_t size) {
    return TERN_RESULT_OK;
}

static tern_result encode_map(void *device, void *handle, const tern_map_request *request,
                              tern_tensor_map *map) {
    return TERN_RESULT_OK;
}

static tern_result wait_for_stream(void *device, void *stream) { return TERN_RESULT_OK; }
static bool is_captured(void *device, void *stream) { return false; }
static void destroy_stream(void *device, void *stream, bool adopted) {}
static void unload(void *device, void *kernel) {}
static void close_device(void *device) {}

/* What ops and copies need: no events, graphs or wrapped handles. */
static const tern_device_calls calls = {
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .stream_create = create_stream,
    .stream_destroy = destroy_stream,
    .stream_wait = wait_for_stream,
    .stream_poll = poll_stream,
    .stream_is_captured = is_captured,
    .load = load,
    .unload = unload,
    .launch = launch,
    .copy = copy,
    .encode_map = encode_map,
};

const tern_backend *recorder_for(const chip *posed, recording *into) {
    static tern_backend backend = {.has_pointers = true,
                                   .start = start,
                                   .describe = describe,
                                   .open = open_device,
                                   .compile = compile,
                                   .calls = &calls};
    backend.name = posed->vendor->backend;
    pose = posed;
    kept = into;
    return &backend;
}

void recording_free(recording *r) {
    while (r->variants) {
        variant *v = r->variants;
        r->variants = v->next;
        free(v->entry);
        free(v->text);
        free(v);
    }
}
