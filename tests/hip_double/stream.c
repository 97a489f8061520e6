#include "tests/hip_double/stream.h"

#include "tests/hip_double/device.h"

#include <stdlib.h>

static stream defaults[DEVICE_COUNT] = {{.device = 0, .next = &defaults[1]}, {.device = 1}};
static stream *streams = defaults;
static _Thread_local hipStreamCaptureMode thread_mode = hipStreamCaptureModeGlobal;

static stream **link_to(hipStream_t handle) {
    for (stream **link = &streams; *link; link = &(*link)->next)
        if (*link == handle) return link;
    die("%p is not a stream, or has been destroyed", handle);
}

stream *stream_of(hipStream_t handle) {
    return handle ? *link_to(handle) : &defaults[current_device()];
}

hipError_t stream_submit(stream *s, work *item) {
    if (s->capture.status == hipStreamCaptureStatusInvalidated)
        return hipErrorStreamCaptureInvalidated;
    queue_push(s->capture.status ? &s->capture.recorded : &s->pending, item);
    s->was_polled = false;
    return hipSuccess;
}

hipError_t stream_submit_new(stream *s, work *item) {
    hipError_t code = stream_submit(s, item);
    work_release(item);
    return code;
}

void stream_step(stream *s) {
    work *item = queue_pop(&s->pending);
    hipError_t failure = item->run(item);
    if (!s->failure) s->failure = failure;
    work_release(item);
}

hipError_t stream_take_failure(stream *s) {
    hipError_t failure = s->failure;
    s->failure = hipSuccess;
    return failure;
}

static hipError_t finish(stream *s) {
    while (s->pending.first) stream_step(s);
    return stream_take_failure(s);
}

bool all_streams_are_idle(void) {
    for (const stream *s = streams; s; s = s->next)
        if (s->pending.first) return false;
    return true;
}

hipError_t refuse_if_captured(stream *s, const char *call) {
    if (!s->capture.status) return hipSuccess;
    s->capture.status = hipStreamCaptureStatusInvalidated;
    return refuse(hipErrorStreamCaptureUnsupported, "%s has spoilt a capture", call);
}

hipError_t refuse_if_unsafe(const char *call) {
    if (thread_mode == hipStreamCaptureModeRelaxed) return hipSuccess;
    for (stream *s = streams; s; s = s->next) {
        bool is_ours = pthread_equal(s->capture.thread, pthread_self());
        bool are_both_global = s->capture.mode == hipStreamCaptureModeGlobal &&
                               thread_mode == hipStreamCaptureModeGlobal;
        if (is_ours ? s->capture.mode != hipStreamCaptureModeRelaxed : are_both_global)
            TERN_TRY(refuse_if_captured(s, call));
    }
    return hipSuccess;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
    hipStreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return hipSuccess;
}

/* No stream waits for the default one, whatever its flags. */
hipError_t hipStreamCreateWithFlags(hipStream_t *handle, unsigned flags) {
    HOLD_LOCK;
    if (flags > hipStreamNonBlocking) return hipErrorInvalidValue;
    stream *s = allocate(sizeof *s);
    s->device = current_device();
    s->next = streams;
    *handle = streams = s;
    return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t handle) {
    HOLD_LOCK;
    if (!handle) return hipErrorInvalidHandle;
    stream *s = stream_of(handle);
    finish(s);
    queue_clear(&s->capture.recorded);
    *link_to(s) = s->next;
    free(s);
    return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t handle) {
    HOLD_LOCK;
    stream *s = stream_of(handle);
    TERN_TRY(refuse_if_captured(s, __func__));
    TERN_TRY(refuse_if_unsafe(__func__));
    return finish(s);
}

hipError_t hipStreamQuery(hipStream_t handle) {
    HOLD_LOCK;
    stream *s = stream_of(handle);
    TERN_TRY(refuse_if_captured(s, __func__));
    TERN_TRY(refuse_if_unsafe(__func__));
    if (!s->pending.first || s->was_polled) return finish(s);
    s->was_polled = true;
    return hipErrorNotReady;
}
