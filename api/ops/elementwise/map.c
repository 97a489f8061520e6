#include "api/ops/elementwise/map.h"

tern_status tern_map_operands(const tern_plan *plan, tern_map *map, const tern_operand *operands,
                              int count) {
    TERN_TRY(tern_check_operands(plan->device, operands, count));
    const tern_tensor *model = operands[count - 1].tensor; /* outputs come last */
    for (int i = 0; i < count; i++)
        if (operands[i].kind & TERN_OUTPUT && !tern_same_shape(operands[i].tensor, model))
            return tern_invalid("%s has shape %s and %s has %s; expected one shape",
                                operands[i].name, TERN_SHAPE(operands[i].tensor),
                                operands[count - 1].name, TERN_SHAPE(model));
    for (const tern_operand *operand = operands; operand < operands + count; operand++) {
        TERN_TRY(tern_broadcast(operand->name, operand->tensor, model->rank, model->shape,
                                &map->views[map->count]));
        *(operand->kind & TERN_OUTPUT ? &map->writes : &map->reads) |= 1u << map->count++;
    }
    return TERN_OK;
}

static bool is_splat(const tern_map *map, int view) {
    const tern_tensor *t = &map->views[view];
    return !(map->writes >> view & 1) && !t->strides[t->rank - 1];
}

int tern_map_run(const tern_map *map) {
    int run = 8;
    for (int i = 0; i < map->count; i++) {
        const tern_tensor *view = &map->views[i];
        run = (int)tern_min(
            run, is_splat(map, i) && view->dtype != TERN_I64 ? run : tern_full_run(view->dtype));
        if (!is_splat(map, i)) run = tern_longest_aligned_run(view, run);
    }
    return run;
}

void tern_define_map(tern_launch *launch, const tern_map *map, int run, int depth, bool has_tail) {
    static const char *const types[MAP_OPERANDS] = {"TYPE_0", "TYPE_1", "TYPE_2", "TYPE_3",
                                                    "TYPE_4"};
    unsigned splats = 0;
    for (int i = 0; i < MAP_OPERANDS; i++) {
        tern_define(launch, types[i], i < map->count ? map->views[i].dtype : 0);
        if (i < map->count && run > 1 && is_splat(map, i)) splats |= 1u << i;
    }
    tern_define(launch, "FORMULA", map->formula);
    tern_define(launch, "KIND", map->kind);
    tern_define(launch, "EXTRA_TYPE", tern_type_of(map->extra));
    tern_define(launch, "READS", map->reads);
    tern_define(launch, "WRITES", map->writes);
    tern_define(launch, "SPLATS", splats);
    tern_define(launch, "RUN", run);
    tern_define(launch, "DEPTH", depth);
    tern_define(launch, "HAS_TAIL", has_tail);
}

tern_status tern_add_map(tern_plan *plan, tern_map *map) {
    tern_tensor *first = map->views;
    if (!tern_element_count(first)) return TERN_OK;
    /* A draw depends on its row and column, so those must stay what they are. */
    bool draws = map->formula >= MAP_DROPOUT;
    if (!draws || !first->rank) tern_simplify(map->views, map->count, __builtin_ctz(map->writes));

    int run = tern_map_run(map), threads = tern_group_size(plan->limits, 128);
    int depth = plan->limits->is_cpu ? 1 : run == 1 ? 4 : 2;
    map_params params = {.width = first->shape[first->rank - 1], .constants = map->constants};
    params.row_runs = tern_divisor(tern_divide_up(params.width, run));
    params.runs = tern_row_count(first) * params.row_runs.value;
    params.constants.extra = tern_offset_of(map->extra);
    const tern_tensor *views[MAP_OPERANDS] = {0};
    for (int i = 0; i < map->count; i++) views[i] = &map->views[i];
    int rank =
        tern_describe_rows(views, MAP_OPERANDS, first->rank - 1, &params.axes, params.operands);

    tern_launch *launch = tern_add_launch(plan, "map", threads,
                                          tern_divide_up(params.runs, (int64_t)threads * depth));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define_map(launch, map, run, depth, params.width % run);
    tern_define(launch, "RANK", first->rank > 1 ? rank : 0);
    for (int i = 0; i < MAP_OPERANDS; i++) tern_pass_tensor(launch, views[i]);
    tern_pass_tensor(launch, map->extra);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

tern_status tern_check_and_map(tern_plan *plan, tern_map *map, const tern_operand *operands,
                               int count) {
    TERN_TRY(tern_map_operands(plan, map, operands, count));
    return tern_add_map(plan, map);
}
