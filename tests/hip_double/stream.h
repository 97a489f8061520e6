/* A stream runs its work as late as HIP allows: when something waits for it, or polls it a second
 * time. So a missing wait reads stale data every time. All of these need the lock. */
#ifndef HIP_DOUBLE_STREAM_H
#define HIP_DOUBLE_STREAM_H

#include "tests/hip_double/work.h"

#include <pthread.h>

typedef struct stream {
    struct stream *next;
    int device;
    queue pending;
    bool was_polled;    /* since work last came */
    hipError_t failure; /* of work that has run, until it is reported */
    struct {
        hipStreamCaptureStatus status;
        hipStreamCaptureMode mode;
        pthread_t thread;
        queue recorded;
    } capture;
} stream;

/* NULL is the current device's default stream. */
stream *stream_of(hipStream_t handle);

/* Queues the work, or records it if the stream is being captured. */
hipError_t stream_submit(stream *s, work *item);
/* Also gives up the caller's reference. */
hipError_t stream_submit_new(stream *s, work *item);

/* Runs the oldest piece of work. */
void stream_step(stream *s);

hipError_t stream_take_failure(stream *s);

bool all_streams_are_idle(void);

/* Fails, and spoils the capture, if the stream is being captured. */
hipError_t refuse_if_captured(stream *s, const char *call);

/* The same for any capture that forbids this thread to allocate, free, wait or poll. */
hipError_t refuse_if_unsafe(const char *call);

#endif
