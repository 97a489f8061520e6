#include "api/runtime/recording.h"

#include <stdlib.h>

static bool is_real(const tern_buffer *buffer) {
    return buffer && buffer != &tern_scratch_buffer && buffer != &tern_faults_buffer &&
           buffer != &tern_settled_buffer;
}

static void for_each_buffer(const tern_step *step, void (*visit)(tern_buffer *)) {
    for (int i = 0; i < (step->is_copy ? 2 : step->launch.count); i++) {
        tern_buffer *buffer = !step->is_copy ? step->launch.arguments[i].buffer
                              : i            ? step->copy.from.buffer
                                             : step->copy.to.buffer;
        if (is_real(buffer)) visit(buffer);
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

/* A user's kernel may have its addresses among its values. A copy ends before the next step starts.
 */
static bool may_write(const tern_step *step, const tern_buffer *buffer) {
    if (step->is_copy) return false;
    for (int i = 0; i < step->launch.count; i++) {
        const tern_buffer *its = step->launch.arguments[i].buffer;
        if (is_real(its) && tern_buffers_meet(its, buffer)) return true;
    }
    return !step->launch.variant.entry;
}

bool tern_is_settled(const tern_plan *recording, const tern_step *step) {
    int count = 0;
    if (step->is_copy || step == recording->steps)
        return false; /* the first has nothing to overlap */
    const tern_launch_argument *arguments = step->launch.arguments;
    while (arguments[count].buffer != &tern_settled_buffer)
        if (!is_real(arguments[count].buffer) || ++count == step->launch.count) return false;
    for (const tern_step *earlier = recording->steps; earlier < step; earlier++)
        for (int i = 0; i < count; i++)
            if (may_write(earlier, arguments[i].buffer)) return false;
    return true;
}
