#include "api/ops/attention/call.h"

#include "api/ops/attention/options.h"

enum { ENDLESS = 1 << 29 };
enum { MOST_TABLE_GROUPS = 32 }; /* each checks every start */

static i32 window_of(int64_t keys) { return keys < 0 || keys > ENDLESS ? ENDLESS : (i32)keys; }

attention_table tern_attention_table(const tern_tensor *t) {
    if (!t || !t->dtype) return (attention_table){0};
    return (attention_table){tern_first_element(t),
                             {tern_stride(t, 0), t->rank > 1 ? tern_stride(t, 1) : 0}};
}

void tern_describe_call(tern_attention_call *c) {
    const tern_attention_problem *p = &c->problem;
    const tern_attention_args *a = &p->args;
    tern_drop_rule rule = tern_drop_rule_of(a->dropout_rate);
    if (rule.scale == 0) rule.scale = 1; /* nothing is kept, but lse still has a gradient */
    c->map = NULL;
    c->params = (attention_params){
        .mask = tern_describe_matrix(a->mask ? &p->mask : NULL),
        .counts = tern_attention_table(a->key_counts),
        .pages = tern_attention_table(a->page_table),
        .slopes = tern_attention_table(&p->slopes),
        .sinks = tern_attention_table(a->sinks),
        .kv_heads = tern_divisor(tern_max(p->kv_heads, 1)),
        .queries = tern_divisor(tern_max(p->queries, 1)),
        .members = tern_divisor(tern_max(p->members, 1)),
        .counter = tern_offset_of(p->random.device_counter),
        .key_start = p->random.key_start,
        .first_row = p->random.first_row,
        .rows = (i32)(c->packs_gqa ? p->members * p->queries : p->queries),
        .keys = (i32)p->keys,
        .pool_pages = p->page ? (i32)a->k->shape[0] : 0,
        .new_keys = !a->new_k         ? 0
                    : a->query_starts ? 1
                                      : (i32)a->new_k->shape[2],
        .window_left = window_of(a->window_left),
        .window_right = a->causal ? 0 : window_of(a->window_right),
        .is_top_left = a->causal == TERN_CAUSAL_TOP_LEFT,
        .scale = a->scale,
        .softcap = a->softcap,
        .scale_over_cap = a->softcap > 0 ? a->scale / a->softcap : 0,
        .keep_scale = rule.scale,
        .kept_share = 1 / rule.scale,
        .drop_threshold = rule.threshold,
    };
}

int64_t tern_add_words(tern_plan *plan, int64_t count) {
    tern_tensor words = tern_add_scratch(plan, TERN_F32, 1, &count);
    return tern_first_element(&words);
}

static void pass_functions(tern_launch *launch, const tern_attention_functions *f) {
    if (f->score) tern_add_fragment(&launch->variant, "score", f->score);
    if (f->derivative) tern_add_fragment(&launch->variant, "derivative", f->derivative);
    if (f->mask) tern_add_fragment(&launch->variant, "mask", f->mask);
    tern_define(launch, "HAS_SCORE_FUNCTION", f->score != NULL);
    tern_define(launch, "HAS_DERIVATIVE_FUNCTION", f->derivative != NULL);
    tern_define(launch, "HAS_MASK_FUNCTION", f->mask != NULL);
    int64_t kinds = 0;
    for (int i = 0; f->tensor_count && i < TERN_MOST_FUNCTION_TENSORS; i++) {
        const tern_tensor *t = &f->tensors[tern_min(i, f->tensor_count - 1)];
        bool is_dense = t->rank && t->strides[t->rank - 1] == 1;
        kinds |= (int64_t)(t->dtype | t->rank << 4 | is_dense << 8) << 12 * i;
        tern_pass_any_tensor(launch, t);
    }
    tern_define(launch, "TENSOR_KINDS", kinds);
}

