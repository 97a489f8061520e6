#ifndef TERN_API_RUNTIME_STREAM_H
#define TERN_API_RUNTIME_STREAM_H

#include "api/runtime/device.h"
#include "api/runtime/faults.h"
#include "api/runtime/plan.h"

#include <tern/stream.h>

struct tern_stream {
    tern_device *device;
    void *native;
    bool is_wrapped, is_preparing;
    atomic_bool is_shared; /* the caller may put work of its own on it */
    tern_graph *recording; /* or NULL */
    tern_plan plan;        /* of the call in progress */

    tern_buffer *scratch, *given_scratch;
    size_t scratch_needed;
    tern_buffer *faults;      /* its own flags; NULL until a kernel needs them */
    tern_fault_watch watched; /* those, and the flags of graphs launched on it */

    atomic_uint_fast64_t settled; /* see retire.h */
    tern_stream *next;            /* among the device's */
};

static inline bool tern_polls_see_all(const tern_stream *stream) {
    return stream->device->backend->has_pointers || !stream->is_shared;
}

/* Refuses what a graph can't record. */
tern_status tern_check_not_recording(const tern_stream *stream);

#endif
