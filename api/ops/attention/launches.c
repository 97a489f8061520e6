#include "api/ops/attention/launches.h"

enum { ENDLESS = 1 << 29, MOST_JOBS = 1 << 30, MOST_SECTION_MATRICES = 16 };
enum { MOST_TABLE_GROUPS = 32 }; /* each checks every start */

static i32 window_of(int64_t keys) { return keys < 0 || keys > ENDLESS ? ENDLESS : (i32)keys; }

int64_t tern_add_words(tern_plan *plan, int64_t count) {
    tern_tensor words = tern_add_scratch(plan, TERN_F32, 1, &count);
    return tern_first_element(&words);
}

/* The greatest score is the greatest product only if the scale is positive, and an extreme scale
 * would leave an exponent's range. f32 has the time for backward's more exact exponent. */
bool tern_scales_first(const tern_attention_problem *p) {
    return (p->args.mask && p->mask.dtype != TERN_BOOL) || p->args.scale < 0x1p-60f ||
           p->args.scale > 0x1p60f || p->args.q->dtype == TERN_F32;
}

void tern_pass_call(tern_launch *launch, const tern_attention_call *c) {
    const tern_attention_problem *p = &c->problem;
    tern_define(launch, "VARLEN", p->args.query_starts != NULL);
    tern_define(launch, "COUNTS_TYPE", tern_type_of(p->args.key_counts));
    tern_define(launch, "DROPS", p->drops);
    tern_define(launch, "RENORMALISES", p->renormalises);
    tern_define(launch, "COUNTER_TYPE", tern_type_of(p->random.device_counter));
    tern_pass_buffer(launch, &tern_scratch_buffer);
    tern_pass_tensor(launch, p->args.key_counts);
    tern_pass_tensor(launch, p->random.device_counter);
    tern_pass_tensor(launch, p->args.mask);
    tern_pass_buffer(launch, c->shape.tiling.cuts_rows ? &tern_faults_buffer : NULL);
    tern_pass_value(launch, &c->params, sizeof c->params);
}

static tern_status add_dropout_keys(tern_plan *plan, tern_attention_call *c) {
    i32 count = (i32)tern_divide_up(c->problem.keys, c->shape.columns) * c->shape.columns;
    int threads = tern_group_size(plan->limits, 128);
    c->params.dropout_keys_at = tern_add_words(plan, count);
    tern_launch *launch =
        tern_add_launch(plan, "attention_dropout_keys", threads, tern_divide_up(count, threads));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_pass_call(launch, c);
    tern_pass_value(launch, &count, sizeof count);
    return TERN_OK;
}

tern_status tern_begin_attention(tern_attention_call *c) {
    const tern_attention_problem *p = &c->problem;
    const tern_attention_args *a = &p->args;
    tern_drop_rule rule = tern_drop_rule_of(a->dropout_rate);
    if (rule.scale == 0) rule.scale = 1; /* nothing is kept, but lse still has a gradient */
    c->params = (attention_params){
        .mask = tern_describe_matrix(a->mask ? &p->mask : NULL),
        .groups = tern_divisor(p->groups),
        .queries = tern_divisor(p->queries),
        .counts_offset = tern_offset_of(a->key_counts),
        .counts_stride = a->key_counts ? tern_stride(a->key_counts, 0) : 0,
        .counter = tern_offset_of(p->random.device_counter),
        .key_start = p->random.key_start,
        .first_row = p->random.first_row,
        .members = (i32)p->members,
        .rows = (i32)(c->packs_gqa ? p->members * p->queries : p->queries),
        .keys = (i32)p->keys,
        .window_left = window_of(a->window_left),
        .window_right = a->causal ? 0 : window_of(a->window_right),
        .is_top_left = a->causal == TERN_CAUSAL_TOP_LEFT,
        .scale = a->scale,
        .keep_scale = rule.scale,
        .kept_share = 1 / rule.scale,
        .drop_threshold = rule.threshold,
    };
    int least = (int)tern_min(c->shape.block, c->shape.columns);
    int64_t groups = p->samples * p->groups, matrices = groups * (c->packs_gqa ? 1 : p->members);
    TERN_REQUIRE(matrices <= MOST_JOBS / tern_count_blocks(c, false, least),
                 "q has shape %s; expected at most 2^30 blocks of %d queries", TERN_SHAPE(a->q),
                 least);
    TERN_REQUIRE(groups <= MOST_JOBS / tern_count_blocks(c, true, least),
                 "k has shape %s; expected at most 2^30 blocks of %d keys", TERN_SHAPE(a->k),
                 least);
    c->params.stat_blocks = (i32)tern_count_blocks(c, false, c->shape.columns);
    return TERN_OK;
}

int64_t tern_count_blocks(const tern_attention_call *c, bool of_keys, int size) {
    int64_t rows = of_keys ? c->params.keys : c->params.rows;
    return c->problem.args.query_starts ? rows / size + c->problem.sequences + 1
                                        : tern_divide_up(rows, size);
}

