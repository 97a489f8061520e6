#include "api/core/args.h"
#include "api/ops/indexing/sum_by_index.h"
#include "api/ops/rowwise/row.h"
#include "kernels/common/faults.h"
#include "kernels/elementwise/move_params.h"

#include <tern/embedding.h>

/* `list` is [..., C] and `indices` [...]. `table` is [N, C], or has the list's other axes first. */
static tern_status add_pick(tern_plan *plan, const tern_tensor *list, const tern_tensor *indices,
                            const tern_tensor *table, bool scatters, int fault) {
    if (!tern_element_count(list)) return TERN_OK;
    int row_axis = table->rank - 2, threads = tern_group_size(plan->limits, 128),
        depth = plan->limits->is_cpu ? 1 : 4;
    int run = (int)tern_min(tern_full_run(list->dtype), tern_full_run(table->dtype));
    run = tern_longest_run(list, tern_longest_run(table, run));
    int64_t runs = tern_width_of(list) / run,
            lanes = tern_min(tern_power_of_two(tern_divide_up(runs, depth)), 16);
    pick_rows_params params = {
        .count = tern_divisor(tern_row_count(list)),
        .threads = tern_row_count(list) * lanes * tern_divide_up(runs, lanes * depth),
        .width = tern_width_of(list),
        .table_rows = table->shape[row_axis],
        .table_stride = tern_stride(table, row_axis),
        .fault = fault,
    };
    tern_tensor first_rows = *table;
    first_rows.shape[row_axis] = 1;
    first_rows.rank = table->rank == 2 ? 1 : table->rank;
    first_rows.shape[first_rows.rank - 1] = params.width, first_rows.strides[first_rows.rank - 1] =
                                                              table->strides[row_axis + 1];
    TERN_TRY(tern_broadcast("the table", &first_rows, list->rank, list->shape, &first_rows));

    tern_launch *launch =
        tern_add_launch(plan, "pick_rows", threads, tern_divide_up(params.threads, threads));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    const tern_tensor *tensors[] = {list, indices, &first_rows};
    tern_define(launch, "RANK",
                tern_describe_rows(tensors, 3, list->rank - 1, &params.axes, params.rows));
    tern_define(launch, "LIST_TYPE", list->dtype);
    tern_define(launch, "INDEX_TYPE", indices->dtype);
    tern_define(launch, "TABLE_TYPE", table->dtype);
    tern_define(launch, "SCATTERS", scatters);
    tern_define(launch, "RUN", run);
    tern_define(launch, "LANES", lanes);
    tern_define(launch, "DEPTH", depth);
    for (int i = 0; i < 3; i++) tern_pass_tensor(launch, tensors[i]);
    tern_pass_buffer(launch, &tern_faults_buffer);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

/* The operands are the list, the ids and the table. */
static tern_status check_embedding(const tern_plan *plan, const tern_operand *operands) {
    TERN_TRY(tern_check_operands(plan->device, operands, 3));
    TERN_TRY(tern_check_rows(operands, 1, 2));
    const tern_tensor *list = operands[0].tensor, *table = operands[2].tensor;
    TERN_REQUIRE(table->rank == 2 && table->shape[1] == tern_width_of(list),
                 "%s has shape %s; expected [V, C], where %s has shape %s", operands[2].name,
                 TERN_SHAPE(table), operands[0].name, TERN_SHAPE(list));
    return TERN_OK;
}

static tern_status plan_embedding(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_embedding_args, TERN_EMBEDDING_ARGS_INIT);
    TERN_TRY(check_embedding(plan, (tern_operand[]){TERN_FIELD(out, TERN_FLOAT_OUTPUT, 0),
                                                    TERN_FIELD(ids, TERN_INDICES, 0),
                                                    TERN_FIELD(table, TERN_FLOATS, 0)}));
    return add_pick(plan, a.out, a.ids, a.table, false, TK_FAULT_EMBEDDING_ID);
}

static tern_status plan_embedding_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_embedding_backward_args, TERN_EMBEDDING_BACKWARD_ARGS_INIT);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_TRY(check_embedding(plan, (tern_operand[]){TERN_FIELD(dout, TERN_FLOATS, 0),
                                                    TERN_FIELD(ids, TERN_INDICES, 0),
                                                    TERN_FIELD(dtable, TERN_FLOAT_OUTPUT, 0)}));
    tern_tensor keys;
    TERN_TRY(tern_add_index_sort(plan, a.ids, a.dtable->shape[0], TK_FAULT_EMBEDDING_ID, &keys));
    return tern_add_sum_by_index(plan, &keys, a.dout, a.dtable, a.accumulate);
}

/* The operands are the list, the indices and the tables. */
static tern_status plan_by_indices(tern_plan *plan, const tern_operand *operands, bool scatters) {
    TERN_TRY(tern_check_operands(plan->device, operands, 3));
    const tern_tensor *list = operands[0].tensor, *table = operands[2].tensor;
    TERN_REQUIRE(list->rank >= 2, "%s has shape %s; expected [..., T, C]", operands[0].name,
                 TERN_SHAPE(list));
    tern_tensor expected = *list, indices;
    if (table->rank == list->rank) expected.shape[list->rank - 2] = table->shape[list->rank - 2];
    TERN_TRY(tern_check_shape_is(operands[2].name, table, expected.rank, expected.shape));
    TERN_TRY(tern_broadcast("indices", operands[1].tensor, list->rank - 1, list->shape, &indices));
    return add_pick(plan, list, &indices, table, scatters, TK_FAULT_SCATTER_INDEX);
}

static tern_status plan_scatter(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_scatter_args, TERN_SCATTER_ARGS_INIT);
    return plan_by_indices(plan,
                           (tern_operand[]){TERN_FIELD(rows, TERN_FLOATS, 0),
                                            TERN_FIELD(indices, TERN_INDICES, 0),
                                            TERN_FIELD(out, TERN_FLOAT_OUTPUT, 0)},
                           true);
}

static tern_status plan_scatter_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_scatter_backward_args, TERN_SCATTER_BACKWARD_ARGS_INIT);
    return plan_by_indices(plan,
                           (tern_operand[]){TERN_FIELD(drows, TERN_FLOAT_OUTPUT, 0),
                                            TERN_FIELD(indices, TERN_INDICES, 0),
                                            TERN_FIELD(dout, TERN_FLOATS, 0)},
                           false);
}

TERN_OP(embedding)
TERN_OP(embedding_backward)
TERN_OP(scatter)
TERN_OP(scatter_backward)
