/* Plans a product: gemv.tk for a few rows, and else tiles. */
#include "api/ops/gemm/gemm.h"

#include "api/ops/gemm/blocks.h"
#include "api/ops/gemm/checks.h"
#include "api/ops/gemm/gemv.h"
#include "api/ops/gemm/schedule.h"
#include "api/ops/rowwise/norm.h"

enum { MOST_STACKS = 1 << 14 }; /* each launch takes 4 KiB of host memory until the call ends */

/* Stack `index` of a problem that has more than two leading axes. */
static tern_gemm_problem stack_of(tern_gemm_problem p, int64_t index) {
    for (tern_tensor *t = p.tensors; t < p.tensors + GEMM_TENSORS; t++) {
        if (!t->dtype) continue;
        int64_t rest = index, extra = t->rank - 4;
        for (int64_t axis = extra - 1; axis >= 0; rest /= t->shape[axis--])
            t->offset += (u64)(rest % t->shape[axis] * t->strides[axis])
                         << tern_size_shift(t->dtype);
        memmove(t->shape, t->shape + extra, 4 * sizeof *t->shape);
        memmove(t->strides, t->strides + extra, 4 * sizeof *t->strides);
        t->rank = 4;
    }
    p.random.first_row += (u64)(index * tern_row_count(&p.tensors[GEMM_OUT]));
    return p;
}

static tern_status add_tiles(tern_plan *plan, tern_gemm_problem *p) {
    const tern_tensor *out = &p->tensors[GEMM_OUT];
    const int64_t *sizes = out->shape + out->rank - 4;
    tern_tiled_product work = {0};
    if (p->tensors[GEMM_A].shape[out->rank - 1]) {
        TERN_TRY(tern_prepare_factors(plan, p, &work.shape));
        TERN_TRY(tern_choose_gemm_schedule(plan, work.shape, &work.schedule));
    }
    if (work.schedule.is_transposed)
        tern_transpose_product(p), work.shape = tern_transposed_shape(work.shape);
    if (work.schedule.splits > 1)
        work.parts = tern_add_scratch(
            plan, TERN_F32, 4,
            (int64_t[]){sizes[0], sizes[1] * work.schedule.splits, sizes[2], sizes[3]});
    if (out->rank == 4) return tern_add_tiled_product(plan, p, &work);
    int64_t stacks = tern_row_count(out) / (sizes[0] * sizes[1] * sizes[2]);
    TERN_REQUIRE(stacks <= MOST_STACKS,
                 "the leading axes of out %s don't merge, and would take %" PRId64
                 " launches; expected at most %d. Make the tensors dense",
                 TERN_SHAPE(p->args.out), stacks, MOST_STACKS);
    for (int64_t i = 0; i < stacks; i++) {
        tern_gemm_problem one = stack_of(*p, i);
        TERN_TRY(tern_add_tiled_product(plan, &one, &work));
    }
    return TERN_OK;
}

/* Tiles take neither norm_weight nor gate_b, so each is a launch of its own. */
/* NOLINTNEXTLINE(misc-no-recursion): the parts have neither */
static tern_status add_in_parts(tern_plan *plan, tern_gemm_args rest) {
    tern_tensor normed, gate;
    if (rest.norm_weight) {
        normed = tern_add_loadable_scratch(plan, rest.a);
        tern_norm_args norm = TERN_NORM_ARGS_INIT;
        norm.x = rest.a, norm.out = &normed, norm.weight = rest.norm_weight,
        norm.epsilon = rest.norm_epsilon;
        TERN_TRY(tern_add_rms_norm(plan, &norm));
        rest.a = &normed, rest.norm_weight = NULL;
    }
    if (rest.gate_b || rest.packed_gate_b) {
        gate = tern_add_loadable_scratch(plan, rest.out);
        tern_gemm_args first = TERN_GEMM_ARGS_INIT;
        first.a = rest.a, first.b = rest.gate_b, first.packed_b = rest.packed_gate_b,
        first.out = &gate;
        TERN_TRY(tern_add_gemm(plan, &first));
        rest.gate = &gate, rest.gate_b = NULL, rest.packed_gate_b = NULL;
    }
    return tern_add_gemm(plan, &rest);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
tern_status tern_add_gemm(tern_plan *plan, const tern_gemm_args *args) {
    tern_gemm_problem p;
    TERN_TRY(tern_check_gemm(plan, args, &p));
    if (!tern_element_count(p.args.out)) return TERN_OK;
    tern_merge_leading_axes(&p);
    /* A candidate is one of the tiles' schedules. */
    if (!plan->candidate && tern_suits_gemv(plan->limits, &p)) return tern_add_gemv(plan, &p);
    return p.args.norm_weight || p.args.gate_b || p.args.packed_gate_b ? add_in_parts(plan, p.args)
                                                                       : add_tiles(plan, &p);
}

static tern_status plan_gemm(tern_plan *plan, const void *args) {
    return tern_add_gemm(plan, args);
}

TERN_OP(gemm)