tern_status tern_add_blocks(tern_plan *plan, tern_attention_call *c, bool of_keys, int size) {
    const tern_tensor *queries = c->problem.args.query_starts, *keys = c->problem.args.key_starts;
    if (!queries) return TERN_OK;
    attention_packing packing = {{tern_first_element(queries), tern_first_element(keys)},
                                 {tern_stride(queries, 0), tern_stride(keys, 0)},
                                 (i32)c->problem.sequences,
                                 (i32)tern_count_blocks(c, of_keys, size),
                                 size,
                                 c->shape.columns};
    int threads = tern_group_size(plan->limits, 256);
    c->params.blocks_at =
        tern_add_words(plan, packing.blocks * (int64_t)sizeof(attention_block) / 4);
    tern_launch *launch =
        tern_add_launch(plan, "attention_blocks", threads,
                        tern_min(tern_divide_up(packing.blocks, threads), MOST_TABLE_GROUPS));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "QUERY_STARTS_TYPE", queries->dtype);
    tern_define(launch, "KEY_STARTS_TYPE", keys->dtype);
    tern_define(launch, "OF_KEYS", of_keys);
    tern_pass_call(launch, c);
    tern_pass_tensor(launch, queries);
    tern_pass_tensor(launch, keys);
    tern_pass_value(launch, &packing, sizeof packing);
    return TERN_OK;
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

static attention_order order_of(const tern_attention_call *c, const tern_attention_jobs *jobs,
                                int64_t resident, bool persists) {
    const tern_attention_problem *p = &c->problem;
    int64_t blocks = tern_count_blocks(c, jobs->rows_are_keys, c->shape.block);
    int64_t matrices = p->samples * p->groups * jobs->members * jobs->splits;
    bool grows = c->params.window_right < p->keys, shrinks = c->params.window_left < p->keys;
    int64_t height = tern_max(2 * resident / blocks, 1), section_jobs = height * blocks;
    if (persists && grows != shrinks) height = choose_section(blocks, 2 * resident, &section_jobs);
    int64_t last = tern_max(matrices / height, 1) - 1, rest = matrices - last * height;
    return (attention_order){
        .section_jobs = tern_divisor(section_jobs),
        .section_matrices = {tern_divisor(height), tern_divisor(rest)},
        .splits = tern_divisor(jobs->splits),
        .members = tern_divisor(jobs->members),
        .jobs = (i32)(last * section_jobs + rest * blocks),
        .last_section = (i32)last,
        .blocks = (i32)blocks,
        .is_reversed = jobs->rows_are_keys ? shrinks && !grows : grows,
        .walked = (i32)jobs->walked,
    };
}

tern_status tern_add_attention_jobs(tern_plan *plan, tern_attention_call *c, const char *entry,
                                    const tern_attention_jobs *jobs, tern_launch **made) {
    const tern_attention_shape *s = &c->shape;
    if (c->problem.drops && !jobs->rows_are_keys) TERN_TRY(add_dropout_keys(plan, c));
    TERN_TRY(tern_add_blocks(plan, c, jobs->rows_are_keys, s->block));
    /* Where lengths are on the device, the chip's own scheduler shares out jobs better. */
    bool persists = s->tiling.path->pipeline->has_producer && !s->tiling.cuts_rows;
    int64_t resident = tern_resident_groups(plan, s);
    attention_order order = order_of(c, jobs, resident, persists);
    tern_launch *launch = *made = tern_add_tiled_launch(
        plan, entry, &s->tiling, persists ? tern_min(order.jobs, resident) : order.jobs);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;

    int run = 8, dtype = 0;
    bool is_bulk = true;
    for (const tern_tensor *const *out = jobs->outputs;
         out < jobs->outputs + TERN_COUNT(jobs->outputs); out++)
        if (*out) {
            run = tern_longest_run(*out, run), dtype = (*out)->dtype;
            is_bulk &= tern_stores_in_bulk(&s->tiling, *out);
        }
    tern_define(launch, "OUT_TYPE", dtype ? dtype : TERN_F32);
    tern_define(launch, "LONGEST_RUN", run);
    tern_define(launch, "IS_BULK", dtype && is_bulk);
    tern_define(launch, "TEAM_M", s->team_m);
    tern_define(launch, "COLUMNS", s->columns);
    tern_define(launch, "HEAD", s->head);
    tern_define(launch, "V_HEAD", s->value_head);
    tern_define(launch, "PART", s->part);
    tern_define(launch, "TEAM_ROOMS_AT", s->team_rooms_at);
    tern_define(launch, "WORDS_AT", s->words_at);
    tern_define(launch, "IS_BACKWARD", s->is_backward);
    tern_define(launch, "PERSISTS", persists);
    tern_define(launch, "ROWS_ARE_KEYS", jobs->rows_are_keys);
    tern_define(launch, "FINDS_SUMS", !dtype);
    tern_define(launch, "PACKS_GQA", c->packs_gqa);
    tern_define(launch, "SPLITS", jobs->splits > 1);
    tern_define(launch, "MASK_TYPE", c->problem.mask.dtype);
    tern_define(launch, "SCALES_FIRST", tern_scales_first(&c->problem));
    tern_pass_call(launch, c);
    tern_pass_value(launch, &order, sizeof order);
    return TERN_OK;
}
