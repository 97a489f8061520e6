#ifndef TERN_API_OPS_ELEMENTWISE_COPY_H
#define TERN_API_OPS_ELEMENTWISE_COPY_H

#include "api/runtime/plan.h"

/* A copy with conversion between two checked views of one shape. */
tern_status tern_add_copy(tern_plan *plan, const tern_tensor *from, const tern_tensor *to);

/* Of a checked view. */
tern_status tern_add_fill(tern_plan *plan, const tern_tensor *out, double value);

#endif
