#include "api/ops/indexing/experts.h"

/* The operands are the logits, the indices and the weights or their gradient. */
static tern_status check_router(const tern_operand *operands) {
    const tern_tensor *logits = operands[0].tensor, *indices = operands[1].tensor;
    TERN_REQUIRE(logits->rank == 2 && logits->shape[1] >= 1 &&
                     logits->shape[1] <= TERN_MOST_EXPERTS,
                 "logits has shape %s; expected [T, E], with E from 1 to %d", TERN_SHAPE(logits),
                 TERN_MOST_EXPERTS);
    TERN_TRY(tern_check_pairs("indices", indices));
    TERN_REQUIRE(
        indices->shape[0] == logits->shape[0] && indices->shape[1] <= logits->shape[1],
        "indices has shape %s; expected [T, K] with K at most E, where logits has shape %s",
        TERN_SHAPE(indices), TERN_SHAPE(logits));
    return tern_check_shape_is(operands[2].name, operands[2].tensor, 2, indices->shape);
}

/* `dlogits` is NULL in forward. */
static tern_status add_router(tern_plan *plan, const tern_operand *operands,
                              const tern_tensor *dlogits, bool renormalizes) {
    const tern_tensor *indices = operands[1].tensor, *weights = operands[2].tensor;
    tern_row_job job = {dlogits ? "route_backward" : "route", {operands->tensor, dlogits},
                        {"LOGITS_TYPE", "DLOGITS_TYPE"},      dlogits ? 2 : 1,
                        .use = TERN_ROW_HELD_TWICE,           .is_aligned_to_columns = true};
    tern_launch *launch;
    TERN_TRY(tern_add_rows(plan, &job, &launch));
    if (!launch) return TERN_OK;
    tern_define(launch, "INDEX_TYPE", indices->dtype);
    tern_define(launch, "WEIGHT_TYPE", weights->dtype);
    tern_define(launch, "RENORMALIZES", renormalizes);
    tern_pass_tensor(launch, indices);
    tern_pass_tensor(launch, weights);
    if (dlogits) tern_pass_buffer(launch, &tern_faults_buffer);
    route_params params = {tern_experts_matrix(indices), tern_experts_matrix(weights),
                           indices->shape[1]};
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

static tern_status plan_route(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_route_args, TERN_ROUTE_ARGS_INIT);
    TERN_REQUIRE_UNUSED(reserved);
    const tern_operand operands[] = {TERN_FIELD(logits, TERN_FLOATS, 0),
                                     TERN_FIELD(indices, TERN_INDICES | TERN_OUTPUT, 0),
                                     TERN_FIELD(weights, TERN_FLOAT_OUTPUT, 0)};
    TERN_TRY(tern_check_operands(plan->device, operands, TERN_COUNT(operands)));
    TERN_TRY(check_router(operands));
    return add_router(plan, operands, NULL, a.renormalize);
}

static tern_status plan_route_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_route_backward_args, TERN_ROUTE_BACKWARD_ARGS_INIT);
    TERN_REQUIRE_UNUSED(reserved);
    const tern_operand operands[] = {
        TERN_FIELD(logits, TERN_FLOATS, 0), TERN_FIELD(indices, TERN_INDICES, 0),
        TERN_FIELD(dweights, TERN_FLOATS, 0), TERN_FIELD(dlogits, TERN_FLOAT_OUTPUT, 0)};
    TERN_TRY(tern_check_operands(plan->device, operands, TERN_COUNT(operands)));
    TERN_TRY(check_router(operands));
    TERN_TRY(tern_check_shape_is("dlogits", a.dlogits, 2, a.logits->shape));
    return add_router(plan, operands, a.dlogits, a.renormalize);
}

TERN_OP(route)
TERN_OP(route_backward)
