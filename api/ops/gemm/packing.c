/* tern_pack_weight and tern_unpack_weight. */
#include "api/core/args.h"
#include "api/core/operands.h"
#include "api/ops/gemm/packed.h"
#include "api/ops/gemm/problem.h"
#include "api/ops/indexing/sum_by_index.h"
#include "kernels/common/faults.h"

/* A launch of packing.h, with the data as its first argument. */
static tern_launch *add_packing(tern_plan *plan, const char *entry, const tern_packed_weight *w,
                                packed_params *params) {
    const tern_datapath *path = tern_next_datapath(plan->limits, w->dtype, NULL);
    int teams = (int)tern_max(tern_group_size(plan->limits, 256) / path->team_threads, 1);
    if (path->unit->is_for_cpus) teams = 1;
    tern_tiling tiling = {path, w->dtype, teams - path->pipeline->has_producer, .stages = 2};
    *params = tern_describe_packed(w);
    params->teams = (tern_is_stack(w) ? w->data->shape[0] : 1) * tern_count_records(w) *
                    (RECORD_ROWS / tern_band(path));
    tern_launch *launch =
        tern_add_tiled_launch(plan, entry, &tiling, tern_divide_up(params->teams, teams));
    if (!launch) return NULL;
    tern_define_records(launch, w);
    tern_define(launch, "REORDERS", w->is_reordered);
    tern_pass_tensor(launch, w->data);
    return launch;
}

/* Checks that a tensor is [rows, columns] for each weight, or if `is_turned` the reverse, and gives
 * it as a stack of the former. */
static tern_status check_matrices(const tern_packed_weight *w, const char *name,
                                  const tern_tensor *t, int64_t rows, int64_t columns,
                                  bool is_turned, tern_tensor *stack) {
    int64_t shape[] = {1, tern_is_stack(w) ? w->data->shape[0] : 1, is_turned ? columns : rows,
                       is_turned ? rows : columns};
    TERN_TRY(tern_check_shape_is(name, t, 2 + tern_is_stack(w), shape + 2 - tern_is_stack(w)));
    TERN_TRY(tern_broadcast(name, t, 4, shape, stack));
    if (is_turned) *stack = tern_transposed(*stack);
    return TERN_OK;
}

/* Of a scale or zero point. A plain one may serve blocks of outputs, which `shift` then says. */
static tern_status check_by_groups(const tern_packed_weight *w, tern_weight_layout layout,
                                   const char *name, const tern_tensor *t, int64_t rows,
                                   tk_matrix *matrix, i32 *shift) {
    int64_t given = t->rank >= 2 ? t->shape[t->rank - 2] : 0;
    if (layout == TERN_PLAIN_WEIGHT && given != rows &&
        (given == 1 || given == tern_divide_up(rows, GEMM_SCALE_BLOCK)))
        rows = given, *shift = __builtin_ctz(GEMM_SCALE_BLOCK);
    tern_tensor stack;
    TERN_TRY(check_matrices(w, name, t, rows, tern_divide_up(w->inputs, w->group),
                            layout >= TERN_GPTQ, &stack));
    *matrix = tern_describe_matrix(&stack);
    return TERN_OK;
}

static tern_status check_checkpoint(const tern_pack_weight_args *a, const tern_packed_weight *w,
                                    pack_params *from) {
    int in_word = a->layout == TERN_PLAIN_WEIGHT ? 1 : 32 / PACKED_BITS((int)w->kind);
    int64_t packed_outputs = tern_divide_up(w->outputs, in_word);
    bool is_awq = a->layout == TERN_AWQ;
    tern_tensor values;
    TERN_TRY(check_matrices(w, "values", a->values, is_awq ? packed_outputs : w->outputs,
                            is_awq ? w->inputs : tern_divide_up(w->inputs, in_word),
                            a->layout >= TERN_GPTQ, &values));
    *from = (pack_params){.values = tern_describe_matrix(&values), .group = (i32)w->group};
    TERN_TRY(tern_check_shape_is("group_index", a->group_index, 1, &w->inputs));
    TERN_TRY(check_by_groups(w, a->layout, "scale", a->scale, w->outputs, &from->scale,
                             &from->scale_shift));
    return a->zero_point ? check_by_groups(w, a->layout, "zero_point", a->zero_point,
                                           packed_outputs, &from->zero_point, &from->zero_shift)
                         : TERN_OK;
}

