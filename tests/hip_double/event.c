/* Events. Each record puts a new mark in a stream, and a wait is for the mark of that moment. */
#include "tests/hip_double/device.h"
#include "tests/hip_double/stream.h"

#include <stdlib.h>
#include <time.h>

typedef struct {
    work work;
    stream *stream; /* NULL once passed */
    bool is_captured, was_polled;
    struct timespec time;
} mark;

typedef struct {
    work work;
    mark *mark;
} wait_for_mark;

typedef struct {
    int device;
    mark *latest; /* NULL until recorded */
} event;

static hipError_t pass_mark(work *self) {
    mark *m = (mark *)self;
    m->stream = NULL;
    clock_gettime(CLOCK_MONOTONIC, &m->time);
    return hipSuccess;
}

/* Runs nothing that comes after the mark. */
static hipError_t reach(const mark *m) {
    stream *s = m ? m->stream : NULL;
    if (!s) return hipSuccess;
    while (m->stream) stream_step(s);
    return stream_take_failure(s);
}

static hipError_t run_wait(work *self) { return reach(((wait_for_mark *)self)->mark); }

static void clean_up_wait(work *self) { work_release(&((wait_for_mark *)self)->mark->work); }

static hipError_t refuse_captured_event(const event *e) {
    return e->latest && e->latest->is_captured ? hipErrorCapturedEvent : hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *handle, unsigned flags) {
    if (flags) return refuse(hipErrorInvalidValue, "event flags are not modelled");
    event *e = allocate(sizeof *e);
    e->device = current_device();
    *handle = e;
    return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t handle) {
    HOLD_LOCK;
    event *e = handle;
    if (e->latest) work_release(&e->latest->work);
    free(e);
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t handle, hipStream_t stream_handle) {
    HOLD_LOCK;
    event *e = handle;
    stream *s = stream_of(stream_handle);
    if (s->device != e->device)
        return refuse(hipErrorInvalidHandle, "the event and the stream are on different devices");
    if (e->latest) work_release(&e->latest->work);
    e->latest = work_create(sizeof(mark), pass_mark, NULL);
    e->latest->stream = s;
    e->latest->is_captured = s->capture.status != hipStreamCaptureStatusNone;
    return stream_submit(s, &e->latest->work);
}

hipError_t hipStreamWaitEvent(hipStream_t stream_handle, hipEvent_t handle, unsigned flags) {
    HOLD_LOCK;
    mark *m = ((event *)handle)->latest;
    stream *s = stream_of(stream_handle);
    if (flags) return hipErrorInvalidValue;
    if (!m) return hipSuccess;
    if (m->is_captured && m->stream == s) return hipSuccess;
    if (m->is_captured)
        return refuse(hipErrorCapturedEvent, "a capture of several streams is not modelled");
    TERN_TRY(refuse_if_captured(s, __func__));

    wait_for_mark *wait = work_create(sizeof *wait, run_wait, clean_up_wait);
    wait->mark = m;
    m->work.references++;
    return stream_submit_new(s, &wait->work);
}

hipError_t hipEventSynchronize(hipEvent_t handle) {
    HOLD_LOCK;
    const event *e = handle;
    TERN_TRY(refuse_captured_event(e));
    TERN_TRY(refuse_if_unsafe(__func__));
    return reach(e->latest);
}

hipError_t hipEventQuery(hipEvent_t handle) {
    HOLD_LOCK;
    mark *m = ((event *)handle)->latest;
    TERN_TRY(refuse_captured_event(handle));
    TERN_TRY(refuse_if_unsafe(__func__));
    if (!m || !m->stream || m->was_polled) return reach(m);
    m->was_polled = true;
    return hipErrorNotReady;
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t end) {
    HOLD_LOCK;
    const mark *from = ((event *)start)->latest, *to = ((event *)end)->latest;
    if (!from || !to) return hipErrorInvalidHandle;
    TERN_TRY(refuse_captured_event(start));
    TERN_TRY(refuse_captured_event(end));
    if (from->stream || to->stream) return hipErrorNotReady;
    *milliseconds = (float)(to->time.tv_sec - from->time.tv_sec) * 1e3f +
                    (float)(to->time.tv_nsec - from->time.tv_nsec) * 1e-6f;
    return hipSuccess;
}
