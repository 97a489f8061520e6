#include "api/core/args.h"
#include "api/ops/common/random_keys.h"
#include "api/ops/elementwise/map.h"

/* Keys the map, whose views are in place, and plans it. */
static tern_status add_draws(tern_plan *plan, tern_map *map, const tern_randomness *randomness) {
    tern_random_keys random;
    TERN_TRY(tern_make_random_keys(plan, randomness, "out", &map->views[map->count - 1], &random));
    map->constants.key = random.key_start;
    map->constants.first_row = random.first_row;
    map->extra = random.device_counter;
    return tern_add_map(plan, map);
}

static tern_status plan_dropout(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_dropout_args, TERN_DROPOUT_ARGS_INIT);
    TERN_REQUIRE_WITHIN(rate, 0, 1);
    tern_drop_rule rule = tern_drop_rule_of(a.rate);
    tern_map map = {.formula = MAP_DROPOUT,
                    .constants = {.integer = rule.threshold, .scale = rule.scale}};
    TERN_TRY(tern_map_operands(plan, &map, (tern_operand[]){TERN_MAP_IN(x), TERN_MAP_OUT(out)}, 2));
    TERN_TRY(tern_check_shape_is("x", a.x, a.out->rank, a.out->shape));
    return add_draws(plan, &map, a.randomness);
}

static tern_status plan_random_fill(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_random_fill_args, TERN_RANDOM_FILL_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, scale);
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
