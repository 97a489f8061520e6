#include "api/runtime/stream.h"

#include <stdlib.h>
#include <tern/interop.h>

/* Takes over the backend's stream, even if it fails. */
static tern_status stream_around(tern_device *device, void *native, bool is_wrapped,
                                 tern_stream **stream) {
    tern_stream *made = malloc(sizeof *made);
    if (!made) {
        device->calls->stream_destroy(device->native, native, is_wrapped);
        return tern_no_host_memory();
    }
    *made = (tern_stream){
        .device = tern_device_retain(device),
        .native = native,
        .is_wrapped = is_wrapped,
        .timeline = {native, is_wrapped},
        .watched = {.device = device, .stream = native},
        .plan = {.device = device, .limits = &device->chip.limits, .tuning = &device->tuning}};
    tern_add_timeline(&device->retired, &made->timeline);
    *stream = made;
    return TERN_OK;
}

tern_status tern_stream_create(tern_device *device, tern_stream **stream) {
    TERN_ENTER_DEVICE(device);
    TERN_REQUIRE_GIVEN(stream);
    void *native;
    TERN_TRY(TERN_CALL(device, stream_create, &native));
    return stream_around(device, native, false, stream);
}

tern_status tern_stream_wrap(tern_device *device, void *native, tern_stream **stream) {
    TERN_ENTER_DEVICE(device);
    TERN_REQUIRE_GIVEN(stream);
    void *adopted;
    TERN_TRY(TERN_CALL(device, stream_adopt, native, &adopted));
    return stream_around(device, adopted, true, stream);
}

static bool is_captured(const tern_stream *stream) {
    return stream->device->calls->stream_is_captured(stream->device->native, stream->native);
}

void tern_stream_destroy(tern_stream *stream) {
    if (!stream || tern_is_forked()) return;
    tern_device *device = stream->device;
    if (stream->orders.count) tern_stream_set_preparing(stream, false);
    if (!is_captured(stream)) device->calls->stream_wait(device->native, stream->native);
    tern_remove_timeline(&device->retired, &stream->timeline);

    device->calls->stream_destroy(device->native, stream->native, stream->is_wrapped);
    tern_destroy_recording(stream->recording);
    tern_buffer_destroy(stream->scratch);
    tern_buffer_destroy(stream->given_scratch);
    tern_stop_watching(&stream->watched);
    tern_free_retired(&device->retired, TERN_IF_SETTLED);
    tern_release_plan(&stream->plan);
    free(stream);
    tern_device_close(device);
}

tern_device *tern_stream_device(const tern_stream *stream) {
    return stream ? stream->device : NULL;
}

void *tern_stream_native(tern_stream *stream) {
    if (!stream) return NULL;
    stream->timeline.is_shared = true;
    return stream->device->calls->stream_native(stream->native);
}

tern_status tern_check_not_recording(const tern_stream *stream) {
    TERN_REQUIRE(!stream->recording, "the stream is recording a graph; call tern_graph_end first");
    return TERN_OK;
}

/* Waits or polls. Once the stream is idle, frees what was waiting for it and reports bad data. */
static tern_status settle(tern_stream *stream, bool blocks, bool *idle) {
    tern_device *device = stream->device;
    TERN_TRY(tern_check_not_recording(stream));
    TERN_REQUIRE(!is_captured(stream), "the caller is capturing the stream; end the capture first");
    uint64_t retirements = device->retired.count;
    TERN_TRY(blocks ? TERN_CALL(device, stream_wait, stream->native)
                    : TERN_CALL(device, stream_poll, stream->native, idle));
    if (!*idle) return TERN_OK;
    if (stream->timeline.settled < retirements &&
        (blocks || tern_polls_see_all(&device->retired, &stream->timeline)))
        stream->timeline.settled = retirements;
    tern_status status = tern_report_faults(&stream->watched);
    tern_free_retired(&device->retired, TERN_IF_SETTLED);
    return status;
}

tern_status tern_stream_wait(tern_stream *stream) {
    TERN_ENTER(stream);
    return settle(stream, true, &(bool){true});
}

tern_status tern_stream_poll(tern_stream *stream, bool *idle) {
    TERN_ENTER(stream);
    TERN_REQUIRE_GIVEN(idle);
    return settle(stream, false, idle);
}

bool tern_stream_may_have_faults(const tern_stream *stream) {
    const tern_fault_watch *watch = &stream->watched;
    for (int i = 0; i < watch->count; i++) {
        const _Atomic uint32_t *words = watch->flags[i]->memory.host;
        if (!words) return true;
        for (size_t kind = 0; kind < watch->flags[i]->size / sizeof *words; kind++)
            if (words[kind]) return true;
    }
    return watch->unreported;
}

tern_status tern_stream_set_preparing(tern_stream *stream, bool preparing) {
    TERN_ENTER(stream);
    TERN_TRY(tern_check_not_recording(stream));
    stream->is_preparing = preparing;
    return preparing ? TERN_OK : tern_await_orders(&stream->device->kernels, &stream->orders);
}

size_t tern_stream_scratch_needed(const tern_stream *stream) {
    return stream ? stream->scratch_needed : 0;
}

tern_status tern_check_scratch(const tern_device *device, void *memory) {
    if (!device->backend->check_scratch) return TERN_OK;
    return tern_from_backend(device->backend->check_scratch(device->native, &device->chip, memory));
}

tern_status tern_stream_set_scratch(tern_stream *stream, tern_buffer *buffer) {
    TERN_ENTER(stream);
    if (buffer) {
        TERN_REQUIRE(buffer->device == stream->device && !buffer->memory.host,
                     "buffer is not device memory of the stream's device");
        TERN_REQUIRE(buffer->address % 256 == 0, "buffer starts at %p; expected a multiple of 256",
                     buffer->memory.handle);
        if (buffer->size) TERN_TRY(tern_check_scratch(stream->device, buffer->memory.handle));
        tern_buffer_retain(buffer);
    }
    tern_buffer_destroy(stream->given_scratch);
    stream->given_scratch = buffer;
    return TERN_OK;
}

tern_status tern_stream_set_scratch_allocator(tern_stream *stream, tern_allocate_callback allocate,
                                              tern_release_callback release, void *context) {
    TERN_ENTER(stream);
    stream->allocator.allocate = allocate;
    stream->allocator.release = release;
    stream->allocator.context = context;
    return TERN_OK;
}

tern_status tern_stream_set_candidate(tern_stream *stream, int rank) {
    TERN_ENTER(stream);
    TERN_REQUIRE(rank >= 0, "rank is %d; expected 0 or more", rank);
    stream->plan.candidate = rank, stream->plan.problem_count = 0;
    return TERN_OK;
}

tern_status tern_stream_save_candidate(tern_stream *stream) {
    TERN_ENTER(stream);
    const tern_plan *plan = &stream->plan;
    const tern_device *device = stream->device;
    TERN_REQUIRE(plan->problem_count, "no call has taken a candidate since one was set");
    TERN_REQUIRE(plan->problem_count <= TERN_MOST_TUNED_PROBLEMS,
                 "calls of over %d shapes have taken the candidate; tune them apart",
                 TERN_MOST_TUNED_PROBLEMS);
    return tern_save_choices(&device->kernels.cache, device->backend->name, &device->chip,
                             &device->setup.log, plan->problems, plan->problem_count,
                             plan->candidate);
}

const char *tern_stream_candidate_name(const tern_stream *stream) {
    return stream ? stream->plan.candidate_name : "";
}
