#include "api/ops/gemm/blocks.h"

#include "api/ops/elementwise/copy.h"
#include "api/ops/gemm/epilogue.h"
#include "api/ops/gemm/packed.h"
#include "api/ops/gemm/schedule.h"

#include <math.h>

/* Jobs that run together load the least if they cover a square. If all run together, a band only
 * says which are neighbours on the chip, and a low one measures best. */
static int choose_band(const tern_gemm_schedule *s, const tern_limits *limits) {
    int sharing = limits->target->cache_units;
    int units = sharing ? (int)tern_min(limits->units, sharing) : limits->units;
    if (s->jobs << s->tiling.is_clustered <= units) return (int)tern_min(s->down, 4);
    double aspect = (double)(s->block_n << (s->clustering == GEMM_CLUSTER_ACROSS)) /
                    (s->block_m << (s->clustering == GEMM_CLUSTER_DOWN));
    double height =
        sqrt(aspect * (units >> s->tiling.is_clustered) * (double)tern_max(s->tiling.resident, 1));
    return (int)tern_divide_up(s->down, tern_max(llround((double)s->down / fmax(height, 1)), 1));
}

/* Fetching 256 bytes at a time suits an operand that streams from memory. It slows one that comes
 * from the cache, if its rows straddle lines. */
static void pass_operand(tern_launch *launch, const tern_tiled_product *work,
                         const tern_tensor *stack, bool is_b) {
    const tern_gemm_schedule *s = &work->schedule;
    bool by_columns = is_b ? work->shape.b_by_columns : work->shape.a_by_columns;
    int size = is_b ? s->block_n : s->loaded_m;
    tern_tiling tiling = s->tiling;
    tiling.fetches_single_lines =
        work->shape.alignments[is_b] < 128 && (is_b ? s->down : s->across) > 1;
    tern_pass_ragged_input(
        launch, &tiling, stack, by_columns ? s->depth : size, by_columns ? size : s->depth,
        s->clustering == (is_b ? GEMM_CLUSTER_DOWN : GEMM_CLUSTER_ACROSS), by_columns);
}

/* Of the epilogue, besides the bias. */
static bool are_inputs_bulk(const tern_gemm_problem *p, const tern_tiling *tiling) {
    const tern_tensor *inputs[] = {tern_gemm_tensor(p, GEMM_GATE), tern_gemm_tensor(p, GEMM_SAVED),
                                   tern_gemm_tensor(p, GEMM_RESIDUAL),
                                   p->args.beta != 0 ? tern_gemm_tensor(p, GEMM_OUT) : NULL};
    int count = 0, bulk = 0;
    for (int i = 0; i < TERN_COUNT(inputs); i++)
        count += inputs[i] != NULL, bulk += tern_reads_in_bulk(tiling, inputs[i]);
    return count && bulk == count && tern_epilogue_run(p) > 1;
}

/* Keeping pace costs a launch, which only a long product wins back. */
static int64_t count_paced_steps(const tern_tiled_product *work) {
    enum { FEWEST_STEPS = 256, MOST_STEPS = 1 << 28 };
    const tern_gemm_schedule *s = &work->schedule;
    int64_t steps = (s->jobs << s->tiling.is_clustered) / s->groups * s->steps;
    bool pays = s->tiling.path->pipeline->has_producer && steps >= FEWEST_STEPS &&
                !work->shape.cuts_depth && tern_gemm_overflows_cache(&work->shape);
    return pays ? tern_min(steps, MOST_STEPS) : 0;
}

/* A product of few rows waits for B alone. Started early in a graph, it has some of B on its way to
 * the cache while the launches before it end. */
static int64_t count_prefetched_steps(const tern_plan *plan, const tern_tiled_product *work) {
    enum { PREFETCHED_BYTES = 4 << 20 }; /* more gains nothing: the cache is not much faster */
    const tern_gemm_shape *shape = &work->shape;
    const tern_gemm_schedule *s = &work->schedule;
    if (!plan->limits->target->overlaps_launches || shape->m > 64 || shape->b_by_columns ||
        shape->groups || shape->matrices > 1)
        return 0;
    int64_t bytes = shape->record_bytes ? s->block_n / RECORD_ROWS * shape->record_bytes
                                        : s->block_n * s->depth << tern_size_shift(shape->dtype);
    return tern_min(tern_divide_up(PREFETCHED_BYTES, bytes * s->groups), s->steps);
}