static unsigned plain_values(const tern_packed_weight *w) {
    return 1u << (w->kind == TERN_FP8_WEIGHT ? TERN_E4M3 : TERN_I8);
}

static tern_status plan_pack_weight(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_pack_weight_args, TERN_PACK_WEIGHT_ARGS_INIT);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_WITHIN(layout, TERN_PLAIN_WEIGHT, TERN_AWQ);
    tern_packed_weight w;
    TERN_TRY(tern_take_packed("packed", a.packed, &w));
    TERN_REQUIRE(a.layout == TERN_PLAIN_WEIGHT || w.kind == TERN_INT4_WEIGHT ||
                     (w.kind == TERN_INT8_WEIGHT && a.layout != TERN_AWQ),
                 "layout is %d and kind %d; fp8 is always plain, and AWQ always int4", a.layout,
                 w.kind);
    TERN_REQUIRE(!a.zero_point == !w.has_zero_points, "zero_point is %s, and has_zero_points is %d",
                 a.zero_point ? "given" : "NULL", w.has_zero_points);
    TERN_REQUIRE(!a.group_index == !w.is_reordered, "group_index is %s, and is_reordered is %d",
                 a.group_index ? "given" : "NULL", w.is_reordered);
    unsigned integers = a.layout == TERN_PLAIN_WEIGHT ? plain_values(&w) : 1 << TERN_I32;
    TERN_CHECK_OPERANDS(plan, {"data", w.data, 1 << TERN_U8 | TERN_OUTPUT, 0},
                        TERN_FIELD(values, integers, 0), TERN_FIELD(scale, TERN_FLOATS, 0),
                        TERN_FIELD(zero_point, integers | TERN_OPTIONAL, 0),
                        TERN_FIELD(group_index, TERN_INDICES | TERN_OPTIONAL, 0));
    TERN_TRY(tern_check_packed_data(&w));
    pack_params from;
    TERN_TRY(check_checkpoint(&a, &w, &from));
    if (!tern_element_count(w.data)) return TERN_OK;

    tern_tensor keys = {0};
    if (w.is_reordered) {
        TERN_TRY(tern_add_index_sort(plan, a.group_index, tern_divide_up(w.inputs, w.group),
                                     TK_FAULT_GROUP_INDEX, &keys));
        from.keys = tern_first_element(&keys);
    }
    packed_params params;
    tern_launch *launch = add_packing(plan, "pack_weight", &w, &params);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "LAYOUT", a.layout);
    tern_define(launch, "SCALE_TYPE", a.scale->dtype);
    const tern_tensor *tensors[] = {a.values, a.scale, a.zero_point, &keys};
    for (int i = 0; i < TERN_COUNT(tensors); i++) tern_pass_tensor(launch, tensors[i]);
    tern_pass_buffer(launch, &tern_faults_buffer);
    tern_pass_value(launch, &params, sizeof params);
    tern_pass_value(launch, &from, sizeof from);
    return TERN_OK;
}

static tern_status plan_unpack_weight(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_unpack_weight_args, TERN_UNPACK_WEIGHT_ARGS_INIT);
    tern_packed_weight w;
    TERN_TRY(tern_take_packed("packed", a.packed, &w));
    TERN_CHECK_OPERANDS(plan, {"data", w.data, 1 << TERN_U8, 0},
                        TERN_FIELD(out, TERN_FLOAT_OUTPUT | plain_values(&w), 0));
    TERN_TRY(tern_check_packed_data(&w));
    tern_tensor out;
    TERN_TRY(check_matrices(&w, "out", a.out, w.outputs, w.inputs, false, &out));
    if (!tern_element_count(&out)) return TERN_OK;

    packed_params params;
    tern_launch *launch = add_packing(plan, "unpack_weight", &w, &params);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "OUT_TYPE", out.dtype);
    tern_define(launch, "LONGEST_RUN", w.is_reordered ? 1 : tern_longest_run(&out, 2));
    tern_pass_matrix(launch, &out);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

TERN_OP(pack_weight)
TERN_OP(unpack_weight)
