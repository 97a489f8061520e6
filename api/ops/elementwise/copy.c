#include "api/ops/elementwise/copy.h"

#include "api/core/args.h"
#include "api/ops/elementwise/map.h"
#include "kernels/elementwise/move_params.h"

#include <tern/copy.h>

enum { LEAST_TRANSPOSED = 16 };

static void swap_axes(tern_tensor *t, int i, int j) {
    int64_t size = t->shape[i], stride = t->strides[i];
    t->shape[i] = t->shape[j], t->strides[i] = t->strides[j];
    t->shape[j] = size, t->strides[j] = stride;
}

/* The axis along which `from` is adjacent, if a transpose of it with the last would pay; else -1.
 */
static int transposed_axis(const tern_tensor *from, const tern_tensor *to) {
    int last = to->rank - 1;
    unsigned floats = TERN_FLOATS | TERN_FP8;
    bool is_carried = floats >> from->dtype & floats >> to->dtype & 1; /* the tile holds floats */
    if (!is_carried || to->strides[last] != 1 || from->strides[last] == 1 ||
        to->shape[last] < LEAST_TRANSPOSED)
        return -1;
    for (int axis = 0; axis < last; axis++)
        if (from->strides[axis] == 1 && from->shape[axis] >= LEAST_TRANSPOSED) return axis;
    return -1;
}

static tern_status add_transpose(tern_plan *plan, tern_tensor from, tern_tensor to, int axis) {
    int last = to.rank - 1, tile_height = 64, tile_width = 64;
    swap_axes(&from, axis, last - 1);
    swap_axes(&to, axis, last - 1);
    transpose_params params = {
        .tiles_down = tern_divisor(tern_divide_up(to.shape[last - 1], tile_height)),
        .tiles_across = tern_divisor(tern_divide_up(to.shape[last], tile_width)),
        .height = to.shape[last - 1],
        .width = to.shape[last],
        .from_column = from.strides[last],
        .to_row = to.strides[last - 1],
    };
    tk_rows starts[2];
    int rank =
        tern_describe_rows((const tern_tensor *[]){&from, &to}, 2, last - 1, &params.axes, starts);
    params.from = starts[0], params.to = starts[1];
    swap_axes(&from, last - 1, last);
    int run = tern_longest_run(
        &from,
        tern_longest_run(&to, (int)tern_min(tern_full_run(from.dtype), tern_full_run(to.dtype))));

    int64_t matrices = tern_row_count(&to) / params.height;
    tern_launch *launch =
        tern_add_launch(plan, "transpose", tern_group_size(plan->limits, 256),
                        matrices * params.tiles_down.value * params.tiles_across.value);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "FROM_TYPE", from.dtype);
    tern_define(launch, "TO_TYPE", to.dtype);
    tern_define(launch, "RUN", run);
    tern_define(launch, "RANK", rank);
    tern_define(launch, "TILE_HEIGHT", tile_height);
    tern_define(launch, "TILE_WIDTH", tile_width);
    tern_pass_tensor(launch, &from);
    tern_pass_tensor(launch, &to);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

tern_status tern_add_copy(tern_plan *plan, const tern_tensor *from, const tern_tensor *to) {
    if (!tern_element_count(to)) return TERN_OK;
    tern_map map = {
        .formula = MAP_COPY, .count = 2, .reads = 1, .writes = 2, .views = {*from, *to}};
    if (from->dtype == TERN_I32 && to->dtype == TERN_I32)
        map.views[0].dtype = map.views[1].dtype = TERN_F32; /* only bits move */
    tern_simplify(map.views, 2, 1);
    int axis = transposed_axis(&map.views[0], &map.views[1]);
    return axis < 0 ? tern_add_map(plan, &map)
                    : add_transpose(plan, map.views[0], map.views[1], axis);
}

static tern_status plan_copy(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_copy_args, TERN_COPY_ARGS_INIT);
    TERN_CHECK_OPERANDS(plan, TERN_FIELD(x, TERN_ANY_DTYPE, 1),
                        TERN_FIELD(out, TERN_ANY_DTYPE | TERN_OUTPUT, 1));
    tern_tensor from;
    TERN_TRY(tern_broadcast("x", a.x, a.out->rank, a.out->shape, &from));
    return tern_add_copy(plan, &from, a.out);
}

static int64_t as_integer(double value, tern_dtype dtype) {
    if (dtype == TERN_BOOL) return value != 0;
    int64_t most = dtype == TERN_U8 ? UINT8_MAX : INT64_MAX >> (64 - 8 * tern_dtype_size(dtype)),
            least = dtype == TERN_U8 ? 0 : -most - 1;
    return isnan(value)             ? 0
           : value >= (double)most  ? most
           : value <= (double)least ? least
                                    : (int64_t)value;
}

/* The kernel rounds again, to fewer bits. A last bit that stays set if anything was lost makes the
 * two roundings one. */
static float as_float(double value, tern_dtype dtype) {
    union {
        float number;
        uint32_t bits;
    } near = {(float)value};
    if (dtype != TERN_F32 && isfinite(near.number) && near.number != value && !(near.bits & 1))
        near.bits += fabs(value) > fabsf(near.number) ? 1 : -1;
    return near.number;
}

tern_status tern_add_fill(tern_plan *plan, const tern_tensor *out, double value) {
    if (!tern_element_count(out)) return TERN_OK;
    tern_map map = {.formula = MAP_FILL,
                    .count = 1,
                    .writes = 1,
                    .views = {*out},
                    .constants = {.integer = as_integer(value, out->dtype),
                                  .scale = as_float(value, out->dtype)}};
    return tern_add_map(plan, &map);
}

static tern_status plan_fill(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_fill_args, TERN_FILL_ARGS_INIT);
    TERN_CHECK_OPERANDS(plan, TERN_FIELD(out, TERN_ANY_DTYPE | TERN_OUTPUT, 0));
    return tern_add_fill(plan, a.out, a.value);
}

TERN_OP(copy)
TERN_OP(fill)
