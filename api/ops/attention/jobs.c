#include "api/ops/attention/jobs.h"

#include "api/ops/elementwise/copy.h"

enum { MOST_JOBS = 1 << 30, CACHED_BYTES = 24 << 20 };
/* So many rounds of jobs are dealt evenly enough, and spare the launch that clears a ticket. */
enum { FEW_ROUNDS = 3 };
enum { LEAST_STEPS_TO_SPLIT = 8, LEAST_STEPS_OF_A_SPLIT = 2 };

tern_status tern_begin_jobs(tern_attention_call *c) {
    const tern_attention_problem *p = &c->problem;
    int least = (int)tern_min(c->shape.block, c->shape.columns);
    int64_t kv_heads = p->samples * p->kv_heads,
            matrices = kv_heads * (c->packs_gqa ? 1 : p->members);
    TERN_REQUIRE(matrices <= MOST_JOBS / tern_count_blocks(c, false, least),
                 "q has shape %s; expected at most 2^30 blocks of %d queries",
                 TERN_SHAPE(p->args.q), least);
    TERN_REQUIRE(kv_heads <= MOST_JOBS / tern_max(tern_count_blocks(c, true, least), 1),
                 "k has shape %s; expected at most 2^30 blocks of %d keys", TERN_SHAPE(p->args.k),
                 least);
    c->params.stat_blocks = (i32)tern_count_blocks(c, false, c->shape.columns);
    return TERN_OK;
}

void tern_pass_jobs(tern_launch *launch, const tern_attention_call *c,
                    const tern_attention_jobs *jobs, bool runs_functions) {
    tern_define(launch, "ROWS", c->shape.block);
    tern_define(launch, "COLUMNS", c->shape.columns);
    tern_define(launch, "ROWS_ARE_KEYS", jobs->rows_are_keys);
    tern_define(launch, "FOLLOWS_LISTS", tern_has_masks(&c->problem));
    tern_define(launch, "SLIDES",
                jobs->rows_are_keys && !tern_has_masks(&c->problem) &&
                    c->problem.args.window_left >= 0);
    tern_define(launch, "SORTED", jobs->is_sorted);
    tern_define(launch, "SPLITS", jobs->splits);
    tern_pass_call(launch, c, runs_functions);
    tern_pass_value(launch, &jobs->order, sizeof jobs->order);
}

/* Of a job, at most. */
static int64_t count_steps(const tern_attention_call *c) {
    int64_t reach = (int64_t)c->params.window_left + c->params.window_right + c->problem.queries;
    return tern_min(reach, c->problem.keys) / c->shape.columns;
}

/* Few queries with many keys would leave the chip idle, so jobs share blocks. Where lengths differ,
 * only the device can say which. */
static void choose_splits(const tern_attention_call *c, tern_attention_jobs *jobs,
                          int64_t resident) {
    const tern_attention_problem *p = &c->problem;
    attention_order *o = &jobs->order;
    int64_t blocks = (int64_t)o->samples * o->blocks, steps = count_steps(c), splits = 1;
    bool may_split =
        !c->shape.is_backward && !p->args.batch_invariant && steps >= LEAST_STEPS_TO_SPLIT;
    bool is_uneven = tern_is_ragged(p) && blocks > 1;
    if (may_split && is_uneven && o->heads < 2 * resident &&
        (p->args.key_counts || p->keys > 2 * p->queries || blocks * o->heads < resident)) {
        jobs->splits = SPLITS_SOME;
        o->most_parts = (i32)tern_min(6 * resident / o->heads + 3,
                                      blocks * (tern_divide_up(p->keys, c->shape.columns) + 1));
    } else if (may_split) {
        splits =
            tern_max(tern_min(resident / (blocks * o->heads), steps / LEAST_STEPS_OF_A_SPLIT), 1);
        if (splits > 1) jobs->splits = SPLITS_ALL, o->most_parts = (i32)(blocks * splits);
    }
    o->splits = tern_divisor(splits);
    jobs->is_sorted = jobs->splits == SPLITS_SOME || (is_uneven && blocks * o->heads > resident);
}

/* How many matrices' jobs find all that they go through in the cache. Jobs of packed heads have
 * keys of their own. */
static int64_t fill_cache(const tern_attention_call *c, const tern_attention_jobs *jobs) {
    const tern_attention_problem *p = &c->problem;
    int64_t row = (p->head + p->value_head) * (int64_t)tern_dtype_size(c->shape.tiling.dtype);
    if (c->packs_gqa) return jobs->order.heads;
    int64_t samples = jobs->is_sorted ? p->samples : 1;
    return jobs->rows_are_keys ? CACHED_BYTES / (row + 4 * c->shape.dq_width) /
                                     jobs->heads_per_job / p->queries / samples
                               : CACHED_BYTES / row / p->keys / samples * jobs->members;
}

/* In a section of two rounds, jobs of each length start together and keep in step, and so share
 * their loads even if the cache is too small. If it isn't, or all jobs are as long, matrices go one
 * by one. The last section is tall, so that its short jobs fill the gaps that the long ones leave.
 */
