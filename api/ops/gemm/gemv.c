#include "api/ops/gemm/gemv.h"

#include "api/core/operands.h"
#include "api/ops/common/tiles.h"
#include "api/ops/gemm/epilogue.h"
#include "api/ops/gemm/packed.h"
#include "kernels/gemm/params.h"

/* Past the first number of rows tiles are as fast, unless they would take more launches. */
enum { FEW_ROWS = 2, MOST_ROWS = 4 };
enum { PACKED_TEAMS = 8, LOADS = 4 }; /* the second, of a thread at a time */

/* On more weights than this, tiles make up for their slower start. */
enum { MOST_PACKED_WEIGHTS = 96 << 20 };

static int factors_of(const tern_gemm_problem *p) {
    return p->args.gate_b || p->args.packed_gate_b ? 2 : 1;
}
static int rows_of(const tern_gemm_problem *p) {
    return (int)tern_power_of_two(p->tensors[GEMM_A].shape[2]);
}

/* As a stack of one matrix, whose rows go along K. */
static tern_tensor gate_b_of(const tern_gemm_problem *p) {
    const tern_tensor *given = p->args.gate_b;
    tern_tensor stack = p->tensors[GEMM_B];
    if (p->packed_gate.kind)
        stack.buffer = p->packed_gate.data->buffer, stack.offset = p->packed_gate.data->offset;
    if (!given) return stack;
    stack.buffer = given->buffer, stack.offset = given->offset;
    for (int i = 0; i < 2; i++) stack.strides[2 + i] = given->strides[given->rank - 1 - i];
    return stack;
}

static int64_t packed_steps(const tern_gemm_problem *p) {
    return tern_divide_up(p->packed.inputs, (int64_t)RECORD_DEPTH * PACKED_TEAMS);
}

/* Its unit must take tiles as they are, with no producer. The path is NULL if there is none, or A
 * doesn't fit. */
static tern_tiling packed_tiling(const tern_limits *limits, const tern_gemm_problem *p) {
    tern_tiling t = {NULL, p->packed.dtype, PACKED_TEAMS, .stages = 1};
    do t.path = tern_next_datapath(limits, t.dtype, t.path);
    while (t.path && (t.path->pipeline->has_producer || t.path->unit->widens_tiles));
    if (!t.path) return t;
    /* A product reads whole column steps of rows, which go past the last tile. */
    int64_t bytes =
        2 * packed_steps(p) * tern_tile_bytes(t.path, PACKED_TEAMS * rows_of(p), RECORD_DEPTH / 2) +
        tern_tile_bytes(t.path, t.path->unit->column_step, RECORD_DEPTH / 2);
    bytes = tern_divide_up(bytes, 8 << 10) * (8 << 10);
    t.room_bytes = (int)tern_min(bytes, INT32_MAX);
    if (bytes + (18 << 10) > limits->shared_bytes || tern_tiling_threads(&t) > limits->max_threads)
        t.path = NULL;
    return t;
}

static bool suits_packed(const tern_limits *limits, const tern_gemm_problem *p) {
    const tern_packed_weight *w = &p->packed, *gate = p->packed_gate.kind ? &p->packed_gate : w;
    bool saves_launches = p->args.norm_weight || gate != w;
    if (!saves_launches && w->outputs * w->inputs > MOST_PACKED_WEIGHTS) return false;
    return rows_of(p) <= FEW_ROWS && !w->is_reordered && !gate->is_reordered &&
           gate->kind == w->kind && gate->group == w->group &&
           gate->has_zero_points == w->has_zero_points && packed_tiling(limits, p).path;
}

bool tern_suits_gemv(const tern_limits *limits, const tern_gemm_problem *p) {
    const tern_tensor *a = &p->tensors[GEMM_A], *out = &p->tensors[GEMM_OUT];
    int most_rows = p->args.norm_weight || p->args.gate_b ? MOST_ROWS : FEW_ROWS;
    if (out->rank > 4 || tern_row_count(out) != out->shape[2] || out->shape[2] > most_rows ||
        !a->shape[3] || !(TERN_FLOATS >> a->dtype & 1) || p->grouping)
        return false;
    for (int axis = 0; p->args.gate_b && axis < p->args.gate_b->rank - 2; axis++)
        if (tern_stride(p->args.gate_b, axis)) return false;
    int terms = tern_full_run(a->dtype);
    tern_tensor gate_b = gate_b_of(p);
    const tern_tensor *read[] = {a, p->args.norm_weight, &p->tensors[GEMM_B], &gate_b};
    for (int i = 0; i < (p->packed.kind ? 2 : 4); i++)
        if (tern_longest_run(read[i], terms) < terms) return false;
    return !p->packed.kind || suits_packed(limits, p);
}

