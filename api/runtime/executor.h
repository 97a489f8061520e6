/* The one path from a plan to the backend, for calls and for graphs. */
#ifndef TERN_API_RUNTIME_EXECUTOR_H
#define TERN_API_RUNTIME_EXECUTOR_H

#include "api/runtime/stream.h"

/* Orders the kernels that are missing, then prepares, records or enqueues, as the stream's mode
 * says. */
tern_status tern_execute(tern_stream *stream, tern_plan *plan);

/* These enqueue what is compiled on the backend's `stream`, with real buffers for its stand-ins. A
 * plan that fails after its first step gives TERN_ERROR_BACKEND, whatever the reason. */
tern_status tern_issue_step(tern_device *device, void *stream, const tern_step *step,
                            tern_buffer *scratch, tern_buffer *faults, bool is_settled);
tern_status tern_issue(tern_device *device, void *stream, const tern_plan *plan,
                       tern_buffer *scratch, tern_buffer *faults);

bool tern_plan_can_fault(const tern_plan *plan);

#endif
