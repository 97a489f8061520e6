#include "api/ops/gemm/packed.h"

#include "api/core/args.h"
#include "api/core/operands.h"
#include "api/ops/gemm/problem.h"

enum { LEAST_GROUP = 32 };

tern_status tern_take_packed(const char *name, const tern_packed_weight *theirs,
                             tern_packed_weight *ours) {
    tern_packed_weight a = TERN_PACKED_WEIGHT_INIT;
    TERN_TAKE_ARGS(name, theirs, a);
    TERN_REQUIRE_WITHIN(outputs, 1, TERN_MOST_GEMM_SIZE);
    TERN_REQUIRE_WITHIN(inputs, 1, TERN_MOST_GEMM_SIZE);
    TERN_REQUIRE_WITHIN(kind, TERN_INT4_WEIGHT, TERN_FP8_WEIGHT);
    TERN_REQUIRE(a.outputs * a.inputs <= (int64_t)1 << 40,
                 "outputs is %" PRId64 " and inputs %" PRId64 "; expected at most 2^40 weights",
                 a.outputs, a.inputs);
    TERN_REQUIRE(a.group >= 0 && (a.group % LEAST_GROUP == 0 || a.group >= a.inputs),
                 "group is %" PRId64 "; expected a multiple of %d, or 0 for all %" PRId64 " inputs",
                 a.group, LEAST_GROUP, a.inputs);
    TERN_REQUIRE(a.dtype == TERN_F16 || a.dtype == TERN_BF16, "dtype is %s; expected f16 or bf16",
                 tern_dtype_name(a.dtype));
    TERN_REQUIRE(a.kind != TERN_FP8_WEIGHT || !a.has_zero_points,
                 "has_zero_points is set, and the kind is fp8, which has none");
    if (!a.group || a.group >= a.inputs)
        a.group = tern_divide_up(a.inputs, RECORD_DEPTH) * RECORD_DEPTH;
    a.has_zero_points = !!a.has_zero_points, a.is_reordered = !!a.is_reordered;
    *ours = a;
    return TERN_OK;
}

/* The inputs of a record that are sure to share a scale. */
static int grain_of(const tern_packed_weight *w) {
    return (int)tern_min(w->group & -w->group, RECORD_DEPTH);
}

int tern_record_bytes(const tern_packed_weight *w) {
    return RECORD_BYTES_OF((int)w->kind, grain_of(w), w->has_zero_points);
}

int64_t tern_count_records(const tern_packed_weight *w) {
    return tern_divide_up(w->outputs, RECORD_ROWS) * tern_divide_up(w->inputs, RECORD_DEPTH);
}

static int64_t count_bytes(const tern_packed_weight *w) {
    return tern_count_records(w) * tern_record_bytes(w) +
           w->is_reordered * tern_divide_up(w->inputs, 4) * 16;
}

tern_status tern_packed_bytes(const tern_packed_weight *weight, int64_t *bytes) {
    TERN_TRY(tern_enter(__func__, NULL));
    tern_packed_weight w;
    TERN_REQUIRE_GIVEN(bytes);
    TERN_TRY(tern_take_packed("weight", weight, &w));
    *bytes = count_bytes(&w);
    return TERN_OK;
}

tern_status tern_check_packed_data(const tern_packed_weight *w) {
    const tern_tensor *data = w->data;
    TERN_REQUIRE((data->rank == 1 || (data->rank == 2 && data->shape[0] <= TERN_MOST_GEMM_SIZE)) &&
                     data->shape[data->rank - 1] == count_bytes(w),
                 "the packed weight's data has shape %s; expected [%" PRId64 "] or [G, %" PRId64
                 "], for its outputs, inputs, group, kind, has_zero_points and is_reordered",
                 TERN_SHAPE(data), count_bytes(w), count_bytes(w));
    TERN_REQUIRE(!w->is_reordered || !tern_is_stack(w),
                 "is_reordered is set, and data has shape %s; expected one weight",
                 TERN_SHAPE(data));
    if (!tern_element_count(data)) return TERN_OK;
    u64 starts =
        (data->buffer->address + data->offset) | (u64)(tern_is_stack(w) ? tern_stride(data, 0) : 0);
    TERN_REQUIRE(data->strides[data->rank - 1] == 1 && starts % 16 == 0,
                 "the packed weight's data must be dense, and start at a multiple of 16 bytes");
    return TERN_OK;
}

void tern_define_records(tern_launch *launch, const tern_packed_weight *w) {
    tern_define(launch, "PACKED_KIND", w->kind);
    tern_define(launch, "GRAIN", w->kind ? grain_of(w) : 0);
    tern_define(launch, "HAS_ZEROS", w->kind && w->has_zero_points);
}

packed_params tern_describe_packed(const tern_packed_weight *w) {
    return (packed_params){.offset = (i64)w->data->offset,
                           .stride = tern_is_stack(w) ? tern_stride(w->data, 0) : 0,
                           .order_at = tern_count_records(w) * tern_record_bytes(w),
                           .outputs = (i32)w->outputs,
                           .inputs = (i32)w->inputs};
}

tern_status tern_reorder_inputs(tern_plan *plan, const tern_packed_weight *w, tern_tensor *a) {
    tern_tensor ordered = tern_add_loadable_scratch(plan, a);
    int threads = tern_group_size(plan->limits, 256);
    tern_launch *launch = tern_add_launch(plan, "reorder_inputs", threads,
                                          tern_divide_up(tern_element_count(a), threads));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    packed_params params = tern_describe_packed(w);
    reorder_params rows = {.count = tern_row_count(a)};
    const tern_tensor *tensors[] = {w->data, a, &ordered};
    tern_define(launch, "RANK",
                tern_describe_rows(tensors + 1, 2, a->rank - 1, &rows.axes, rows.rows));
    for (int i = 0; i < TERN_COUNT(tensors); i++) tern_pass_tensor(launch, tensors[i]);
    tern_pass_value(launch, &params, sizeof params);
    tern_pass_value(launch, &rows, sizeof rows);
    *a = ordered;
    return TERN_OK;
}
