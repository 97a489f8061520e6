/* A graph's steps: a plan on the heap that keeps its buffers alive. */
#ifndef TERN_API_RUNTIME_RECORDING_H
#define TERN_API_RUNTIME_RECORDING_H

#include "api/runtime/plan.h"

/* Appends a compiled plan: all of it, or none. */
tern_status tern_record(tern_plan *recording, const tern_plan *plan);

/* NULL does nothing. */
void tern_destroy_recording(tern_plan *recording);

/* For tern_settled_buffer, in a graph of the backend's, which starts after all other work. */
bool tern_is_settled(const tern_plan *recording, const tern_step *step);

#endif