static void make_sections(const tern_attention_call *c, tern_attention_jobs *jobs,
                          int64_t resident) {
    const tern_attention_problem *p = &c->problem;
    attention_order *o = &jobs->order;
    int64_t blocks = jobs->is_sorted ? o->samples * o->blocks + o->most_parts : o->blocks;
    int64_t matrices = jobs->is_sorted ? o->heads : o->splits.value * o->samples * o->heads;
    bool grows = c->params.window_right < p->keys, shrinks = c->params.window_left < p->keys;
    int64_t height = tern_max(2 * resident / blocks, 1), tallest = height;
    if (jobs->has_mailbox || jobs->is_sorted) {
        int64_t cached = fill_cache(c, jobs);
        tallest = tern_max(height, cached);
        height = cached >= 3 || (grows == shrinks && !jobs->is_sorted) ? 1 : tallest;
    }
    int64_t last = tern_max(matrices - tallest, 0) / height;
    o->section_jobs = tern_divisor(height * blocks);
    o->section_matrices[0] = tern_divisor(height);
    o->section_matrices[1] = tern_divisor(matrices - last * height);
    o->jobs = (i32)(matrices * blocks), o->last_section = (i32)last;
    o->is_reversed = jobs->rows_are_keys ? shrinks && !grows : grows;
}

static tern_status add_dropout_hashes(tern_plan *plan, tern_attention_call *c) {
    i32 count = (i32)tern_divide_up(c->problem.keys, c->shape.columns) * c->shape.columns;
    int threads = tern_group_size(plan->limits, 128);
    c->params.dropout_hashes_at = tern_add_words(plan, count);
    tern_launch *launch =
        tern_add_launch(plan, "attention_dropout_hashes", threads, tern_divide_up(count, threads));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_pass_call(launch, c, false);
    tern_pass_value(launch, &count, sizeof count);
    return TERN_OK;
}

static tern_status add_lists(tern_plan *plan, const tern_attention_call *c,
                             tern_attention_jobs *jobs) {
    attention_order *o = &jobs->order;
    int64_t columns = jobs->rows_are_keys ? c->problem.queries : c->problem.keys;
    /* Heads may differ in their unseen keys alone. */
    o->has_lists_by_heads = c->params.map.outer_stride[1] || c->params.unseen_rows[1];
    o->list_words = (i32)tern_divide_up(columns, c->shape.columns) + 1;
    int64_t lists = (int64_t)o->samples * (o->has_lists_by_heads ? o->heads : 1) * o->blocks;
    o->lists_at = tern_add_words(plan, lists * o->list_words);
    tern_launch *launch =
        tern_add_launch(plan, "attention_lists", tern_group_size(plan->limits, 128), lists);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define_masks(launch, c);
    tern_pass_jobs(launch, c, jobs, false);
    tern_pass_divisor(launch, o->blocks);
    return TERN_OK;
}

/* Blocks of over half a fair share are cut into quarters of one, and a rest each. That is under six
 * parts for each share, which is where most_parts comes from. */
static tern_status add_sort(tern_plan *plan, tern_attention_call *c, tern_attention_jobs *jobs,
                            int64_t resident) {
    attention_order *o = &jobs->order;
    int64_t tasks = (int64_t)o->samples * o->blocks + 2 * (int64_t)o->most_parts;
    c->params.ticket_at = tern_add_words(plan, 1);
    o->tasks_at = tern_add_words(plan, TASKS_HEADER + tasks * (int64_t)sizeof(attention_task) / 4);
    tern_launch *launch =
        tern_add_launch(plan, "attention_sort", tern_group_size(plan->limits, 256), 1);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_pass_jobs(launch, c, jobs, false);
    tern_pass_divisor(launch, o->blocks);
    tern_pass_value(launch, &(float){1.01f * (float)o->heads / (float)(2 * resident)},
                    sizeof(float));
    tern_pass_value(launch, &(i32){2 * LEAST_STEPS_OF_A_SPLIT}, sizeof(i32));
    return TERN_OK;
}

tern_status tern_order_jobs(tern_plan *plan, tern_attention_call *c, tern_attention_jobs *jobs) {
    const tern_attention_problem *p = &c->problem;
    const tern_attention_shape *s = &c->shape;
    int64_t resident = tern_resident_groups(plan, s);
    attention_order *o = &jobs->order;
    o->members = tern_divisor(jobs->members), o->heads_per_job = (i32)jobs->heads_per_job;
    o->samples = (i32)p->samples, o->heads = (i32)(p->kv_heads * jobs->members);
    o->blocks = (i32)tern_count_blocks(c, jobs->rows_are_keys, s->block);
    choose_splits(c, jobs, resident);
    bool has_many = (int64_t)o->samples * o->blocks * o->heads > FEW_ROUNDS * resident;
    jobs->has_mailbox = s->tiling.has_mailbox && (jobs->is_sorted || s->is_backward || has_many);
    make_sections(c, jobs, resident);

    if (p->drops && !jobs->rows_are_keys) TERN_TRY(add_dropout_hashes(plan, c));
    TERN_TRY(tern_add_blocks(plan, c, jobs->rows_are_keys, s->block));
    if (tern_has_masks(p)) TERN_TRY(add_lists(plan, c, jobs));
    if (jobs->is_sorted) return add_sort(plan, c, jobs, resident);
    if (!jobs->has_mailbox || s->is_backward) return TERN_OK; /* where the statistics clear it */
    tern_tensor ticket = tern_add_scratch(plan, TERN_F32, 0, NULL);
    c->params.ticket_at = tern_first_element(&ticket);
    return tern_add_fill(plan, &ticket, 0);
}
