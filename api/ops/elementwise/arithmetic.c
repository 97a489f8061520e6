#include "api/core/args.h"
#include "api/ops/elementwise/map.h"
#include "api/ops/reduce/sum.h"

#include <tern/arithmetic.h>

static tern_status plan_add(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_add_args, TERN_ADD_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, b_scale);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_FINITE(b_scale);
    tern_map map = {.formula = MAP_ADD, .constants.scale = a.b_scale};
    return TERN_CHECK_AND_MAP(plan, &map, TERN_MAP_IN(a), TERN_MAP_IN(b), TERN_MAP_OUT(out));
}

static tern_status plan_add_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_add_backward_args, TERN_ADD_BACKWARD_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, b_scale);
    TERN_REQUIRE_FINITE(b_scale);
    TERN_CHECK_OPERANDS(plan, TERN_FIELD(dout, TERN_FLOATS, 0),
                        TERN_FIELD(da, TERN_OPTIONAL_FLOAT_OUTPUT, 0),
                        TERN_FIELD(db, TERN_OPTIONAL_FLOAT_OUTPUT, 0));
    TERN_TRY(tern_add_sum(
        plan, "da",
        (tern_summation){.x = a.dout, .out = a.da, .scale = 1, .accumulate = a.accumulate}));
    return tern_add_sum(
        plan, "db",
        (tern_summation){.x = a.dout, .out = a.db, .scale = a.b_scale, .accumulate = a.accumulate});
}

static tern_status plan_multiply(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_multiply_args, TERN_MULTIPLY_ARGS_INIT);
    return TERN_CHECK_AND_MAP(plan, &(tern_map){.formula = MAP_MULTIPLY}, TERN_MAP_IN(a),
                              TERN_MAP_IN(b), TERN_MAP_OUT(out));
}

static tern_status add_factor_gradient(tern_plan *plan, const tern_multiply_backward_args *a,
                                       tern_operand gradient, tern_operand other) {
    if (!gradient.tensor) return TERN_OK;
    TERN_REQUIRE(other.tensor, "%s is NULL, but %s needs it", other.name, gradient.name);
    tern_tensor factor;
    TERN_TRY(tern_broadcast(other.name, other.tensor, a->dout->rank, a->dout->shape, &factor));
    return tern_add_sum(plan, gradient.name,
                        (tern_summation){.x = a->dout,
                                         .factor = &factor,
                                         .out = gradient.tensor,
                                         .scale = 1,
                                         .accumulate = a->accumulate});
}

static tern_status plan_multiply_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_multiply_backward_args, TERN_MULTIPLY_BACKWARD_ARGS_INIT);
    TERN_REQUIRE_UNUSED(reserved);
    const tern_operand operands[] = {
        TERN_FIELD(da, TERN_OPTIONAL_FLOAT_OUTPUT, 0), TERN_FIELD(b, TERN_OPTIONAL_FLOATS, 0),
        TERN_FIELD(db, TERN_OPTIONAL_FLOAT_OUTPUT, 0), TERN_FIELD(a, TERN_OPTIONAL_FLOATS, 0),
        TERN_FIELD(dout, TERN_FLOATS, 0)};
    TERN_TRY(tern_check_operands(plan->device, operands, TERN_COUNT(operands)));
    TERN_TRY(add_factor_gradient(plan, &a, operands[0], operands[1]));
    return add_factor_gradient(plan, &a, operands[2], operands[3]);
}

static tern_status plan_scale(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_scale_args, TERN_SCALE_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, scale);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_FINITE(scale);
    tern_map map = {.formula = MAP_SCALE, .constants.scale = a.scale};
    return TERN_CHECK_AND_MAP(plan, &map, TERN_MAP_IN(x), TERN_MAP_OUT(out));
}

static tern_status plan_increment(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_increment_args, TERN_INCREMENT_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, by);
    tern_map map = {.formula = MAP_INCREMENT, .constants.integer = a.by, .reads = 1};
    return TERN_CHECK_AND_MAP(plan, &map, TERN_FIELD(counter, TERN_INDICES | TERN_OUTPUT, 0));
}

TERN_OP(add)
TERN_OP(add_backward)
TERN_OP(multiply)
TERN_OP(multiply_backward)
TERN_OP(scale)
TERN_OP(increment)
