#include "api/runtime/call.h"

#include "api/runtime/executor.h"

tern_status tern_run(const char *call, tern_stream *stream, tern_planner *planner,
                     const void *args) {
    TERN_ENTER_AS(call, stream);
    tern_plan *plan = &stream->plan;
    plan->count = 0;
    plan->scratch_bytes = 0;
    *plan->candidate_name = 0;
    TERN_TRY(planner(plan, args));
    return tern_execute(stream, plan);
}