void tern_pass_call(tern_launch *launch, const tern_attention_call *c, bool runs_functions) {
    const tern_attention_problem *p = &c->problem;
    const tern_attention_args *a = &p->args;
    tern_define(launch, "VARLEN", a->query_starts != NULL);
    tern_define(launch, "COUNTS_TYPE", tern_type_of(a->key_counts));
    tern_define(launch, "PAGE", p->page);
    tern_define(launch, "PAGES_TYPE", tern_type_of(a->page_table));
    tern_define(launch, "FP8_TYPE", p->fp8);
    tern_define(launch, "SINKS_TYPE", tern_type_of(a->sinks));
    tern_define(launch, "PACKS_GQA", c->packs_gqa);
    tern_define(launch, "DROPS", p->drops);
    tern_define(launch, "RENORMALISES", p->renormalises);
    tern_define(launch, "COUNTER_TYPE", tern_type_of(p->random.device_counter));
    tern_pass_buffer(launch, &tern_scratch_buffer);
    tern_pass_buffer(launch,
                     a->query_starts || a->key_counts || p->page ? &tern_faults_buffer : NULL);
    tern_pass_tensor(launch, a->key_counts);
    tern_pass_tensor(launch, a->page_table);
    tern_pass_tensor(launch, p->random.device_counter);
    tern_pass_tensor(launch, a->mask);
    tern_pass_buffer(launch, c->map);
    tern_pass_tensor(launch, a->alibi_slopes);
    tern_pass_tensor(launch, a->sinks);
    tern_pass_value(launch, &c->params, sizeof c->params);
    if (runs_functions) pass_functions(launch, &p->functions);
}

void tern_pass_cache_scales(tern_launch *launch, const tern_attention_problem *p) {
    if (!p->fp8) return;
    attention_cache_scales layout = {tern_attention_table(&p->k_scale),
                                     tern_attention_table(&p->v_scale)};
    tern_pass_tensor(launch, p->args.k_scale);
    tern_pass_tensor(launch, p->args.v_scale);
    tern_pass_value(launch, &layout, sizeof layout);
}

void tern_define_masks(tern_launch *launch, const tern_attention_call *c) {
    const tern_attention_problem *p = &c->problem;
    tern_define(launch, "MASK_TYPE", p->mask.dtype);
    tern_define(launch, "MAP_QUERIES", c->map ? p->args.block_queries : 0);
    tern_define(launch, "MAP_KEYS", c->map ? p->args.block_keys : 0);
    tern_define(launch, "GIVEN_MAP_TYPE", p->blocks.dtype);
}

int64_t tern_count_blocks(const tern_attention_call *c, bool of_keys, int size) {
    const tern_attention_problem *p = &c->problem;
    int64_t rows = of_keys ? c->params.keys : c->params.rows;
    return !p->args.query_starts ? tern_divide_up(rows, size)
           : of_keys && p->page  ? p->sequences * tern_divide_up(rows, size)
                                 : rows / size + p->sequences + 1;
}

void tern_pass_packing(tern_launch *launch, const tern_attention_call *c, int64_t blocks,
                       int size) {
    const tern_tensor *queries = c->problem.args.query_starts, *keys = c->problem.args.key_starts;
    attention_packing packing = {{tern_attention_table(queries), tern_attention_table(keys)},
                                 (i32)c->problem.sequences,
                                 (i32)blocks,
                                 size,
                                 c->shape.columns};
    tern_define(launch, "QUERY_STARTS_TYPE", tern_type_of(queries));
    tern_define(launch, "KEY_STARTS_TYPE", tern_type_of(keys));
    tern_pass_tensor(launch, queries);
    tern_pass_tensor(launch, keys);
    tern_pass_value(launch, &packing, sizeof packing);
}

tern_status tern_add_blocks(tern_plan *plan, tern_attention_call *c, bool of_keys, int size) {
    if (!c->problem.args.query_starts) return TERN_OK;
    int64_t blocks = tern_count_blocks(c, of_keys, size);
    int threads = tern_group_size(plan->limits, 256);
    c->params.blocks_at = tern_add_words(plan, blocks * (int64_t)sizeof(attention_block) / 4);
    tern_launch *launch =
        tern_add_launch(plan, "attention_blocks", threads,
                        tern_min(tern_divide_up(blocks, threads), MOST_TABLE_GROUPS));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "OF_KEYS", of_keys);
    tern_pass_call(launch, c, false);
    tern_pass_packing(launch, c, blocks, size);
    return TERN_OK;
}
