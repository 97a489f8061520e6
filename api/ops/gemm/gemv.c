#include "api/ops/gemm/gemv.h"

#include "api/core/operands.h"
#include "api/ops/common/tiles.h"
#include "api/ops/gemm/epilogue.h"
#include "kernels/gemm/params.h"

enum { MOST_ROWS = 4 };

/* As a stack of one matrix, whose rows go along K. */
static tern_tensor as_stack(const tern_tensor *t, bool is_like_b) {
    tern_tensor stack = *t;
    for (int axis = 0; axis < 4; axis++) {
        int from = axis - 4 + t->rank;
        stack.shape[axis] = from < 0 ? 1 : t->shape[from];
        stack.strides[axis] = from < 0 ? 0 : t->strides[from];
    }
    stack.rank = 4;
    return is_like_b ? tern_transposed(stack) : stack;
}

bool tern_suits_gemv(const tern_gemm_problem *p) {
    const tern_tensor *a = &p->tensors[GEMM_A], *out = &p->tensors[GEMM_OUT];
    if (out->rank > 4 || tern_row_count(out) != out->shape[2] || out->shape[2] > MOST_ROWS ||
        !a->shape[3] || !(TERN_FLOATS >> a->dtype & 1) || p->packed.kind || p->grouping)
        return false;
    for (int axis = 0; p->args.gate_b && axis < p->args.gate_b->rank - 2; axis++)
        if (tern_stride(p->args.gate_b, axis)) return false;
    int terms = tern_full_run(a->dtype);
    tern_tensor gate_b = p->args.gate_b ? as_stack(p->args.gate_b, true) : *a;
    const tern_tensor *read[] = {a, &p->tensors[GEMM_B], &gate_b, p->args.norm_weight};
    for (int i = 0; i < TERN_COUNT(read); i++)
        if (tern_longest_run(read[i], terms) < terms) return false;
    return true;
}

typedef struct {
    int threads, width, columns;
} sharing;

/* Each thread has eight loads under way. A row is shared as widely as leaves each thread two rounds
 * of them, since a sum over more threads costs more; or else as it takes to fill the chip. */
static sharing share_out(const tern_limits *limits, int64_t n, int64_t runs, int m, int factors) {
    if (limits->is_cpu) return (sharing){1, 1, 4 / factors};
    sharing s = {tern_group_size(limits, 256), 0, 8 / factors};
    s.width = (int)tern_min(tern_max(tern_power_of_two(runs / (2 * m)), 32), s.threads);
    int64_t wanted = 512 * (int64_t)limits->units;
    while (n / s.columns * s.width < wanted && s.width < tern_min(runs, s.threads)) s.width *= 2;
    while (n / s.columns * s.width < wanted && s.columns > 2) s.columns /= 2;
    return s;
}

tern_status tern_add_gemv(tern_plan *plan, const tern_gemm_problem *p) {
    const tern_tensor *a = &p->tensors[GEMM_A], *b = &p->tensors[GEMM_B],
                      *norm = p->args.norm_weight;
    int64_t n = b->shape[2], bytes = a->shape[3] << tern_size_shift(a->dtype);
    int m = (int)tern_power_of_two(a->shape[2]), factors = p->args.gate_b ? 2 : 1;
    sharing s = share_out(plan->limits, n, bytes / 16, m, factors);
    int64_t group_columns = (int64_t)s.threads / s.width * s.columns,
            groups = tern_divide_up(n, group_columns);
    tern_launch *launch = tern_add_launch(plan, "gemv", s.threads, groups);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "FACTOR_TYPE", a->dtype);
    tern_define(launch, "NORM_TYPE", tern_type_of(norm));
    tern_define(launch, "HAS_GATE_B", factors - 1);
    tern_define(launch, "M", m);
    tern_define(launch, "WIDTH", s.width);
    tern_define(launch, "COLUMNS", s.columns);
    tern_define(launch, "LANES", plan->limits->is_cpu ? tern_full_run(a->dtype) : 1);

    /* Only the groups that fit on the chip at once start early. */
    int64_t early = tern_min(groups, 4 * (int64_t)plan->limits->units);
    int64_t ahead =
        tern_divide_up(TERN_PREFETCHED_BYTES, early * group_columns * factors * 128) * 128;
    gemv_params params = {.a = tern_describe_matrix(a),
                          .b = tern_describe_matrix(b),
                          .norm_weight = tern_offset_of(norm),
                          .norm_epsilon = p->args.norm_epsilon,
                          .prefetched_groups = (i32)early,
                          .prefetched_bytes = (i32)tern_min(ahead, bytes)};
    /* The gate is then a sum in f32, which no tensor holds. */
    tern_gemm_problem finished = *p;
    if (p->args.gate_b) {
        tern_tensor gate_b = as_stack(p->args.gate_b, true);
        params.gate_b = tern_describe_matrix(&gate_b);
        finished.tensors[GEMM_GATE] = (tern_tensor){.dtype = TERN_F32, .rank = 4};
    }
    const tern_tensor *read[] = {a, b, p->args.gate_b, norm};
    for (int i = 0; i < TERN_COUNT(read); i++) tern_pass_tensor(launch, read[i]);
    tern_pass_matrix(launch, &p->tensors[GEMM_OUT]);
    tern_pass_matrix(launch, tern_gemm_tensor(p, GEMM_SIDE));
    tern_pass_epilogue(launch, &finished);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}
