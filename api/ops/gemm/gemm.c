/* Plans a product: a repack of each operand that tiles can't load, gemm.tk, and gemm_finish.tk if K
 * is split or 0. */
#include "api/ops/gemm/gemm.h"

#include "api/ops/elementwise/copy.h"
#include "api/ops/gemm/problem.h"
#include "api/ops/gemm/schedule.h"

#include <math.h>
#include <stdlib.h>

static const tern_tensor *given(const tern_gemm_problem *p, int which) {
    return p->tensors[which].dtype ? &p->tensors[which] : NULL;
}

/* Turns [..., size, K] into a tensor that tiles can load, which by columns is [..., K, size]. */
static tern_status make_loadable(tern_plan *plan, tern_tensor *t, int32_t *by_columns) {
    int last = t->rank - 1;
    tern_tensor turned = tern_transposed(*t);
    *by_columns =
        !tern_is_loadable(t) &&
        (tern_is_loadable(&turned) ||
         (tern_stride(t, last - 1) && llabs(t->strides[last - 1]) < llabs(t->strides[last])));
    if (*by_columns) *t = turned;
    return tern_make_loadable(plan, t);
}

static int32_t row_alignment(const tern_tensor *t) {
    u64 steps = (u64)tern_stride(t, t->rank - 2) << tern_size_shift(t->dtype) |
                (t->buffer->address + t->offset) | 128;
    return (int32_t)(steps & -steps);
}

static int longest_run(const tern_gemm_problem *p) {
    int run = 8;
    for (int i = GEMM_OUT; i < GEMM_TENSORS; i++) run = tern_longest_run(given(p, i), run);
    return run;
}

static int epilogue_work(const tern_gemm_problem *p) {
    const tern_gemm_args *a = &p->args;
    int work = a->out->dtype == TERN_F32 || longest_run(p) < 8 ? 3 : 1;
    for (int i = GEMM_SIDE; i < GEMM_TENSORS; i++)
        if (given(p, i)) work += i == GEMM_BIAS ? 1 : 2;
    return work + 2 * (a->beta != 0) + 2 * (a->activation != TERN_IDENTITY) + p->drops;
}

/* The definitions and the EPILOGUE_PARAMETERS of gemm_epilogue.h. */
static void add_epilogue(tern_launch *launch, const tern_gemm_problem *p) {
    static const char *const types[] = {
        [GEMM_OUT] = "OUT_TYPE", "SIDE_TYPE", "BIAS_TYPE", "GATE_TYPE", "SAVED_TYPE",
        "RESIDUAL_TYPE"};
    const tern_gemm_args *a = &p->args;
    for (int i = GEMM_OUT; i < GEMM_TENSORS; i++)
        tern_define(launch, types[i], p->tensors[i].dtype);
    tern_define(launch, "LONGEST_RUN", longest_run(p));
    tern_define(launch, "KIND", a->activation);
    tern_define(launch, "SCALES", a->alpha != 1 || a->bias);
    tern_define(launch, "ADDS_OUT", a->beta != 0);
    tern_define(launch, "DROPS", p->drops);
    tern_define(launch, "COUNTER_TYPE", tern_type_of(p->random.device_counter));
    tern_drop_rule rule = tern_drop_rule_of(a->dropout_rate);
    gemm_epilogue_params params = {
        .bias = tern_describe_matrix(given(p, GEMM_BIAS)),
        .gate = tern_describe_matrix(given(p, GEMM_GATE)),
        .saved = tern_describe_matrix(given(p, GEMM_SAVED)),
        .residual = tern_describe_matrix(given(p, GEMM_RESIDUAL)),
        .counter = tern_offset_of(p->random.device_counter),
        .inner_count = p->tensors[GEMM_OUT].shape[1],
        .key = p->random.key_start,
        .first_row = p->random.first_row,
        .alpha = a->alpha,
        .beta = a->beta,
        .keep_scale = rule.scale,
        .drop_threshold = rule.threshold,
    };
    for (int i = GEMM_BIAS; i < GEMM_TENSORS; i++) tern_pass_tensor(launch, given(p, i));
    tern_pass_tensor(launch, p->random.device_counter);
    tern_pass_value(launch, &params, sizeof params);
}

