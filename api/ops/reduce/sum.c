#include "api/ops/reduce/sum.h"

#include "api/ops/common/layout.h"
#include "kernels/reduce/params.h"

#include <stdlib.h>

enum { X, FACTOR, OUT, DEPTH = 4 };

/* The axes, parted. `summed` has no view of out, and only `kept` has the offsets. */
typedef struct {
    tern_tensor kept[3], summed[2];
    bool is_across; /* adjacent elements of x go to different results */
    int run, lanes, threads;
    int64_t kept_count, summed_count, splits; /* the counts in runs, on the side that has them */
} sum_layout;

static int64_t last_stride(const tern_tensor *t) { return t->strides[t->rank - 1]; }

static void part_axes(sum_layout *l, const tern_summation *s, const tern_tensor *wide_out) {
    const tern_tensor *all[] = {s->x, s->factor ? s->factor : s->x, wide_out};
    for (int v = X; v <= OUT; v++) {
        tern_tensor summed = l->kept[v] = *all[v];
        for (int axis = 0; axis < summed.rank; axis++) {
            int own = axis - (summed.rank - s->out->rank);
            (own < 0 || s->out->shape[own] == 1 ? &l->kept[v] : &summed)->shape[axis] = 1;
            if (v != OUT && !tern_element_count(s->x))
                l->kept[v].strides[axis] = summed.strides[axis] = 0;
        }
        if (v != OUT) l->summed[v] = summed;
    }
    tern_simplify(l->kept, 3, X);
    tern_simplify(l->summed, 2, X);
    l->kept_count = tern_element_count(l->kept);
    l->summed_count = tern_element_count(l->summed);
}

static void choose_run(sum_layout *l) {
    l->is_across = l->kept_count > 1 && (l->summed_count <= 1 || llabs(last_stride(l->kept)) <
                                                                     llabs(last_stride(l->summed)));
    const tern_tensor *along = l->is_across ? l->kept : l->summed,
                      *other = l->is_across ? l->summed : l->kept;
    l->run = 8;
    for (int v = X; v <= FACTOR; v++) {
        l->run = tern_longest_run(&along[v], (int)tern_min(l->run, tern_full_run(along[v].dtype)));
        for (int axis = 0; axis < other->rank; axis++)
            while (tern_stride(&other[v], axis) & (l->run - 1)) l->run /= 2;
    }
    *(l->is_across ? &l->kept_count : &l->summed_count) /= l->run;
}

/* A sum that one group would take long over is split, and its parts are summed by a second launch.
 */
static void choose_groups(sum_layout *l, const tern_limits *limits, bool may_split) {
    l->threads = tern_group_size(limits, limits->is_cpu ? 16 : 256);
    int64_t lanes = tern_power_of_two(tern_divide_up(l->summed_count, DEPTH));
    if (l->is_across) { /* from 512 bytes of each row down to 32, if that is what fills the chip */
        int64_t results = 32;
        while (results > (l->summed_count > 4096 ? 8 : 2) &&
               l->kept_count / results < limits->units)
            results /= 2;
        lanes = tern_min(
            lanes, tern_max(l->threads / tern_min(results, tern_power_of_two(l->kept_count)), 1));
    }
    l->lanes = limits->is_cpu ? 1 : (int)tern_min(lanes, l->threads);
    int64_t groups = tern_divide_up(l->kept_count, l->threads / l->lanes),
            trips = tern_divide_up(l->summed_count, (int64_t)l->lanes * DEPTH);
    l->splits = may_split && trips > 8
                    ? tern_max(tern_min(trips, (int64_t)limits->units * 8 / groups), 1)
                    : 1;
}

static int describe(tern_tensor *views, int count, int run, tk_row_axes *axes, tk_rows *rows) {
    const tern_tensor *list[3];
    for (int v = 0; v < count; v++) {
        views[v].shape[views[v].rank - 1] /= run;
        views[v].strides[views[v].rank - 1] *= run;
        list[v] = &views[v];
    }
    return tern_describe_rows(list, count, views->rank, axes, rows);
}

static tern_status add_launch(tern_plan *plan, const tern_summation *s, sum_layout l,
                              int64_t split_stride) {
    const tern_tensor out = l.kept[OUT];
    sum_params params = {
        .splits = tern_divisor(l.splits),
        .kept_count = l.kept_count,
        .summed_count = l.summed_count,
        .split_stride = split_stride,
        .out_stride = last_stride(&out),
        .scale = s->scale,
        .accumulate = s->accumulate,
    };
    tern_launch *launch = tern_add_launch(
        plan, "sum", l.threads, tern_divide_up(l.kept_count, l.threads / l.lanes) * l.splits);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    l.summed[X].offset = l.summed[FACTOR].offset = 0;
    tern_define(launch, "KEPT_RANK",
                describe(l.kept, 3, l.is_across ? l.run : 1, &params.kept_axes, params.kept));
    tern_define(launch, "SUMMED_RANK",
                describe(l.summed, 2, l.is_across ? 1 : l.run, &params.summed_axes, params.summed));
    tern_define(launch, "X_TYPE", s->x->dtype);
    tern_define(launch, "FACTOR_TYPE", tern_type_of(s->factor));
    tern_define(launch, "OUT_TYPE", out.dtype);
    tern_define(launch, "KIND", s->activation);
    tern_define(launch, "SQUARES", s->squares);
    tern_define(launch, "ACROSS", l.is_across);
    tern_define(launch, "RUN", l.run);
    tern_define(launch, "OUT_RUN", l.is_across ? tern_longest_run(&out, l.run) : 1);
    tern_define(launch, "LANES", l.lanes);
    tern_define(launch, "DEPTH", DEPTH);
    tern_pass_tensor(launch, s->x);
    tern_pass_tensor(launch, s->factor);
    tern_pass_tensor(launch, &out);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

static sum_layout lay_out(const tern_plan *plan, const tern_summation *s,
                          const tern_tensor *wide_out, bool may_split) {
    sum_layout l;
    part_axes(&l, s, wide_out);
    choose_run(&l);
    choose_groups(&l, plan->limits, may_split);
    return l;
}

tern_status tern_add_sum(tern_plan *plan, const char *name, tern_summation s) {
    if (!s.out) return TERN_OK;
    tern_tensor wide_out;
    TERN_TRY(tern_broadcast(name, s.out, s.x->rank, s.x->shape, &wide_out));
    if (!tern_element_count(s.out)) return TERN_OK;
    sum_layout l = lay_out(plan, &s, &wide_out, true);
    if (l.splits == 1) return add_launch(plan, &s, l, 0);

    /* Something is summed, so the kept axes leave room for one more. */
    const tern_tensor out = l.kept[OUT];
    int64_t shape[TERN_MAX_RANK] = {l.splits};
    for (int axis = 0; axis < out.rank; axis++) shape[axis + 1] = out.shape[axis];
    tern_tensor parts = tern_add_scratch(plan, TERN_F32, out.rank + 1, shape);
    tern_summation rest = {.x = &parts, .out = &out, .accumulate = s.accumulate, .scale = s.scale};
    l.kept[OUT] = tern_dense(parts.buffer, parts.offset, TERN_F32, out.rank, out.shape);
    s.scale = 1, s.accumulate = false;
    TERN_TRY(add_launch(plan, &s, l, parts.strides[0]));
    TERN_TRY(tern_broadcast(name, &out, parts.rank, parts.shape, &wide_out));
    return add_launch(plan, &rest, lay_out(plan, &rest, &wide_out, false), 0);
}
