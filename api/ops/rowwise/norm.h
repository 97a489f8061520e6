/* tern_rms_norm, as a part of another op's plan. */
#ifndef TERN_API_OPS_ROWWISE_NORM_H
#define TERN_API_OPS_ROWWISE_NORM_H

#include "api/runtime/plan.h"

#include <tern/norm.h>

tern_status tern_add_rms_norm(tern_plan *plan, const tern_norm_args *args);

#endif