typedef struct {
    tern_gemm_shape shape;
    tern_gemm_schedule schedule; /* with no splits if K is 0 */
    tern_tensor parts;           /* the splits' sums, if there are several */
} product;

/* Jobs that run together load the least if they cover a square. If all run together, a band only
 * says which are neighbours on the chip, and a low one measures best. */
static int choose_band(const tern_gemm_schedule *s, int units) {
    if (s->jobs << s->tiling.is_clustered <= units) return (int)tern_min(s->down, 4);
    double aspect = (double)(s->block_n << (s->clustering == GEMM_CLUSTER_ACROSS)) /
                    (s->block_m << (s->clustering == GEMM_CLUSTER_DOWN));
    double height =
        sqrt(aspect * (units >> s->tiling.is_clustered) * (double)tern_max(s->tiling.resident, 1));
    return (int)tern_divide_up(s->down, tern_max(llround((double)s->down / fmax(height, 1)), 1));
}

static void pass_operand(tern_launch *launch, const tern_gemm_schedule *s, const tern_tensor *stack,
                         bool by_columns, int size, int shared_by) {
    tern_pass_input(launch, &s->tiling, stack, by_columns ? s->depth : size,
                    by_columns ? size : s->depth, s->clustering == shared_by);
}

/* Of the epilogue, besides the bias. */
static bool are_inputs_bulk(const tern_gemm_problem *p, const tern_tiling *tiling) {
    const tern_tensor *inputs[] = {given(p, GEMM_GATE), given(p, GEMM_SAVED),
                                   given(p, GEMM_RESIDUAL),
                                   p->args.beta != 0 ? given(p, GEMM_OUT) : NULL};
    int count = 0, bulk = 0;
    for (int i = 0; i < TERN_COUNT(inputs); i++)
        count += inputs[i] != NULL, bulk += tern_reads_in_bulk(tiling, inputs[i]);
    return count && bulk == count && longest_run(p) > 1;
}

/* Keeping pace costs a launch, which only a long product wins back. */
static int64_t count_paced_steps(const product *work) {
    enum { FEWEST_STEPS = 256, MOST_STEPS = 1 << 28 };
    const tern_gemm_schedule *s = &work->schedule;
    int64_t steps = (s->jobs << s->tiling.is_clustered) / s->groups * s->steps;
    bool pays = s->tiling.path->pipeline->has_producer && steps >= FEWEST_STEPS &&
                tern_gemm_overflows_cache(&work->shape);
    return pays ? tern_min(steps, MOST_STEPS) : 0;
}

static tern_status add_blocks(tern_plan *plan, const tern_gemm_problem *p, const product *work) {
    const tern_gemm_schedule *s = &work->schedule;
    const tern_tensor *out = given(p, GEMM_OUT), *side = given(p, GEMM_SIDE);
    int64_t paced_steps = count_paced_steps(work);
    tern_tensor arrivals = {0};
    if (paced_steps) {
        arrivals = tern_add_scratch(plan, TERN_I32, 0, NULL);
        TERN_TRY(tern_add_fill(plan, &arrivals, 0));
    }
    tern_launch *launch = tern_add_tiled_launch(plan, "gemm", &s->tiling, s->groups);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "TEAM_M", s->team_m);
    tern_define(launch, "TEAM_N", s->team_n);
    tern_define(launch, "TEAMS_ACROSS", s->teams_across);
    tern_define(launch, "LOADED_M", s->loaded_m);
    tern_define(launch, "DEPTH", s->depth);
    tern_define(launch, "CLUSTERING", s->clustering);
    tern_define(launch, "A_BY_COLUMNS", work->shape.a_by_columns);
    tern_define(launch, "B_BY_COLUMNS", work->shape.b_by_columns);
    tern_define(launch, "OUT_IS_BULK", tern_stores_in_bulk(&s->tiling, out));
    tern_define(launch, "INPUTS_ARE_BULK", are_inputs_bulk(p, &s->tiling));
    tern_define(launch, "SIDE_IS_BULK", tern_stores_in_bulk(&s->tiling, side));

    pass_operand(launch, s, given(p, GEMM_A), work->shape.a_by_columns, s->loaded_m,
                 GEMM_CLUSTER_ACROSS);
    pass_operand(launch, s, given(p, GEMM_B), work->shape.b_by_columns, s->block_n,
                 GEMM_CLUSTER_DOWN);
    tern_pass_output(launch, &s->tiling, out);
    tern_pass_output(launch, &s->tiling, side);
    add_epilogue(launch, p);
    tern_pass_tensor(launch, &arrivals);
    int64_t height = choose_band(s, plan->limits->units), last_band = (s->down - 1) / height;
    gemm_params params = {
        .matrix_jobs = tern_divisor(s->down * s->across),
        .band_jobs = tern_divisor(height * s->across),
        .splits = tern_divisor(s->splits),
        .inner_count = tern_divisor(p->tensors[GEMM_A].shape[1]),
        .band_height = {tern_divisor(height), tern_divisor(s->down - last_band * height)},
        .arrivals_at = (i64)(arrivals.offset / sizeof(u32)),
        .jobs = (i32)s->jobs,
        .last_band = (i32)last_band,
        .steps = (i32)s->steps,
        .paced_steps = (i32)paced_steps,
    };
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

