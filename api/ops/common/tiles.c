#include "api/ops/common/tiles.h"

#include "api/ops/elementwise/copy.h"

int tern_band(const tern_datapath *path) {
    return path->unit->band * path->team_threads / path->unit->threads;
}

int tern_panel(const tern_datapath *path, int columns) {
    if (path->unit->panel) return path->unit->panel;
    return path->copies->has_half_panels ? TK_PANEL_OF(columns) : 64;
}

int tern_tile_bytes(const tern_datapath *path, int rows, int columns) {
    if (path->unit->widens_tiles) return rows * (columns + path->unit->row_padding) * 4;
    int panel = tern_panel(path, columns);
    return rows * (int)tern_divide_up(columns, panel) * panel * 2;
}

int tern_team_room_bytes(const tern_datapath *path, int m, int n) {
    return path->unit->widens_tiles ? tern_tile_bytes(path, m, n) : 0;
}

int tern_tiling_threads(const tern_tiling *t) {
    return (t->teams + t->path->pipeline->has_producer) * t->path->team_threads;
}

static int store_buffers(const tern_tiling *t) {
    return t->path->copies->takes_maps ? t->store_buffers : 0;
}

int tern_tiling_shared_bytes(const tern_tiling *t) {
    int warps = t->teams * t->path->team_threads / 32;
    int barriers = t->path->pipeline->has_producer ? 16 * (t->stages + 1 + t->has_mailbox) : 0;
    return t->stages * t->slot_bytes + t->room_bytes + warps * store_buffers(t) * TK_STORE_BYTES +
           barriers;
}

void tern_limit_residents(tern_tiling *t, const tern_limits *limits) {
    int fitting =
        limits->unit_shared_bytes / (tern_tiling_shared_bytes(t) + limits->reserved_bytes);
    t->resident = (int)tern_min(t->resident, tern_max(fitting, 1));
}

void tern_set_tiling(tern_variant *variant, const tern_tiling *t) {
    variant->threads = tern_tiling_threads(t);
    variant->shared_bytes = tern_tiling_shared_bytes(t);
    variant->datapath = t->path->file;
    const tern_copy_engine *copies = t->path->copies;
    bool has_producer = t->path->pipeline->has_producer;
    tern_define_in(variant, "TK_TILE_TYPE", t->dtype);
    tern_define_in(variant, "TK_TEAMS", t->teams);
    tern_define_in(variant, "TK_STAGES", t->stages);
    tern_define_in(variant, "TK_SLOT_BYTES", t->slot_bytes);
    tern_define_in(variant, "TK_ROOM_BYTES", t->room_bytes);
    tern_define_in(variant, "TK_RESIDENT_GROUPS", t->resident);
    tern_define_in(variant, "TK_CLUSTER", 1 + t->is_clustered);
    tern_define_in(variant, "TK_PING_PONG", t->is_ping_pong);
    tern_define_in(variant, "TK_WHOLE_CHUNKS",
                   t->has_whole_chunks && copies->has_predicates && !t->path->unit->widens_tiles);
    tern_define_in(variant, "TK_STORE_BUFFERS", store_buffers(t));
    tern_define_in(variant, "TK_CUTS_ROWS", t->cuts_rows && copies->takes_maps);
    tern_define_in(variant, "TK_LEAN_PRODUCER", t->has_lean_producer && has_producer);
    tern_define_in(variant, "TK_HAS_MAILBOX", t->has_mailbox && has_producer);
    tern_define_in(variant, "TK_READS_SLOTS", t->reads_slots && has_producer);
    if (!t->fp8[0]) return;
    tern_define_in(variant, "TK_FIRST_FP8", t->fp8[0]);
    tern_define_in(variant, "TK_SECOND_FP8", t->fp8[1]);
}

