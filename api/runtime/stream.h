#ifndef TERN_API_RUNTIME_STREAM_H
#define TERN_API_RUNTIME_STREAM_H

#include "api/runtime/device.h"
#include "api/runtime/faults.h"
#include "api/runtime/recording.h"

#include <tern/stream.h>

struct tern_stream {
    tern_device *device;
    void *native;
    bool is_wrapped, is_preparing;
    tern_plan *recording; /* of a graph, or NULL */
    tern_plan plan;       /* of the call in progress */
    tern_batch orders;    /* the kernels that it needs, or that calls did while preparing */

    tern_buffer *scratch, *given_scratch;
    struct {
        tern_allocate_callback allocate; /* or NULL */
        tern_release_callback release;
        void *context;
    } allocator;
    size_t scratch_needed;
    tern_fault_watch watched;

    tern_timeline timeline;
};

/* Refuses what a graph can't record. */
tern_status tern_check_not_recording(const tern_stream *stream);

/* Refuses memory of the caller's in which kernels would lose atomic additions. */
tern_status tern_check_scratch(const tern_device *device, void *memory);

/* False if a poll would report no bad data, without asking the driver. */
bool tern_stream_may_have_faults(const tern_stream *stream);

#endif
