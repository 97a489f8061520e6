#include "api/ops/attention/jobs.h"

enum { MOST_JOBS = 1 << 30, MOST_SECTION_MATRICES = 16, SECTION_BYTES = 24 << 20 };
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
        o->most_parts = (i32)tern_min(4 * resident / o->heads + 2,
                                      blocks * (tern_divide_up(p->keys, c->shape.columns) + 1));
    } else if (may_split) {
        splits =
            tern_max(tern_min(resident / (blocks * o->heads), steps / LEAST_STEPS_OF_A_SPLIT), 1);
        if (splits > 1) jobs->splits = SPLITS_ALL, o->most_parts = (i32)(blocks * splits);
    }
    o->splits = tern_divisor(splits);
    jobs->is_sorted = jobs->splits == SPLITS_SOME || (is_uneven && blocks * o->heads > resident);
}

/* Jobs that grow steadily shorter are even after each two rounds. So a section is padded to whole
 * pairs of rounds, and has as many matrices as leave little to pad. */
static int64_t choose_section(int64_t blocks, int64_t two_rounds, int64_t *jobs) {
    int64_t best = 0;
    for (int64_t matrices = tern_max(two_rounds / blocks, 1), tried = 0;
         tried < MOST_SECTION_MATRICES; matrices++, tried++) {
        int64_t padded = tern_divide_up(matrices * blocks, two_rounds) * two_rounds;
        if (!best || padded * best < *jobs * matrices) best = matrices, *jobs = padded;
        if (*jobs * 25 <= best * blocks * 26) break;
    }
    return best;
}

/* The more matrices a section has, the better its short jobs fill the gaps that its long ones
 * leave. What its jobs go through must stay in the cache, unless each has keys of its own. */
static int64_t fill_cache(const tern_attention_call *c, const tern_attention_jobs *jobs) {
    const tern_attention_problem *p = &c->problem;
    int64_t row = (p->head + p->value_head) * (int64_t)tern_dtype_size(c->shape.tiling.dtype);
    if (c->packs_gqa) return jobs->order.heads;
    int64_t samples = jobs->is_sorted ? p->samples : 1;
    return jobs->rows_are_keys ? SECTION_BYTES / (row + 4 * c->shape.dq_width) /
                                     jobs->heads_per_job / p->queries / samples
                               : SECTION_BYTES / row / p->keys / samples * jobs->members;
}

static void make_sections(const tern_attention_call *c, tern_attention_jobs *jobs,
                          int64_t resident) {
    const tern_attention_problem *p = &c->problem;
    attention_order *o = &jobs->order;
    int64_t blocks = jobs->is_sorted ? o->samples * o->blocks + o->most_parts : o->blocks;
    int64_t matrices = jobs->is_sorted ? o->heads : o->splits.value * o->samples * o->heads;
    bool grows = c->params.window_right < p->keys, shrinks = c->params.window_left < p->keys;
    int64_t height = tern_max(2 * resident / blocks, 1);
    if (jobs->is_sorted || jobs->has_mailbox)
        height = tern_min(tern_max(height, fill_cache(c, jobs)), matrices);
    int64_t section_jobs = height * blocks;
    if (c->shape.tiling.path->pipeline->has_producer && !jobs->has_mailbox && grows != shrinks)
        height = choose_section(blocks, 2 * resident, &section_jobs);
    int64_t last = tern_max(matrices / height, 1) - 1, rest = matrices - last * height;
    o->section_jobs = tern_divisor(section_jobs);
    o->section_matrices[0] = tern_divisor(height), o->section_matrices[1] = tern_divisor(rest);
    o->jobs = (i32)(last * section_jobs + rest * blocks), o->last_section = (i32)last;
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

/* Blocks of over half a fair share are cut into fewer than twice as many parts as that suggests,
 * which is where most_parts comes from. */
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
    jobs->has_mailbox = s->tiling.has_mailbox && jobs->is_sorted;
    make_sections(c, jobs, resident);

    if (p->drops && !jobs->rows_are_keys) TERN_TRY(add_dropout_hashes(plan, c));
    TERN_TRY(tern_add_blocks(plan, c, jobs->rows_are_keys, s->block));
    if (tern_has_masks(p)) TERN_TRY(add_lists(plan, c, jobs));
    return jobs->is_sorted ? add_sort(plan, c, jobs, resident) : TERN_OK;
}