tern_launch *tern_add_tiled_launch(tern_plan *plan, const char *entry, const tern_tiling *t,
                                   int64_t groups) {
    tern_launch *launch = tern_add_launch(plan, entry, 0, groups);
    if (launch) tern_set_tiling(&launch->variant, t);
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

tern_tensor tern_add_loadable_scratch(tern_plan *plan, const tern_tensor *like) {
    tern_tensor padded = *like;
    int last = like->rank - 1, step = like->shape[last] < 64 ? 8 : 64;
    if (tern_dtype_size(like->dtype) == 1) step *= 2;
    padded.shape[last] = tern_divide_up(like->shape[last], step) * step;
    return tern_sliced(tern_add_scratch(plan, like->dtype, like->rank, padded.shape), last, 0,
                       like->shape[last]);
}

tern_status tern_make_loadable(tern_plan *plan, tern_tensor *t) {
    return tern_is_loadable(t) ? TERN_OK : tern_copy_to_loadable(plan, t, t->dtype);
}

tern_status tern_copy_to_loadable(tern_plan *plan, tern_tensor *t, tern_dtype dtype) {
    tern_tensor distinct = *t, whole = *t;
    for (int axis = 0; axis < t->rank - 2; axis++)
        if (!t->strides[axis]) distinct.shape[axis] = 1;
    tern_tensor like = distinct;
    like.dtype = dtype;
    tern_tensor packed = tern_add_loadable_scratch(plan, &like);
    TERN_TRY(tern_add_copy(plan, &distinct, &packed));
    return tern_broadcast("a packed operand", &packed, whole.rank, whole.shape, t);
}

bool tern_suits_bulk(const tern_tensor *stack) {
    return stack->dtype != TERN_F32 && stack->shape[3] % 8 == 0 && tern_is_loadable(stack);
}

bool tern_has_bulk_stores(const tern_tiling *t) {
    return t->path->copies->takes_maps ? t->store_buffers : t->path->unit->stores_panels;
}

bool tern_stores_in_bulk(const tern_tiling *tiling, const tern_tensor *stack) {
    return stack && tern_has_bulk_stores(tiling) && tern_suits_bulk(stack);
}

bool tern_reads_in_bulk(const tern_tiling *tiling, const tern_tensor *stack) {
    return tiling->path->copies->takes_maps && tern_stores_in_bulk(tiling, stack);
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

/* A map's bounds are fixed, so to cut a matrix at n rows, a kernel takes the last n of TK_CUT_ROWS.
 * The axis of heads then goes by small steps to where row n lies, and a fifth axis goes back by
 * TK_CUT_ROWS rows, since addresses wrap at 2^64. The map can't just start early instead: a load
 * that is out of bounds reads at the start. */
static void allow_cuts(tern_map_request *request, tk_matrix m) {
    i64 farthest = ((i64)request->sizes[2] - 1) * m.outer_stride[1] + m.rows * TK_CUT_STRIDE(m);
    request->rank = 5;
    request->sizes[1] = TK_CUT_ROWS, request->strides[0] = 2 * (u64)TK_CUT_STRIDE(m);
    request->sizes[2] = (u64)(farthest >> TK_CUT_SHIFT(m)) + 1;
    request->strides[1] = 2u << TK_CUT_SHIFT(m);
    request->sizes[4] = TK_CUT_ROWS + 1, request->strides[3] = (1ull << 34) - request->strides[0];
}

/* NULL passes a map that must not be used. */
static void pass_map(tern_launch *launch, const tern_tiling *tiling, const tern_tensor *stack,
                     int rows, int columns) {
    static const tern_tensor_map unused;
    if (!stack) {
        tern_pass_value(launch, &unused, sizeof unused);
        return;
    }
    tern_map_request request = {.offset = (i64)stack->offset,
                                .bytes = 2 * (u64)stack->shape[3],
                                .sizes = {(u64)stack->shape[3]},
                                .rank = 4,
                                .box_rows = (u32)rows,
                                .box_columns = (u32)columns,
                                .fetches_single_lines = tiling->fetches_single_lines};
    for (int i = 1; i < 4; i++) {
        u64 stride = 2 * (u64)tern_stride(stack, 3 - i);
        request.sizes[i] = stride ? (u64)stack->shape[3 - i] : 1;
        request.strides[i - 1] = stride ? stride : 16; /* never taken, but 0 is refused */
        request.bytes += (request.sizes[i] - 1) * stride;
    }
    if (tiling->cuts_rows) allow_cuts(&request, tern_describe_matrix(stack));
    tern_pass_map(launch, stack->buffer, &request);
}

void tern_pass_input(tern_launch *launch, const tern_tiling *tiling, const tern_tensor *stack,
                     int rows, int columns, bool is_shared) {
    tern_pass_matrix(launch, stack);
    if (tiling->path->copies->takes_maps)
        pass_map(launch, tiling, stack, TK_BOX_ROWS(rows, is_shared),
                 tern_panel(tiling->path, columns));
}

void tern_pass_ragged_input(tern_launch *launch, const tern_tiling *tiling,
                            const tern_tensor *stack, int rows, int columns, bool is_shared,
                            bool by_columns) {
    tern_pass_input(launch, tiling, stack, rows, columns, is_shared);
    int last_rows =
        by_columns || tiling->cuts_rows ? 0 : (int)(stack->shape[2] % TK_BOX_ROWS(rows, is_shared));
    if (tiling->path->copies->takes_maps)
        pass_map(launch, tiling, last_rows ? stack : NULL, last_rows,
                 tern_panel(tiling->path, columns));
}

void tern_pass_output(tern_launch *launch, const tern_tiling *tiling, const tern_tensor *stack) {
    tern_pass_matrix(launch, stack);
    if (!tiling->path->copies->takes_maps) return;
    if (!tern_stores_in_bulk(tiling, stack)) stack = NULL;
    pass_map(launch, tiling, stack, TK_STORE_ROWS, 64);
    pass_map(launch, tiling, stack, TK_STORE_ROWS, TK_NARROW_COLUMNS);
}