static tern_status add_finish(tern_plan *plan, const tern_gemm_problem *p, const product *work) {
    const tern_tensor *out = given(p, GEMM_OUT);
    int run = longest_run(p), threads = tern_group_size(plan->limits, 128);
    gemm_finish_params params = {tern_element_count(out) / run, out->shape[3] / run,
                                 work->schedule.splits};
    tern_launch *launch =
        tern_add_launch(plan, "gemm_finish", threads, tern_divide_up(params.threads, threads));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_pass_matrix(launch, params.splits ? &work->parts : NULL);
    tern_pass_matrix(launch, out);
    tern_pass_matrix(launch, given(p, GEMM_SIDE));
    add_epilogue(launch, p);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

/* The tensors are stacks. */
static tern_status add_stack(tern_plan *plan, const tern_gemm_problem *p, const product *work) {
    if (work->schedule.splits == 1) return add_blocks(plan, p, work);
    if (work->schedule.splits) {
        tern_gemm_problem plain = {
            TERN_GEMM_ARGS_INIT, {p->tensors[GEMM_A], p->tensors[GEMM_B], work->parts}, false, {0}};
        TERN_TRY(add_blocks(plan, &plain, work));
    }
    return add_finish(plan, p, work);
}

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

tern_status tern_add_gemm(tern_plan *plan, const tern_gemm_args *args) {
    tern_gemm_problem p;
    TERN_TRY(tern_check_gemm(plan, args, &p));
    if (!tern_element_count(p.args.out)) return TERN_OK;
    const tern_tensor *out = &p.tensors[GEMM_OUT];
    const int64_t *sizes = out->shape + out->rank - 4;
    product work = {.shape = {sizes[2], sizes[3], p.tensors[GEMM_A].shape[out->rank - 1],
                              sizes[0] * sizes[1], p.args.a->dtype, .epilogue = epilogue_work(&p)}};
    if (work.shape.k) {
        TERN_TRY(make_loadable(plan, &p.tensors[GEMM_A], &work.shape.a_by_columns));
        TERN_TRY(make_loadable(plan, &p.tensors[GEMM_B], &work.shape.b_by_columns));
        for (int i = GEMM_A; i <= GEMM_B; i++)
            work.shape.alignments[i] = row_alignment(&p.tensors[i]);
        TERN_TRY(tern_choose_gemm_schedule(plan, work.shape, &work.schedule));
    }
    if (work.schedule.splits > 1)
        work.parts = tern_add_scratch(
            plan, TERN_F32, 4,
            (int64_t[]){sizes[0], sizes[1] * work.schedule.splits, sizes[2], sizes[3]});
    if (out->rank == 4) return add_stack(plan, &p, &work);
    int64_t stacks = tern_row_count(out) / (work.shape.matrices * work.shape.m);
    TERN_REQUIRE(stacks <= MOST_STACKS,
                 "the leading axes of out %s don't merge, and would take %" PRId64
                 " launches; expected at most %d. Make the tensors dense",
                 TERN_SHAPE(p.args.out), stacks, MOST_STACKS);
    for (int64_t i = 0; i < stacks; i++) {
        tern_gemm_problem one = stack_of(p, i);
        TERN_TRY(add_stack(plan, &one, &work));
    }
    return TERN_OK;
}

static tern_status plan_gemm(tern_plan *plan, const void *args) {
    return tern_add_gemm(plan, args);
}

TERN_OP(gemm)
