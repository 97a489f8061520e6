#include "api/runtime/retire.h"

#include <stdlib.h>

void tern_add_timeline(tern_retired_list *list, tern_timeline *timeline) {
    pthread_mutex_lock(&list->lock);
    timeline->settled = list->count;
    timeline->next = list->timelines;
    list->timelines = timeline;
    pthread_mutex_unlock(&list->lock);
}

void tern_remove_timeline(tern_retired_list *list, tern_timeline *timeline) {
    pthread_mutex_lock(&list->lock);
    tern_timeline **link = &list->timelines;
    while (*link != timeline) link = &(*link)->next;
    *link = timeline->next;
    pthread_mutex_unlock(&list->lock);
}

void tern_release_memory(const tern_retired_list *list, tern_memory memory, bool is_wrapped) {
    if (!is_wrapped)
        list->backend->calls->release(list->native, memory);
    else if (list->backend->disown)
        list->backend->disown(memory.handle);
}

void tern_free_now(const tern_retired_list *list, tern_buffer *buffer) {
    tern_release_memory(list, buffer->memory, buffer->is_wrapped);
    if (buffer->give_back) buffer->give_back(buffer->owner);
    free(buffer);
}

static bool is_idle(const tern_retired_list *list, const tern_timeline *stream,
                    tern_patience patience) {
    const tern_device_calls *calls = list->backend->calls;
    /* Asking a stream under the caller's capture would spoil the capture. */
    if (patience == TERN_IF_SETTLED || calls->stream_is_captured(list->native, stream->native))
        return false;
    if (patience == TERN_AFTER_WAITING) return !calls->stream_wait(list->native, stream->native);
    bool idle = false;
    return tern_polls_see_all(list, stream) &&
           !calls->stream_poll(list->native, stream->native, &idle) && idle;
}

/* A small buffer, or a graph, costs the driver more than its size says. */
static uint64_t weight_of(const tern_buffer *buffer) {
    enum { LEAST = 1 << 20 };
    return buffer->size > LEAST ? buffer->size : LEAST;
}

/* Unlinks the buffers that no stream can still be using. */
static tern_buffer *take_unused(tern_retired_list *list, tern_patience patience) {
    uint64_t latest = list->count, passed = latest;
    for (tern_timeline *stream = list->timelines; stream; stream = stream->next) {
        if (stream->settled < latest && is_idle(list, stream, patience)) stream->settled = latest;
        if (stream->settled < passed) passed = stream->settled;
    }
    tern_buffer **link = &list->buffers;
    while (*link && (*link)->retirement > passed) link = &(*link)->next_retired;
    tern_buffer *unused = *link;
    *link = NULL;
    for (const tern_buffer *buffer = unused; buffer; buffer = buffer->next_retired)
        list->weight -= weight_of(buffer);
    return unused;
}

void tern_free_retired(tern_retired_list *list, tern_patience patience) {
    pthread_mutex_lock(&list->lock);
    tern_buffer *unused = list->buffers ? take_unused(list, patience) : NULL;
    pthread_mutex_unlock(&list->lock);
    while (unused) { /* outside the lock: a DLPack deleter may call us */
        tern_buffer *next = unused->next_retired;
        tern_free_now(list, unused);
        unused = next;
    }
}

void tern_retire(tern_retired_list *list, tern_buffer *buffer) {
    pthread_mutex_lock(&list->lock);
    /* A stream that is never idle would let them pile up until the device is full. */
    bool is_piled_up = list->weight > list->device_bytes / 16;
    list->weight += weight_of(buffer);
    buffer->retirement = ++list->count;
    buffer->next_retired = list->buffers;
    list->buffers = buffer;
    pthread_mutex_unlock(&list->lock);
    tern_free_retired(list, is_piled_up ? TERN_AFTER_WAITING : TERN_AFTER_POLLING);
}
