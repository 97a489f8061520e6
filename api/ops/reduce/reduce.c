#include "api/core/args.h"
#include "api/ops/elementwise/map_many.h"
#include "api/ops/reduce/sum.h"
#include "api/ops/rowwise/row.h"

#include <tern/reduce.h>

static tern_status plan_sum(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_sum_args, TERN_SUM_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, scale);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_WITHIN(activation, TERN_IDENTITY, TERN_SILU);
    TERN_REQUIRE_FINITE(scale);
    TERN_CHECK_OPERANDS(plan, TERN_FIELD(x, TERN_FLOATS, 0), TERN_FIELD(out, TERN_FLOAT_OUTPUT, 0));
    return tern_add_sum(plan, "out",
                        (tern_summation){.x = a.x,
                                         .out = a.out,
                                         .activation = a.activation,
                                         .accumulate = a.accumulate,
                                         .scale = a.scale});
}

static tern_status plan_sum_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_sum_backward_args, TERN_SUM_BACKWARD_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, scale);
    TERN_REQUIRE_WITHIN(activation, TERN_IDENTITY, TERN_SILU);
    TERN_REQUIRE_FINITE(scale);
    tern_map map = {.formula = a.activation ? MAP_ACTIVATION_BACKWARD : MAP_SCALE,
                    .kind = a.activation,
                    .constants.scale = a.scale};
    const tern_operand operands[] = {TERN_MAP_IN(x), TERN_MAP_IN(dout), TERN_MAP_OUT(dx)};
    return a.activation ? tern_check_and_map(plan, &map, operands, 3)
                        : tern_check_and_map(plan, &map, operands + 1, 2);
}

static tern_status plan_argmax(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_argmax_args, TERN_ARGMAX_ARGS_INIT);
    const tern_operand operands[] = {TERN_FIELD(x, TERN_FLOATS, 0),
                                     TERN_FIELD(out, TERN_INDICES | TERN_OUTPUT, 0)};
    TERN_TRY(tern_check_operands(plan->device, operands, 2));
    TERN_TRY(tern_check_rows(operands, 1, 2));
    /* The kernel reduces columns as floats. */
    TERN_REQUIRE(tern_width_of(a.x) >= 1 && tern_width_of(a.x) <= 1 << 24,
                 "x has shape %s; expected 1 to 2^24 columns", TERN_SHAPE(a.x));
    tern_row_job job = {
        "argmax", {a.x, a.out}, {"X_TYPE", "OUT_TYPE"}, 2, .use = TERN_ROW_STREAMED};
    return tern_add_rows(plan, &job, &(tern_launch *){NULL});
}

static tern_map squares_of(const tern_tensor *x, const tern_tensor *parts) {
    return (tern_map){
        .formula = MAP_SQUARES, .extra = parts, .count = 1, .reads = 1, .views = {*x}};
}

/* Each group of a flat tensor, and each other tensor, leaves its sum in `parts`. */
static tern_status plan_sum_of_squares(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_sum_of_squares_args, TERN_SUM_OF_SQUARES_ARGS_INIT);
    const tern_operand out = TERN_FIELD(out, TERN_ONLY_F32 | TERN_OUTPUT | TERN_ONE_ELEMENT, 0);
    TERN_CHECK_OPERANDS(plan, out);
    TERN_REQUIRE(a.count >= 0 && (a.tensors || !a.count), "count is %d and tensors is %s", a.count,
                 a.tensors ? "given" : "NULL");
    int64_t count = 0;
    for (int i = 0; i < a.count; i++) {
        tern_status status = tern_check_operands(
            plan->device, (tern_operand[]){{"tensors", &a.tensors[i], TERN_FLOATS, 0}, out}, 2);
        if (status) return tern_explain_entry(i), status;
        tern_map map = squares_of(&a.tensors[i], NULL);
        if (tern_element_count(map.views))
            count += tern_is_flat(&map) ? tern_batch_groups(plan, &map) : 1;
    }

    tern_tensor parts = tern_add_scratch(plan, TERN_F32, 1, &count);
    tern_map_batches batches = {0};
    for (int i = 0; i < a.count; i++) {
        tern_map map = squares_of(&a.tensors[i], &parts);
        if (!tern_element_count(map.views)) continue;
        if (tern_is_flat(&map)) {
            TERN_TRY(tern_batch_map(plan, &batches, &map));
            continue;
        }
        count--; /* these fill `parts` from its end */
        tern_tensor part = tern_sliced(parts, 0, count, count + 1);
        TERN_TRY(tern_add_sum(
            plan, "out",
            (tern_summation){.x = &a.tensors[i], .out = &part, .squares = true, .scale = 1}));
    }
    TERN_TRY(tern_finish_batches(plan, &batches));
    tern_tensor scalar = tern_dense(a.out->buffer, a.out->offset, TERN_F32, 0, NULL);
    return tern_add_sum(
        plan, "out",
        (tern_summation){.x = &parts, .out = &scalar, .accumulate = a.accumulate, .scale = 1});
}

TERN_OP(sum)
TERN_OP(sum_backward)
TERN_OP(argmax)
TERN_OP(sum_of_squares)
