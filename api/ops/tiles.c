#include "api/ops/tiles.h"

tern_tile_unit tern_tile_unit_of(const tern_limits *limits, tern_dtype dtype) {
    static const tern_tile_unit of_target[] = {[TERN_PORTABLE] = TERN_GPU_FMA,
                                               [TERN_SM80] = TERN_MMA,
                                               [TERN_SM90] = TERN_WGMMA,
                                               [TERN_CDNA] = TERN_MFMA};
    return limits->is_cpu      ? TERN_CPU_FMA
           : dtype == TERN_F32 ? TERN_GPU_FMA
                               : of_target[limits->target];
}

static bool holds_floats(tern_tile_unit unit) {
    return unit == TERN_GPU_FMA || unit == TERN_CPU_FMA;
}

int tern_tile_bytes(tern_tile_unit unit, int rows, int columns) {
    if (holds_floats(unit)) return rows * (columns + (unit == TERN_GPU_FMA)) * 4;
    int panel = unit == TERN_WGMMA ? TK_PANEL_OF(columns) : 64;
    return rows * (int)tern_divide_up(columns, panel) * panel * 2;
}

int tern_team_room_bytes(tern_tile_unit unit, int m, int n) {
    return holds_floats(unit) ? tern_tile_bytes(unit, m, n) : 0;
}

int tern_tiling_threads(const tern_tiling *t) {
    static const int team_threads[] = {[TERN_WGMMA] = 128,
                                       [TERN_MMA] = 32,
                                       [TERN_MFMA] = 64,
                                       [TERN_GPU_FMA] = 32,
                                       [TERN_CPU_FMA] = 1};
    return (t->teams + (t->unit == TERN_WGMMA)) * team_threads[t->unit];
}

int tern_tiling_shared_bytes(const tern_tiling *t) {
    int buffers = t->teams * 4 * t->store_buffers * TK_STORE_BYTES, barriers = 16 * t->stages;
    return t->stages * t->slot_bytes + t->room_bytes +
           (t->unit == TERN_WGMMA ? buffers + barriers : 0);
}

tern_launch *tern_add_tiled_launch(tern_plan *plan, const char *entry, const tern_tiling *t,
                                   int64_t groups) {
    tern_launch *launch = tern_add_launch(plan, entry, tern_tiling_threads(t), groups);
    if (!launch) return NULL;
    launch->variant.shared_bytes = tern_tiling_shared_bytes(t);
    tern_define(launch, "TK_TILE_TYPE", t->dtype);

    tern_define(launch, "TK_CPU", t->unit == TERN_CPU_FMA);
    tern_define(launch, "TK_TEAMS", t->teams);
    tern_define(launch, "TK_STAGES", t->stages);
    tern_define(launch, "TK_SLOT_BYTES", t->slot_bytes);
    tern_define(launch, "TK_ROOM_BYTES", t->room_bytes);
    tern_define(launch, "TK_RESIDENT_GROUPS", t->resident);
    tern_define(launch, "TK_WHOLE_CHUNKS", t->has_whole_chunks);
    tern_define(launch, "TK_PAIR", 1 + t->is_paired);
    tern_define(launch, "TK_ALTERNATE", t->alternates);
    tern_define(launch, "TK_STORE_BUFFERS", t->store_buffers);
    return launch;
}

bool tern_is_loadable(const tern_tensor *t) {
    int last = t->rank - 1, shift = tern_size_shift(t->dtype);
    int64_t steps = 0;
    for (int axis = 0; axis < last; axis++) steps |= tern_stride(t, axis);
    return (t->shape[last] == 1 || t->strides[last] == 1) &&
           (t->shape[last - 1] == 1 || t->strides[last - 1] >= t->shape[last]) && steps >= 0 &&
           tern_stride(t, last - 1) <= UINT32_MAX &&
           (((u64)steps << shift) | (t->buffer->address + t->offset)) % 16 == 0;
}

bool tern_stores_in_bulk(const tern_tiling *tiling, const tern_tensor *stack) {
    return stack && (tiling->store_buffers || tiling->unit == TERN_MMA) &&
           stack->dtype != TERN_F32 && stack->shape[3] % 8 == 0 && tern_is_loadable(stack);
}

tk_matrix tern_describe_matrix(const tern_tensor *t) {
    if (!t) return (tk_matrix){0};
    return (tk_matrix){tern_first_element(t), {tern_stride(t, 0), tern_stride(t, 1)},
                       tern_stride(t, 2),     tern_stride(t, 3),
                       (i32)t->shape[2],      (i32)t->shape[3]};
}

void tern_pass_matrix(tern_launch *launch, const tern_tensor *stack) {
    tk_matrix matrix = tern_describe_matrix(stack);
    tern_pass_tensor(launch, stack);
    tern_pass_value(launch, &matrix, sizeof matrix);
}

/* NULL passes a map that must not be used. */
static void pass_map(tern_launch *launch, const tern_tensor *stack, int rows, int columns) {
    static const tern_tensor_map unused;
    if (!stack) {
        tern_pass_value(launch, &unused, sizeof unused);
        return;
    }
    tern_map_request request = {
        stack->offset, {(u64)stack->shape[3]}, {0}, (u32)rows, (u32)columns};
    for (int i = 1; i < 4; i++) {
        u64 stride = 2 * (u64)tern_stride(stack, 3 - i);
        request.sizes[i] = stride ? (u64)stack->shape[3 - i] : 1;
        request.strides[i - 1] = stride ? stride : 16; /* never taken, but 0 is refused */
    }
    tern_pass_map(launch, stack->buffer, &request);
}

void tern_pass_input(tern_launch *launch, const tern_tiling *tiling, const tern_tensor *stack,
                     int rows, int columns, bool is_shared) {
    tern_pass_matrix(launch, stack);
    if (tiling->unit == TERN_WGMMA)
        pass_map(launch, stack, TK_BOX_ROWS(rows, is_shared), TK_PANEL_OF(columns));
}

void tern_pass_output(tern_launch *launch, const tern_tiling *tiling, const tern_tensor *stack) {
    tern_pass_matrix(launch, stack);
    if (tiling->unit != TERN_WGMMA) return;
    if (!tern_stores_in_bulk(tiling, stack)) stack = NULL;
    pass_map(launch, stack, TK_STORE_ROWS, 64);
    pass_map(launch, stack, TK_STORE_ROWS, TK_NARROW_COLUMNS);
}
