#include "api/runtime/recording.h"

#include <stdlib.h>

static void for_each_buffer(const tern_step *step, void (*visit)(tern_buffer *)) {
    for (int i = 0; i < (step->is_copy ? 2 : step->launch.count); i++) {
        tern_buffer *buffer = !step->is_copy ? step->launch.arguments[i].buffer
                              : i            ? step->copy.from.buffer
                                             : step->copy.to.buffer;
        if (buffer && buffer != &tern_scratch_buffer && buffer != &tern_faults_buffer)
            visit(buffer);
    }
}

static void keep(tern_buffer *buffer) { tern_buffer_retain(buffer); }

tern_status tern_record(tern_plan *recording, const tern_plan *plan) {
    int first = recording->count;
    for (int i = 0; i < plan->count; i++) {
        tern_step *step = tern_add_step(recording);
        if (!step) return recording->count = first, TERN_ERROR_OUT_OF_MEMORY;
        *step = plan->steps[i];
    }
    for (int i = 0; i < plan->count; i++) for_each_buffer(&plan->steps[i], keep);
    if (plan->scratch_bytes > recording->scratch_bytes)
        recording->scratch_bytes = plan->scratch_bytes;
    return TERN_OK;
}

void tern_destroy_recording(tern_plan *recording) {
    if (!recording) return;
    for (int i = 0; i < recording->count; i++)
        for_each_buffer(&recording->steps[i], tern_buffer_destroy);
    tern_release_plan(recording);
    free(recording);
}