/* Gives where they lie in scratch, in words. */
static tern_status add_spans(tern_plan *plan, const tern_gemm_problem *p,
                             const tern_gemm_schedule *s, i64 *spans_at) {
    const tern_tensor *ends = p->args.group_ends;
    bool of_rows = p->grouping == GEMM_GROUPS_ROWS;
    int64_t groups = ends->shape[0], total = p->args.a->shape[!of_rows];
    int block = s->block_m << (s->clustering == GEMM_CLUSTER_DOWN);
    int64_t shape[] = {2 + groups + (of_rows ? total / block : 0), sizeof(gemm_span) / sizeof(i32)};
    tern_tensor table = tern_add_scratch(plan, TERN_I32, 2, shape);
    *spans_at = tern_first_element(&table) + shape[1];

    int threads = tern_group_size(plan->limits, 256);
    tern_launch *launch = tern_add_launch(plan, "gemm_spans", threads, groups / threads + 1);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "GROUPING", p->grouping);
    tern_define(launch, "BLOCK", of_rows ? block : 1);
    tern_define(launch, "END_TYPE", ends->dtype);
    gemm_spans_params params = {tern_first_element(ends),
                                tern_stride(ends, 0),
                                *spans_at,
                                (i32)groups,
                                (i32)total,
                                choose_band(s, plan->limits),
                                0};
    tern_pass_tensor(launch, ends);
    tern_pass_buffer(launch, &tern_scratch_buffer);
    tern_pass_buffer(launch, &tern_faults_buffer);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

/* The definitions of scales.h, and SCALE_PARAMETERS. */
static void pass_scales(tern_launch *launch, const tern_gemm_problem *p) {
    const tern_tensor *scales[] = {tern_gemm_tensor(p, GEMM_A_SCALE),
                                   tern_gemm_tensor(p, GEMM_B_SCALE)};
    int run = 0;
    if (scales[1] && !p->scale_shifts[1] && tern_stride(scales[1], 2)) {
        tern_tensor by_columns = tern_transposed(*scales[1]);
        run = tern_longest_run(&by_columns, 2);
    }
    tern_define(launch, "A_SCALING", tern_scaling_of(scales[0]));
    tern_define(launch, "B_SCALING", tern_scaling_of(scales[1]));
    tern_define(launch, "B_SCALE_RUN", run);
    for (int i = 0; i < 2; i++) {
        gemm_scale scaling = {tern_describe_matrix(scales[i]), p->scale_shifts[i]};
        tern_pass_tensor(launch, scales[i]);
        tern_pass_value(launch, &scaling, sizeof scaling);
    }
}

static void define_steps(tern_launch *launch, const tern_gemm_problem *p,
                         const tern_tiled_product *work) {
    const tern_gemm_schedule *s = &work->schedule;
    tern_define(launch, "TEAM_M", s->team_m);
    tern_define(launch, "TEAM_N", s->team_n);
    tern_define(launch, "TEAMS_ACROSS", s->teams_across);
    tern_define(launch, "LOADED_M", s->loaded_m);
    tern_define(launch, "DEPTH", s->depth);
    tern_define(launch, "CLUSTERING", s->clustering);
    tern_define(launch, "GROUPING", p->grouping);
    tern_define(launch, "A_BY_COLUMNS", work->shape.a_by_columns);
    tern_define(launch, "B_BY_COLUMNS", work->shape.b_by_columns);
    tern_define(launch, "TERMS_IN_ELEMENT", 1 + work->shape.holds_pairs);
    tern_define(launch, "PART_M", s->part_m);
    tern_define(launch, "PART_N", s->part_n);
    tern_define(launch, "PIECE_N", s->piece_n);
    tern_define_records(launch, &p->packed);
}

