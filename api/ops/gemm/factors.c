#include "api/ops/gemm/factors.h"

#include "api/core/operands.h"
#include "api/ops/elementwise/copy.h"
#include "api/ops/gemm/epilogue.h"
#include "api/ops/gemm/packed.h"

#include <stdlib.h>

enum { SCATTERED_STORE_WORK = 15 };
enum { ANY_WAY, BY_ROWS, BY_COLUMNS };

int tern_scaling_of(const tern_tensor *scale) {
    return !scale                              ? GEMM_UNSCALED
           : scale->shape[scale->rank - 1] > 1 ? GEMM_SCALED_BY_STEPS
                                               : GEMM_SCALED_ONCE;
}

/* Of [..., size, K]. */
static bool suits_columns(const tern_tensor *t) {
    int last = t->rank - 1;
    tern_tensor turned = tern_transposed(*t);
    return !tern_is_loadable(t) &&
           (tern_is_loadable(&turned) ||
            (tern_stride(t, last - 1) && llabs(t->strides[last - 1]) < llabs(t->strides[last])));
}

/* Two adjacent fp8 as one f16. An odd K gets a column of zeros. */
static tern_status pair_up(tern_plan *plan, tern_tensor *t) {
    int last = t->rank - 1;
    int64_t depth = t->shape[last];
    if (depth % 2 || !tern_is_loadable(t)) TERN_TRY(tern_copy_to_loadable(plan, t, t->dtype));
    t->strides[last] = 1; /* a K of 1 has a stride of 0 */
    if (depth % 2) {
        tern_tensor zeros = tern_sliced(*t, last, depth, depth + 1);
        for (int axis = 0; axis < last; axis++)
            if (!zeros.strides[axis]) zeros.shape[axis] = 1;
        TERN_TRY(tern_add_fill(plan, &zeros, 0));
    }
    t->dtype = TERN_F16, t->shape[last] = (depth + 1) / 2;
    for (int axis = 0; axis < last; axis++) t->strides[axis] /= 2;
    return TERN_OK;
}

static tern_status make_loadable(tern_plan *plan, tern_tensor *t, tern_dtype dtype, int way,
                                 int32_t *by_columns) {
    *by_columns = way == ANY_WAY ? suits_columns(t) : way == BY_COLUMNS;
    if (*by_columns) *t = tern_transposed(*t);
    /* f16 and bf16 hold every fp8. */
    return TERN_FP8 >> t->dtype & 1 ? tern_copy_to_loadable(plan, t, dtype)
                                    : tern_make_loadable(plan, t);
}

static int32_t row_alignment(const tern_tensor *t) {
    u64 steps = (u64)tern_stride(t, t->rank - 2) << tern_size_shift(t->dtype) |
                (t->buffer->address + t->offset) | 128;
    return (int32_t)(steps & -steps);
}

static tern_gemm_shape shape_of(const tern_gemm_problem *p) {
    const tern_tensor *out = &p->tensors[GEMM_OUT], *b_scale = tern_gemm_tensor(p, GEMM_B_SCALE);
    const int64_t *sizes = out->shape + out->rank - 4;
    tern_gemm_shape shape = {
        .m = sizes[2],
        .n = sizes[3],
        .k = p->tensors[GEMM_A].shape[out->rank - 1],
        .matrices = sizes[0] * sizes[1],
        .groups = p->grouping == GEMM_GROUPS_ROWS ? p->args.group_ends->shape[0] : 0,
        .dtype = TERN_FP8 >> p->args.a->dtype & 1 ? TERN_F16 : p->args.a->dtype,
        .epilogue = tern_epilogue_work(p),
        .record_bytes = p->packed.kind ? tern_record_bytes(&p->packed) : 0,
        .cuts_depth = p->grouping == GEMM_GROUPS_DEPTH};
    /* The unit takes N in finer steps than M. */
    if (shape.m > 64 && shape.m <= 2048 && shape.n > shape.m && !p->grouping &&
        tern_may_transpose(p))
        shape.transposed_epilogue = shape.epilogue + SCATTERED_STORE_WORK;
    if (shape.cuts_depth) shape.k = tern_divide_up(shape.k, shape.matrices);
    if (tern_scaling_of(b_scale) == GEMM_SCALED_BY_STEPS)
        shape.b_step_scales =
            p->scale_shifts[1] || !tern_stride(b_scale, b_scale->rank - 2) ? GEMM_SCALE_BLOCK : 1;
    shape.is_stepwise = shape.b_step_scales ||
                        tern_scaling_of(tern_gemm_tensor(p, GEMM_A_SCALE)) == GEMM_SCALED_BY_STEPS;
    return shape;
}

tern_status tern_prepare_factors(tern_plan *plan, tern_gemm_problem *p, tern_gemm_shape *shape) {
    *shape = shape_of(p);
    const tern_datapath *path = tern_next_datapath(plan->limits, shape->dtype, NULL);
    bool is_fp8 = TERN_FP8 >> p->args.a->dtype & 1,
         has_e5m2 = p->tensors[GEMM_A].dtype == TERN_E5M2 || p->tensors[GEMM_B].dtype == TERN_E5M2;
    shape->holds_pairs = is_fp8 && path->unit->takes_fp8 && !(has_e5m2 && path->unit->lacks_e5m2) &&
                         !shape->cuts_depth;
    if (is_fp8 && path->unit->is_slow_at_f16) shape->dtype = TERN_BF16;
    if (shape->holds_pairs) {
        shape->is_stepwise |= path->unit->shortens_fp8_sums && !p->args.fast_accumulation &&
                              shape->k > GEMM_SCALE_BLOCK;
        shape->k = (shape->k + 1) / 2;
    }
    if (p->packed.kind && p->packed.is_reordered)
        TERN_TRY(tern_reorder_inputs(plan, &p->packed, &p->tensors[GEMM_A]));

    for (int i = GEMM_A; i <= (p->packed.kind ? GEMM_A : GEMM_B); i++) {
        tern_tensor *t = &p->tensors[i];
        int32_t *by_columns = i == GEMM_A ? &shape->a_by_columns : &shape->b_by_columns;
        /* A group may start at any row of a tile's source, but not at any column. */
        int way = shape->cuts_depth                                  ? BY_COLUMNS
                  : i == GEMM_A && (shape->groups || p->packed.kind) ? BY_ROWS
                                                                     : ANY_WAY;
        /* A transposing copy pays where each element takes part in many FMAs. */
        if (path->prefers_columns && way == ANY_WAY && (i == GEMM_A ? shape->n : shape->m) >= 1536)
            way = BY_COLUMNS;
        TERN_TRY(shape->holds_pairs ? pair_up(plan, t)
                                    : make_loadable(plan, t, shape->dtype, way, by_columns));
        shape->alignments[i] = row_alignment(t);
    }
    return TERN_OK;
}
