/* An event marks a point in a stream. One that was never recorded counts as done. */
#ifndef TERN_EVENT_H
#define TERN_EVENT_H

#include <tern/base.h>

TERN_API tern_status tern_event_create(tern_device *device, tern_event **event);
TERN_API void tern_event_destroy(tern_event *event);

/* Moves the event behind all that is now on the stream. */
TERN_API tern_status tern_event_record(tern_stream *stream, tern_event *event);

TERN_API tern_status tern_event_wait(tern_event *event);
TERN_API tern_status tern_event_poll(tern_event *event, bool *done);

/* Waits for both events, then gives the device's time between them. */
TERN_API tern_status tern_event_elapsed(tern_event *start, tern_event *end, double *seconds);

/* Later work on the stream waits for the event. The host doesn't. */
TERN_API tern_status tern_stream_wait_event(tern_stream *stream, tern_event *event);

#endif