static tern_status add_blocks(tern_plan *plan, const tern_gemm_problem *p,
                              const tern_tiled_product *work) {
    const tern_gemm_schedule *s = &work->schedule;
    const tern_tensor *out = tern_gemm_tensor(p, GEMM_OUT), *side = tern_gemm_tensor(p, GEMM_SIDE);
    int64_t paced_steps = count_paced_steps(work);
    tern_tensor arrivals = {0};
    if (paced_steps) {
        arrivals = tern_add_scratch(plan, TERN_I32, 0, NULL);
        TERN_TRY(tern_add_fill(plan, &arrivals, 0));
    }
    i64 spans_at = 0;
    if (p->grouping) TERN_TRY(add_spans(plan, p, s, &spans_at));
    int64_t prefetched_steps = count_prefetched_steps(plan, work);
    tern_tiling tiling = s->tiling;
    if (work->shape.holds_pairs) tiling.fp8[0] = p->args.a->dtype, tiling.fp8[1] = p->args.b->dtype;
    tern_launch *launch = tern_add_tiled_launch(plan, "gemm", &tiling, s->groups);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    define_steps(launch, p, work);
    tern_define(launch, "PREFETCHES", prefetched_steps > 0);
    tern_define(launch, "OUT_IS_BULK", tern_stores_in_bulk(&s->tiling, out));
    tern_define(launch, "INPUTS_ARE_BULK", are_inputs_bulk(p, &s->tiling));
    tern_define(launch, "SIDE_IS_BULK", tern_stores_in_bulk(&s->tiling, side));

    const tern_tensor *a = tern_gemm_tensor(p, GEMM_A), *b = tern_gemm_tensor(p, GEMM_B);
    tern_pass_tensor(launch, prefetched_steps ? b : NULL),
        tern_pass_buffer(launch, &tern_settled_buffer);
    if (p->packed.kind) {
        tern_pass_ragged_input(launch, &s->tiling, a, s->block_m, s->depth / 2, false, false);
        tern_pass_matrix(launch, b);
    } else {
        pass_operand(launch, work, a, false), pass_operand(launch, work, b, true);
    }
    tern_pass_output(launch, &s->tiling, out);
    tern_pass_output(launch, &s->tiling, side);
    tern_pass_epilogue(launch, p);
    pass_scales(launch, p);
    tern_pass_buffer(launch, paced_steps || p->grouping ? &tern_scratch_buffer : NULL);
    int64_t height = choose_band(s, plan->limits), last_band = (s->down - 1) / height;
    gemm_params params = {
        .matrix_jobs = tern_divisor(s->down * s->across),
        .band_jobs = tern_divisor(height * s->across),
        .splits = tern_divisor(s->splits),
        .across = tern_divisor(s->across),
        .inner_count = tern_divisor(p->tensors[GEMM_A].shape[1]),
        .band_height = {tern_divisor(height), tern_divisor(s->down - last_band * height)},
        .arrivals_at = (i64)(arrivals.offset / sizeof(u32)),
        .spans_at = spans_at,
        .jobs = (i32)(work->shape.groups ? s->jobs / s->down : s->jobs),
        .last_band = (i32)last_band,
        .steps = (i32)s->steps,
        .paced_steps = (i32)paced_steps,
        .prefetched_steps = (i32)prefetched_steps,
    };
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

static tern_status add_finish(tern_plan *plan, const tern_gemm_problem *p,
                              const tern_tiled_product *work) {
    const tern_tensor *out = tern_gemm_tensor(p, GEMM_OUT);
    int run = tern_epilogue_run(p), threads = tern_group_size(plan->limits, 128);
    gemm_finish_params params = {tern_element_count(out) / run, out->shape[3] / run,
                                 work->schedule.splits};
    tern_launch *launch =
        tern_add_launch(plan, "gemm_finish", threads, tern_divide_up(params.threads, threads));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_pass_matrix(launch, params.splits ? &work->parts : NULL);
    tern_pass_matrix(launch, out);
    tern_pass_matrix(launch, tern_gemm_tensor(p, GEMM_SIDE));
    tern_pass_epilogue(launch, p);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

tern_status tern_add_tiled_product(tern_plan *plan, const tern_gemm_problem *p,
                                   const tern_tiled_product *work) {
    if (work->schedule.splits == 1) return add_blocks(plan, p, work);
    if (work->schedule.splits) {
        tern_gemm_problem plain = *p;
        plain.args = (tern_gemm_args)TERN_GEMM_ARGS_INIT;
        plain.args.a = p->args.a, plain.args.b = p->args.b,
        plain.args.group_ends = p->args.group_ends;
        plain.drops = false, plain.random = (tern_random_keys){0};
        plain.tensors[GEMM_OUT] = work->parts;
        for (int i = GEMM_SIDE; i < GEMM_TENSORS; i++) plain.tensors[i].dtype = 0;
        TERN_TRY(add_blocks(plan, &plain, work));
    }
    return add_finish(plan, p, work);
}
