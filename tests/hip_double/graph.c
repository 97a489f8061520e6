/* Capture and graphs. A graph, instantiated or not, is a queue that is never drained. */
#include "tests/hip_double/stream.h"

#include <stdlib.h>

static queue *copy_of(const queue *original) {
    queue *copy = allocate(sizeof *copy);
    for (const queue_link *link = original->first; link; link = link->next)
        queue_push(copy, link->work);
    return copy;
}

hipError_t hipStreamBeginCapture(hipStream_t handle, hipStreamCaptureMode mode) {
    HOLD_LOCK;
    if (!handle) return hipErrorStreamCaptureUnsupported;
    stream *s = stream_of(handle);
    if (s->capture.status) return hipErrorIllegalState;
    s->capture.status = hipStreamCaptureStatusActive;
    s->capture.mode = mode;
    s->capture.thread = pthread_self();
    return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t handle, hipStreamCaptureStatus *status) {
    HOLD_LOCK;
    *status = stream_of(handle)->capture.status;
    return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t handle, hipGraph_t *graph) {
    HOLD_LOCK;
    stream *s = stream_of(handle);
    if (!s->capture.status) return hipErrorIllegalState;
    if (s->capture.mode != hipStreamCaptureModeRelaxed &&
        !pthread_equal(s->capture.thread, pthread_self()))
        return hipErrorStreamCaptureWrongThread;
    *graph =
        s->capture.status == hipStreamCaptureStatusActive ? copy_of(&s->capture.recorded) : NULL;
    queue_clear(&s->capture.recorded);
    s->capture.status = hipStreamCaptureStatusNone;
    return *graph ? hipSuccess : hipErrorStreamCaptureInvalidated;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *instance, hipGraph_t graph,
                                        unsigned long long flags) {
    HOLD_LOCK;
    if (!graph || flags) return hipErrorInvalidValue;
    *instance = copy_of(graph);
    return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t handle) {
    HOLD_LOCK;
    stream *s = stream_of(handle);
    TERN_TRY(refuse_if_captured(s, __func__));
    for (const queue_link *link = ((const queue *)instance)->first; link; link = link->next)
        TERN_TRY(stream_submit(s, link->work));
    return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    HOLD_LOCK;
    if (!graph) return hipErrorInvalidValue;
    queue_clear(graph);
    free(graph);
    return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t instance) { return hipGraphDestroy(instance); }
