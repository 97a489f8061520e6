#include "tests/gate/recorder.h"

#include "backends/absent.h"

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

static tern_result copy(void *device, void *stream, tern_place to, tern_place from, size_t size) {
    return TERN_RESULT_OK;
}

const tern_backend *recorder_for(const chip *posed, recording *into) {
    static tern_device_calls calls;
    calls = tern_absent_calls, calls.load = load, calls.launch = launch, calls.copy = copy;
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
