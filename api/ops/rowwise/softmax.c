#include "api/core/args.h"
#include "api/ops/rowwise/row.h"

#include <tern/softmax.h>

/* All operands are [..., C]. */
static tern_status plan_rows(tern_plan *plan, const tern_operand *operands, tern_row_job job) {
    TERN_TRY(tern_check_operands(plan->device, operands, job.count));
    TERN_TRY(tern_check_rows(operands, job.count, job.count));
    for (int i = 0; i < job.count; i++) job.tensors[i] = operands[i].tensor;
    return tern_add_rows(plan, &job, &(tern_launch *){NULL});
}

static tern_status plan_softmax(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_softmax_args, TERN_SOFTMAX_ARGS_INIT);
    return plan_rows(
        plan,
        (tern_operand[]){TERN_FIELD(x, TERN_FLOATS, 1), TERN_FIELD(out, TERN_FLOAT_OUTPUT, 1)},
        (tern_row_job){"softmax", .types = {"X_TYPE", "OUT_TYPE"}, .count = 2,
                       .use = TERN_ROW_HELD});
}

static tern_status plan_softmax_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_softmax_backward_args, TERN_SOFTMAX_BACKWARD_ARGS_INIT);
    return plan_rows(
        plan,
        (tern_operand[]){TERN_FIELD(out, TERN_FLOATS, 1), TERN_FIELD(dout, TERN_FLOATS, 1),
                         TERN_FIELD(dx, TERN_FLOAT_OUTPUT, 1)},
        (tern_row_job){"softmax_backward", .types = {"OUT_TYPE", "DOUT_TYPE", "DX_TYPE"},
                       .count = 3, .use = TERN_ROW_HELD_TWICE});
}

TERN_OP(softmax)
TERN_OP(softmax_backward)
