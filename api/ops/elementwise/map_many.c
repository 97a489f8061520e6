#include "api/ops/elementwise/map_many.h"

typedef struct tern_map_batch batch;

static int threads_of(const tern_plan *plan) { return tern_group_size(plan->limits, 256); }
static int depth_of(const tern_map *map) { return map->count > 1 ? 1 : 4; }
static int capacity_of(const tern_map *map) {
    return (int)tern_min(MAP_MANY_BUFFERS / map->count, MAP_MANY_SETS);
}

bool tern_is_flat(tern_map *map) {
    tern_simplify(map->views, map->count, 0);
    for (int i = 0; i < map->count; i++)
        if (map->views[i].rank != 1 || map->views[i].strides[0] != 1) return false;
    return true;
}

int64_t tern_batch_groups(const tern_plan *plan, const tern_map *flat) {
    return tern_divide_up(flat->views->shape[0],
                          (int64_t)threads_of(plan) * depth_of(flat) * tern_map_run(flat));
}

static tern_status launch_batch(tern_plan *plan, tern_map_batches *batches, batch *b) {
    if (!b->sets) return TERN_OK;
    tern_launch *launch = tern_add_launch(plan, "map_many", threads_of(plan), b->groups);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define_map(launch, &b->model, b->run, depth_of(&b->model), b->run > 1);
    tern_define(launch, "OPERANDS", b->model.count);
    b->params.constants.extra =
        tern_offset_of(b->model.extra) + (b->model.formula == MAP_SQUARES ? batches->groups : 0);
    for (int set = b->sets; set < MAP_MANY_SETS; set++) b->params.first_groups[set] = INT32_MAX;
    for (int i = 0; i < MAP_MANY_BUFFERS; i++) tern_pass_buffer(launch, b->buffers[i]);
    tern_pass_tensor(launch, b->model.extra);
    tern_pass_value(launch, &b->params, sizeof b->params);
    batches->groups += b->groups;
    *b = (batch){0};
    return TERN_OK;
}

static bool is_alike(const batch *b, const tern_map *map, int run) {
    for (int i = 0; i < map->count; i++)
        if (b->model.views[i].dtype != map->views[i].dtype) return false;
    return b->run == run && b->model.count == map->count;
}

tern_status tern_batch_map(tern_plan *plan, tern_map_batches *batches, const tern_map *flat) {
    int run = tern_map_run(flat);
    int64_t groups = tern_batch_groups(plan, flat);
    batch *b = batches->open;
    while (b < batches->open + TERN_OPEN_BATCHES - 1 && b->sets && !is_alike(b, flat, run)) b++;
    if (!is_alike(b, flat, run) || b->sets == capacity_of(flat) || b->groups + groups > INT32_MAX)
        TERN_TRY(launch_batch(plan, batches, b));

    b->model = *flat, b->run = run;
    for (int i = 0; i < flat->count; i++) {
        b->buffers[b->sets * flat->count + i] = flat->views[i].buffer;
        b->params.offsets[b->sets * flat->count + i] = tern_first_element(&flat->views[i]);
    }
    b->params.counts[b->sets] = flat->views->shape[0];
    b->params.scales[b->sets] = flat->constants.scale;
    b->params.integers[b->sets] = (i32)flat->constants.integer;
    b->params.first_groups[b->sets++] = (i32)b->groups;
    b->groups += groups;
    return TERN_OK;
}

tern_status tern_finish_batches(tern_plan *plan, tern_map_batches *batches) {
    for (int i = 0; i < TERN_OPEN_BATCHES; i++)
        TERN_TRY(launch_batch(plan, batches, &batches->open[i]));
    return TERN_OK;
}
