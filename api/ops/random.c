#include "api/core/args.h"
#include "api/ops/map.h"

#include <tern/random.h>

#define TK_FUNCTION static inline
#include "kernels/random.h"

/* Keys the map, whose views are in place, and plans it. */
static tern_status add_draws(tern_plan *plan, tern_map *map, const tern_randomness *randomness) {
    tern_randomness a = TERN_RANDOMNESS_INIT;
    TERN_TAKE_ARGS("randomness", randomness, a);
    const tern_tensor *out = &map->views[map->count - 1];
    TERN_CHECK_OPERANDS(
        plan, TERN_FIELD(device_counter, TERN_INDICES | TERN_OPTIONAL | TERN_ONE_ELEMENT, 0),
        {"out", out, TERN_FLOAT_OUTPUT, 0});
    TERN_REQUIRE(a.sample_offset >= 0, "sample_offset is %" PRId64 "; expected 0 or more",
                 a.sample_offset);
    u64 sample_rows = 1;
    for (int axis = 1; axis < out->rank - 1; axis++) sample_rows *= (u64)out->shape[axis];
    map->constants.key = random_key_start(a.seed, a.site, a.counter);
    map->constants.first_row = (u64)a.sample_offset * sample_rows;
    map->extra = a.device_counter;
    return tern_add_map(plan, map);
}

static tern_status plan_dropout(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_dropout_args, TERN_DROPOUT_ARGS_INIT);
    TERN_REQUIRE_WITHIN(rate, 0, 1);
    double dropped = round(a.rate * 0x1p31), kept = 1 - dropped / 0x1p31;
    tern_map map = {.formula = MAP_DROPOUT,
                    .constants = {.integer = tern_min(2 * (i64)dropped, UINT32_MAX),
                                  .scale = kept > 0 ? (float)(1 / kept) : 0}};
    TERN_TRY(tern_map_operands(plan, &map, (tern_operand[]){TERN_MAP_IN(x), TERN_MAP_OUT(out)}, 2));
    TERN_TRY(tern_check_shape_is("x", a.x, a.out->rank, a.out->shape));
    return add_draws(plan, &map, a.randomness);
}

static tern_status plan_random_fill(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_random_fill_args, TERN_RANDOM_FILL_ARGS_INIT);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_WITHIN(distribution, TERN_UNIFORM, TERN_NORMAL);
    TERN_REQUIRE_FINITE(scale);
    TERN_REQUIRE_FINITE(shift);
    tern_map map = {.formula = a.distribution == TERN_NORMAL ? MAP_NORMAL : MAP_UNIFORM,
                    .constants = {.scale = a.scale, .shift = a.shift}};
    TERN_TRY(tern_map_operands(plan, &map, (tern_operand[]){TERN_MAP_OUT(out)}, 1));
    return add_draws(plan, &map, a.randomness);
}

TERN_OP(dropout)
TERN_OP(random_fill)
