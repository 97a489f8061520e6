#include "api/runtime/stream.h"

#include <stdlib.h>
#include <tern/event.h>

struct tern_event {
    tern_device *device;
    void *native;
    bool is_recorded;
};

tern_status tern_event_create(tern_device *device, tern_event **event) {
    TERN_ENTER_DEVICE(device);
    TERN_REQUIRE_GIVEN(event);
    tern_event *made = calloc(1, sizeof *made);
    tern_status status =
        made ? TERN_CALL(device, event_create, &made->native) : tern_no_host_memory();
    if (status) return free(made), status;
    made->device = tern_device_retain(device);
    *event = made;
    return TERN_OK;
}

void tern_event_destroy(tern_event *event) {
    if (!event || tern_is_forked()) return;
    event->device->calls->event_destroy(event->device->native, event->native);
    tern_device_close(event->device);
    free(event);
}

static tern_status check_pair(const tern_event *event, const tern_stream *stream) {
    TERN_REQUIRE_GIVEN(stream);
    TERN_REQUIRE(event->device == stream->device, "the event is of another device than the stream");
    return tern_check_not_recording(stream);
}

tern_status tern_event_record(tern_stream *stream, tern_event *event) {
    TERN_ENTER(event);
    TERN_TRY(check_pair(event, stream));
    if (stream->is_preparing) return TERN_OK;
    TERN_TRY(TERN_CALL(event->device, event_record, event->native, stream->native));
    event->is_recorded = true;
    return TERN_OK;
}

tern_status tern_stream_wait_event(tern_stream *stream, tern_event *event) {
    TERN_ENTER(event);
    TERN_TRY(check_pair(event, stream));
    if (stream->is_preparing || !event->is_recorded) return TERN_OK;
    return TERN_CALL(event->device, event_precede, event->native, stream->native);
}

tern_status tern_event_wait(tern_event *event) {
    TERN_ENTER(event);
    return event->is_recorded ? TERN_CALL(event->device, event_wait, event->native) : TERN_OK;
}

tern_status tern_event_poll(tern_event *event, bool *done) {
    TERN_ENTER(event);
    TERN_REQUIRE_GIVEN(done);
    *done = true;
    return event->is_recorded ? TERN_CALL(event->device, event_poll, event->native, done) : TERN_OK;
}

tern_status tern_event_elapsed(tern_event *start, tern_event *end, double *seconds) {
    TERN_ENTER(start);
    TERN_REQUIRE(end && seconds, "end or seconds is NULL");
    TERN_REQUIRE(start->device == end->device, "the events are of different devices");
    TERN_REQUIRE(start->is_recorded && end->is_recorded, "%s was never recorded",
                 start->is_recorded ? "end" : "start");
    TERN_TRY(TERN_CALL(start->device, event_wait, start->native));
    TERN_TRY(TERN_CALL(end->device, event_wait, end->native));
    return TERN_CALL(start->device, event_elapsed, start->native, end->native, seconds);
}
