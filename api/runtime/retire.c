#include "api/runtime/retire.h"

#include "api/runtime/stream.h"

static bool is_idle(tern_stream *stream, tern_patience patience) {
    const tern_device *device = stream->device;
    /* Asking a stream under the caller's capture would spoil the capture. */
    if (patience == TERN_IF_SETTLED ||
        device->calls->stream_is_captured(device->native, stream->native))
        return false;
    if (patience == TERN_AFTER_WAITING)
        return !device->calls->stream_wait(device->native, stream->native);
    bool idle = false;
    return tern_polls_see_all(stream) &&
           !device->calls->stream_poll(device->native, stream->native, &idle) && idle;
}

/* A small buffer, or a graph, costs the driver more than its size says. */
static uint64_t weight_of(const tern_buffer *buffer) {
    enum { LEAST = 1 << 20 };
    return buffer->size > LEAST ? buffer->size : LEAST;
}

/* Unlinks the buffers that no stream can still be using. */
static tern_buffer *take_unused(tern_device *device, tern_patience patience) {
    uint64_t latest = device->retirements, passed = latest;
    for (tern_stream *stream = device->streams; stream; stream = stream->next) {
        if (stream->settled < latest && is_idle(stream, patience)) stream->settled = latest;
        if (stream->settled < passed) passed = stream->settled;
    }
    tern_buffer **link = &device->retired;
    while (*link && (*link)->retirement > passed) link = &(*link)->next_retired;
    tern_buffer *unused = *link;
    *link = NULL;
    for (const tern_buffer *buffer = unused; buffer; buffer = buffer->next_retired)
        device->retired_weight -= weight_of(buffer);
    return unused;
}

void tern_free_retired(tern_device *device, tern_patience patience) {
    pthread_mutex_lock(&device->lock);
    tern_buffer *unused = device->retired ? take_unused(device, patience) : NULL;
    pthread_mutex_unlock(&device->lock);
    while (unused) { /* outside the lock: a DLPack deleter may call us */
        tern_buffer *next = unused->next_retired;
        tern_buffer_free(unused);
        unused = next;
    }
}

void tern_retire(tern_buffer *buffer) {
    tern_device *device = buffer->device;
    pthread_mutex_lock(&device->lock);
    /* A stream that is never idle would let them pile up until the device is full. */
    bool is_piled_up = device->retired_weight > device->chip.memory / 16;
    device->retired_weight += weight_of(buffer);
    buffer->retirement = ++device->retirements;
    buffer->next_retired = device->retired;
    device->retired = buffer;
    pthread_mutex_unlock(&device->lock);
    tern_free_retired(device, is_piled_up ? TERN_AFTER_WAITING : TERN_AFTER_POLLING);
}
