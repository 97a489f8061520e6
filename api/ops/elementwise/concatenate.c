#include "api/core/args.h"
#include "api/core/operands.h"
#include "api/ops/common/layout.h"
#include "api/ops/common/lists.h"
#include "api/ops/elementwise/copy.h"
#include "kernels/elementwise/move_params.h"

#include <tern/copy.h>

/* Forward and backward differ only in which side is written. */
typedef struct {
    const tern_tensor *whole, *parts;
    int count, axis;
    bool splits;
} joining;

static tern_status check_part(const tern_plan *plan, tern_operand whole, tern_operand part,
                              int axis) {
    TERN_CHECK_OPERANDS(plan, whole, part);
    tern_tensor expected = *whole.tensor;
    if (part.tensor->rank == expected.rank) expected.shape[axis] = part.tensor->shape[axis];
    return tern_check_shape_is(part.name, part.tensor, expected.rank, expected.shape);
}

static tern_status check_joining(tern_plan *plan, joining *j) {
    const char *parts_name = j->splits ? "dparts" : "parts";
    tern_operand whole = {j->splits ? "dout" : "out", j->whole,
                          TERN_ANY_DTYPE | (j->splits ? 0 : TERN_OUTPUT), 0};
    TERN_TRY(tern_check_operands(plan->device, &whole, 1));
    TERN_REQUIRE(j->count >= 0 && (j->parts || !j->count), "count is %d and %s is %s", j->count,
                 parts_name, j->parts ? "given" : "NULL");
    int rank = j->whole->rank;
    TERN_REQUIRE(j->axis >= -rank && j->axis < rank, "axis is %d, but %s has shape %s", j->axis,
                 whole.name, TERN_SHAPE(j->whole));
    if (j->axis < 0) j->axis += rank;

    int64_t left = j->whole->shape[j->axis];
    for (int i = 0; i < j->count && left >= 0; i++) {
        tern_operand part = {parts_name, &j->parts[i],
                             TERN_ANY_DTYPE | (j->splits ? TERN_OUTPUT : 0), 0};
        tern_status status = check_part(plan, whole, part, j->axis);
        if (status) return tern_explain_entry(i), status;
        left -= j->parts[i].shape[j->axis];
    }
    TERN_REQUIRE(!left, "along axis %d, %s don't add up to the %" PRId64 " of %s", j->axis,
                 parts_name, j->whole->shape[j->axis], whole.name);
    if (!j->splits) return TERN_OK;
    return tern_check_apart(plan, &(tern_list){parts_name, j->parts, j->count, true}, 1);
}

/* The run in which join_rows.tk can take all the parts, or 0. */
static int joint_run(const joining *j) {
    int last = j->whole->rank - 1, run = tern_longest_run(j->whole, tern_full_run(j->whole->dtype));
    if (j->axis != last || j->count > JOINED_PARTS || j->whole->dtype == TERN_BOOL) return 0;
    for (int i = 0; i < j->count; i++)
        run = j->parts[i].dtype == j->whole->dtype ? tern_longest_run(&j->parts[i], run) : 1;
    return run > 1 ? run : 0;
}

static tern_status add_join(tern_plan *plan, const joining *j, int run) {
    const tern_tensor *tensors[1 + JOINED_PARTS] = {j->whole};
    int last = j->whole->rank - 1, threads = tern_group_size(plan->limits, 256);
    join_rows_params params = {.row_runs = tern_divisor(j->whole->shape[last] / run),
                               .runs = tern_element_count(j->whole) / run};
    for (int i = 0; i < j->count; i++) {
        tensors[1 + i] = &j->parts[i];
        if (i) params.first_columns[i] = params.first_columns[i - 1] + j->parts[i - 1].shape[last];
    }
    tern_launch *launch =
        tern_add_launch(plan, "join_rows", threads, tern_divide_up(params.runs, threads));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "TYPE", j->whole->dtype);
    tern_define(launch, "RUN", run);
    tern_define(launch, "PARTS", j->count);
    tern_define(launch, "SPLITS", j->splits);
    tern_define(launch, "RANK",
                tern_describe_rows(tensors, TERN_COUNT(tensors), last, &params.axes, params.rows));
    for (int i = 0; i < TERN_COUNT(tensors); i++) tern_pass_tensor(launch, tensors[i]);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

static tern_status plan_joining(tern_plan *plan, joining j) {
    TERN_TRY(check_joining(plan, &j));
    if (!tern_element_count(j.whole)) return TERN_OK;
    int run = joint_run(&j);
    if (run) return add_join(plan, &j, run);
    int64_t start = 0;
    for (const tern_tensor *part = j.parts; part < j.parts + j.count;
         start += part++->shape[j.axis]) {
        tern_tensor slice = tern_sliced(*j.whole, j.axis, start, start + part->shape[j.axis]);
        TERN_TRY(j.splits ? tern_add_copy(plan, &slice, part) : tern_add_copy(plan, part, &slice));
    }
    return TERN_OK;
}

static tern_status plan_concatenate(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_concatenate_args, TERN_CONCATENATE_ARGS_INIT);
    return plan_joining(plan, (joining){a.out, a.parts, a.count, a.axis, false});
}

static tern_status plan_concatenate_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_concatenate_backward_args, TERN_CONCATENATE_BACKWARD_ARGS_INIT);
    return plan_joining(plan, (joining){a.dout, a.dparts, a.count, a.axis, true});
}

TERN_OP(concatenate)
TERN_OP(concatenate_backward)
