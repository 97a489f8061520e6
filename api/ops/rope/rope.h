/* RoPE as a part of another op's plan. Tensors may be in scratch. */
#ifndef TERN_API_OPS_ROPE_ROPE_H
#define TERN_API_OPS_ROPE_ROPE_H

#include "api/runtime/plan.h"

#include <tern/rope.h>

tern_status tern_add_rope(tern_plan *plan, const tern_rope_args *args);
tern_status tern_add_rope_backward(tern_plan *plan, const tern_rope_backward_args *args);

#endif
