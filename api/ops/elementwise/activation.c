#include "api/core/args.h"
#include "api/ops/elementwise/map.h"

#include <tern/activation.h>

static tern_status plan_activation(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_activation_args, TERN_ACTIVATION_ARGS_INIT);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_WITHIN(activation, TERN_IDENTITY, TERN_SILU);
    tern_map map = {.formula = MAP_ACTIVATION, .kind = a.activation};
    return TERN_CHECK_AND_MAP(plan, &map, TERN_MAP_IN(x), TERN_MAP_OUT(out));
}

static tern_status plan_activation_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_activation_backward_args, TERN_ACTIVATION_BACKWARD_ARGS_INIT);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_WITHIN(activation, TERN_IDENTITY, TERN_SILU);
    tern_map map = {.formula = MAP_ACTIVATION_BACKWARD, .kind = a.activation, .constants.scale = 1};
    return TERN_CHECK_AND_MAP(plan, &map, TERN_MAP_IN(x), TERN_MAP_IN(dout), TERN_MAP_OUT(dx));
}

static tern_status plan_swiglu(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_swiglu_args, TERN_SWIGLU_ARGS_INIT);
    return TERN_CHECK_AND_MAP(plan, &(tern_map){.formula = MAP_SWIGLU}, TERN_MAP_IN(gate),
                              TERN_MAP_IN(up), TERN_MAP_OUT(out));
}

static tern_status plan_swiglu_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_swiglu_backward_args, TERN_SWIGLU_BACKWARD_ARGS_INIT);
    return TERN_CHECK_AND_MAP(plan, &(tern_map){.formula = MAP_SWIGLU_BACKWARD}, TERN_MAP_IN(gate),
                              TERN_MAP_IN(up), TERN_MAP_IN(dout), TERN_MAP_OUT(dgate),
                              TERN_MAP_OUT(dup));
}

TERN_OP(activation)
TERN_OP(activation_backward)
TERN_OP(swiglu)
TERN_OP(swiglu_backward)