/* The columns of each group, in whole sets, so that `resident` groups on each multiprocessor make
 * them all. With fewer than fit, groups that start early would crowd onto some. */
static int choose_stretch(const tern_limits *limits, int resident, int64_t columns, int set,
                          int most) {
    int64_t sets = tern_divide_up(columns, resident * (int64_t)limits->units * set);
    return (int)tern_min(sets, most / set) * set;
}

/* The most threads for a row that leave few idle at its end. */
static int choose_width(int threads, int64_t runs) {
    int width = threads;
    while (width > 32 && tern_divide_up(runs, width) * width * 7 > runs * 8) width /= 2;
    return width;
}

/* These give the launch, and the stretch of each group. */
static tern_launch *add_dense(tern_plan *plan, const tern_gemm_problem *p, i32 *stretch) {
    const tern_tensor *b = &p->tensors[GEMM_B];
    bool is_cpu = plan->limits->is_cpu;
    int threads = is_cpu ? 1 : tern_group_size(plan->limits, 256), terms = tern_full_run(b->dtype);
    int width = choose_width(threads, b->shape[3] / terms), columns = LOADS / factors_of(p);
    *stretch =
        choose_stretch(plan->limits, 4, b->shape[2], threads / width * columns, GEMV_MOST_COLUMNS);
    tern_launch *launch =
        tern_add_launch(plan, "gemv", threads, tern_divide_up(b->shape[2], *stretch));
    if (!launch) return NULL;
    tern_define(launch, "FACTOR_TYPE", b->dtype);
    tern_define(launch, "WIDTH", width);
    tern_define(launch, "COLUMNS", columns);
    tern_define(launch, "AHEAD", is_cpu ? 1 : 2);
    tern_define(launch, "LANES", is_cpu ? terms : 1);
    return launch;
}

static tern_launch *add_packed(tern_plan *plan, const tern_gemm_problem *p, i32 *stretch) {
    tern_tiling tiling = packed_tiling(plan->limits, p);
    *stretch = choose_stretch(plan->limits, 2, p->packed.outputs, tern_band(tiling.path),
                              PACKED_MOST_COLUMNS);
    tern_launch *launch = tern_add_tiled_launch(plan, "packed_gemv", &tiling,
                                                tern_divide_up(p->packed.outputs, *stretch));
    if (!launch) return NULL;
    tern_define(launch, "LOADED_WORDS", 8 * PACKED_BITS((int)p->packed.kind));
    tern_define_records(launch, &p->packed);
    return launch;
}

tern_status tern_add_gemv(tern_plan *plan, const tern_gemm_problem *p) {
    const tern_tensor *a = &p->tensors[GEMM_A], *b = &p->tensors[GEMM_B],
                      *norm = p->args.norm_weight;
    tern_tensor gate_b = gate_b_of(p);
    gemv_params params = {tern_describe_matrix(a),       tern_describe_matrix(b),
                          tern_describe_matrix(&gate_b), tern_offset_of(norm),
                          p->args.norm_epsilon,          0};
    tern_launch *launch = (p->packed.kind ? add_packed : add_dense)(plan, p, &params.stretch);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "NORM_TYPE", tern_type_of(norm));
    tern_define(launch, "HAS_GATE_B", factors_of(p) - 1);
    tern_define(launch, "M", rows_of(p));

    /* The gate is then a sum in f32, which no tensor holds. */
    tern_gemm_problem finished = *p;
    if (factors_of(p) > 1)
        finished.tensors[GEMM_GATE] = (tern_tensor){.dtype = TERN_F32, .rank = 4};
    tern_pass_tensor(launch, b), tern_pass_tensor(launch, &gate_b);
    tern_pass_buffer(launch, &tern_settled_buffer);
    tern_pass_tensor(launch, a), tern_pass_tensor(launch, norm);
    tern_pass_matrix(launch, &p->tensors[GEMM_OUT]);
    tern_pass_matrix(launch, tern_gemm_tensor(p, GEMM_SIDE));
    tern_pass_epilogue(launch, &finished);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}
