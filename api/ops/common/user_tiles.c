#include "api/ops/common/user_tiles.h"

#include "api/core/args.h"
#include "api/core/operands.h"

#include <stdio.h>

static tern_status check_shape(const char *name, tern_tile_shape s) {
    TERN_REQUIRE(s.rows >= 16 && s.rows <= 256 && s.columns >= 16 && s.columns <= 256 &&
                     (s.rows | s.columns) % 16 == 0,
                 "%s has a shape of %d x %d; expected multiples of 16, up to 256", name, s.rows,
                 s.columns);
    return TERN_OK;
}

static tern_status add_tiles(tern_user_tiling *fitted, const char *name,
                             const tern_tile_shape *shapes, int count, int *bytes) {
    TERN_REQUIRE(shapes || !count, "%s is NULL", name);
    for (int i = 0; i < count; i++) {
        TERN_TRY(check_shape(name, shapes[i]));
        fitted->shapes[fitted->count++] = shapes[i];
        *bytes += tern_tile_bytes(fitted->tiling.path, shapes[i].rows, shapes[i].columns);
    }
    return TERN_OK;
}

tern_status tern_fit_user_tiles(const tern_limits *limits, const tern_kernel_tiles *asked,
                                tern_user_tiling *fitted, tern_variant *variant) {
    tern_kernel_tiles a = TERN_KERNEL_TILES_INIT;
    TERN_TAKE_ARGS("tiles", asked, a);
    TERN_REQUIRE(a.dtype == TERN_F32 || a.dtype == TERN_F16 || a.dtype == TERN_BF16,
                 "the tiles' dtype is %d; expected f32, f16 or bf16", a.dtype);
    TERN_REQUIRE_WITHIN(teams, 1, 4);
    TERN_REQUIRE_WITHIN(stages, 2, 16);
    TERN_REQUIRE_WITHIN(slot_count, 1, TERN_MOST_USER_TILES);
    TERN_REQUIRE_WITHIN(room_count, 0, TERN_MOST_USER_TILES);
    const tern_datapath *path = tern_next_datapath(limits, a.dtype, NULL);
    *fitted = (tern_user_tiling){{path, a.dtype, a.teams, a.stages, .resident = 1,
                                  .cuts_rows = a.cuts_rows, .reads_slots = a.reads_slots,
                                  .store_buffers = a.stores_in_bulk ? 2 : 0},
                                 .stores_in_bulk = a.stores_in_bulk};
    tern_tiling *t = &fitted->tiling;
    TERN_TRY(add_tiles(fitted, "slot", a.slot, a.slot_count, &t->slot_bytes));
    TERN_TRY(add_tiles(fitted, "room", a.room, a.room_count, &t->room_bytes));
    if (a.team_room.rows | a.team_room.columns) {
        TERN_TRY(check_shape("team_room", a.team_room));
        t->room_bytes +=
            a.teams * tern_team_room_bytes(path, a.team_room.rows, a.team_room.columns);
    }

    /* Only a producer needs a second slot. */
    while (t->stages > 1 + path->pipeline->has_producer &&
           tern_tiling_shared_bytes(t) > limits->shared_bytes)
        t->stages--;
    TERN_REQUIRE(tern_tiling_shared_bytes(t) <= limits->shared_bytes,
                 "the tiles need %d bytes of shared memory on this target, and the device has %d",
                 tern_tiling_shared_bytes(t), limits->shared_bytes);
    tern_set_tiling(variant, t);
    tern_define_in(variant, "TK_CHECKS_TILES", 1);
    tern_define_in(variant, "TK_BULK", a.stores_in_bulk && tern_has_bulk_stores(t));
    return TERN_OK;
}

static bool has_tile(const tern_user_tiling *tiles, tern_tile_shape shape) {
    for (const tern_tile_shape *s = tiles->shapes; s < tiles->shapes + tiles->count; s++)
        if (s->rows == shape.rows && s->columns == shape.columns) return true;
    return false;
}

tern_status tern_stack_user_tensor(tern_plan *plan, const tern_user_tiling *tiles, int number,
                                   const tern_argument *argument, tern_tensor *stack) {
    char name[32];
    snprintf(name, sizeof name, "argument %d", number);
    const tern_tensor *t = argument->tensor;
    tern_tile_shape tile = argument->tile;
    bool is_input = tile.rows | tile.columns;
    if (!tiles->tiling.teams) {
        TERN_REQUIRE(!is_input, "%s has a tile, but the kernel has no tiles", name);
        TERN_CHECK_OPERANDS(plan, {name, t, TERN_ANY_DTYPE, 0});
        *stack = *t;
        return TERN_OK;
    }
    TERN_CHECK_OPERANDS(plan,
                        {name, t, is_input ? 1u << tiles->tiling.dtype : TERN_FLOAT_OUTPUT, 0});
    int64_t shape[] = {1, 1, 1, 1};
    bool fits = t->rank >= 2 && t->rank <= 4;
    for (int axis = 0; fits && axis < t->rank; axis++) {
        shape[4 - t->rank + axis] = t->shape[axis];
        fits = t->shape[axis] >= 1 && t->shape[axis] <= 1 << 30;
    }
    TERN_REQUIRE(fits, "%s has shape %s; expected 2 to 4 axes of 1 to 2^30", name, TERN_SHAPE(t));
    TERN_TRY(tern_broadcast(name, t, 4, shape, stack));
    if (is_input) {
        TERN_REQUIRE(has_tile(tiles, tile), "%s is for tiles of %d x %d, and the kernel has none",
                     name, tile.rows, tile.columns);
        return tern_make_loadable(plan, stack);
    }
    TERN_REQUIRE(!tiles->stores_in_bulk || tern_suits_bulk(stack),
                 "%s is stored in bulk; expected 16-bit rows that are dense, and start and end at "
                 "multiples of 16 bytes",
                 name);
    return TERN_OK;
}

void tern_pass_user_tensor(tern_launch *launch, const tern_user_tiling *tiles, tern_tile_shape tile,
                           const tern_tensor *stack) {
    if (!tiles->tiling.teams) {
        tern_pass_any_tensor(launch, stack);
        return;
    }
    if (tile.rows)
        tern_pass_input(launch, &tiles->tiling, stack, tile.rows, tile.columns, false);
    else
        tern_pass_output(launch, &tiles->tiling, stack);
    tern_pass_buffer(launch, &tern_faults_buffer);
    tern_pass_value(launch, &(i32){TK_TILE_SHAPE(tile.rows, tile.columns)}, sizeof(i32));
}
