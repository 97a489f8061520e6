/* How an op becomes a public call. */
#ifndef TERN_API_RUNTIME_CALL_H
#define TERN_API_RUNTIME_CALL_H

#include "api/runtime/plan.h"

/* Runs an op: checks the stream, lets `planner` fill a plan from `args`, and executes it. */
typedef tern_status tern_planner(tern_plan *plan, const void *args);
tern_status tern_run(const char *call, tern_stream *stream, tern_planner *planner,
                     const void *args);

/* Defines the public call tern_NAME, whose planner is plan_NAME. */
#define TERN_OP_WITH(name, args_type)                                     \
    tern_status tern_##name(tern_stream *stream, const args_type *args) { \
        return tern_run(__func__, stream, plan_##name, args);             \
    }
#define TERN_OP(name) TERN_OP_WITH(name, tern_##name##_args)

#endif
