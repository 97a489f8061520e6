/* Plans attention: attention_forward.tk, and attention_merge.tk if jobs share blocks. */
#include "api/ops/attention/cache.h"
#include "api/ops/attention/checks.h"
#include "api/ops/attention/decode.h"
#include "api/ops/attention/main_launch.h"
#include "api/ops/attention/stacks.h"
#include "api/ops/attention/survey.h"
#include "api/ops/elementwise/copy.h"

#include <math.h>

enum { MOST_PACKED_QUERIES = 32, MOST_PACKED_ROWS = 1 << 25, MOST_MERGERS = 8 };

typedef struct {
    tern_head_stack q, out, lse;
    tern_tensor k, v;
} operands;

static tern_status add_merge(tern_plan *plan, const tern_attention_call *c,
                             const tern_attention_jobs *jobs, const operands *o) {
    const attention_order *order = &jobs->order;
    int threads = tern_group_size(plan->limits, jobs->is_sorted ? 256 : 64);
    int64_t groups_each = tern_divide_up((int64_t)order->part_rows * c->shape.value_head,
                                         threads * tern_max(order->splits.value, 2));
    if (jobs->is_sorted) groups_each = tern_min(groups_each, MOST_MERGERS);
    tern_launch *launch = tern_add_launch(plan, "attention_merge", threads,
                                          groups_each * order->most_parts * order->heads);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "TYPE", o->out.matrices.dtype);
    tern_define(launch, "V_HEAD", c->shape.value_head);
    tern_pass_jobs(launch, c, jobs, false);
    tern_pass_divisor(launch, groups_each);
    tern_pass_divisor(launch, order->heads);
    tern_pass_divisor(launch, order->blocks);
    tern_pass_stack(launch, &o->out);
    tern_pass_stack(launch, &o->lse);
    return TERN_OK;
}

/* For the values' channels from `first` on, as many as a job holds. */
static tern_status add_jobs(tern_plan *plan, const tern_attention_call *c,
                            const tern_attention_jobs *jobs, operands o, int64_t first) {
    const tern_attention_shape *s = &c->shape;
    int64_t stop = tern_min(first + s->value_head, c->problem.value_head);
    o.v = tern_sliced(o.v, 3, first, stop),
    o.out.matrices = tern_sliced(o.out.matrices, 3, first, stop);
    tern_launch *launch =
        tern_add_main_launch(plan, c, jobs, "attention_forward", &o.out.matrices, NULL);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "Q_IN_REGISTERS", s->q_in_registers);
    tern_pass_input(launch, &s->tiling, &o.q.matrices, s->block, s->head, false);
    tern_pass_keys(launch, c, jobs, &o.k, s->head);
    tern_pass_keys(launch, c, jobs, &o.v, s->value_head);
    tern_pass_output(launch, &s->tiling, &o.out.matrices);
    tern_pass_stack(launch, &o.lse);
    tern_pass_mask_tiles(launch, c, jobs);
    tern_pass_cache_scales(launch, &c->problem);
    return jobs->splits ? add_merge(plan, c, jobs, &o) : TERN_OK;
}

/* A few queries would leave a block's rows idle, and each head would load the keys anew. Packed
 * sequences with a cache may each have few. */
static int choose_packing(const tern_attention_problem *p) {
    if (p->members < 2 || p->members > MOST_PACKED_ROWS / p->queries) return 0;
    if (!p->args.query_starts) return p->queries <= MOST_PACKED_QUERIES ? PACKED_BY_HEADS : 0;
    bool has_few = p->sequences > 1 || p->queries <= MOST_PACKED_QUERIES;
    return has_few && (p->args.key_counts || p->page) ? PACKED_BY_TOKENS : 0;
}

static tern_status add_without_keys(tern_plan *plan, const tern_attention_args *a) {
    TERN_TRY(tern_add_fill(plan, a->out, 0));
    if (!a->lse || !a->sinks) return a->lse ? tern_add_fill(plan, a->lse, -INFINITY) : TERN_OK;
    tern_tensor sinks = *a->sinks;
    sinks.rank = 2, sinks.shape[1] = 1;
    TERN_TRY(tern_broadcast("sinks", &sinks, 3, a->lse->shape, &sinks));
    return tern_add_copy(plan, &sinks, a->lse);
}

static tern_status plan_attention(tern_plan *plan, const void *args) {
    tern_attention_call c;
    const tern_attention_problem *p = &c.problem;
    const tern_attention_args *a = &p->args;
    TERN_TRY(tern_check_attention(plan, args, &c.problem));
    bool has_queries = tern_element_count(a->out);
    c.packs_gqa = has_queries ? choose_packing(p) : 0, c.shape.columns = 0;
    tern_describe_call(&c);
    if (tern_suits_decode(plan, p)) return tern_add_decode(plan, &c);
    tern_tensor q;
    TERN_TRY(tern_add_new_tokens(plan, &c, true, &q));
    if (!has_queries) return TERN_OK;
    if (!p->keys) return add_without_keys(plan, a);

    int64_t longest = tern_max(p->queries - tern_max(p->sequences - 1, 0), 1);
    TERN_TRY(tern_choose_forward_shape(plan, p, longest * (c.packs_gqa ? p->members : 1),
                                       c.packs_gqa, &c.shape));
    TERN_TRY(tern_begin_jobs(&c));
    operands o;
    o.q = tern_stack_heads(plan, p, &q, c.packs_gqa, true);
    o.out = tern_stack_heads(plan, p, a->out, c.packs_gqa, false);
    o.lse = tern_stack_heads(plan, p, a->lse, c.packs_gqa, false);
    c.params.pitches[PITCH_Q] = o.q.pitch;
    c.params.pitches[PITCH_OUT] = o.out.pitch, c.params.pitches[PITCH_LSE] = o.lse.pitch;
    TERN_TRY(tern_fill_stack(plan, p, &q, &o.q));
    o.k = *a->k, o.v = *a->v;
    if (!p->fp8) TERN_TRY(tern_make_loadable(plan, &o.k));
    if (!p->fp8) TERN_TRY(tern_make_loadable(plan, &o.v));
    TERN_TRY(tern_add_survey(plan, &c));

    tern_attention_jobs jobs = {.members = c.packs_gqa ? 1 : p->members, .heads_per_job = 1};
    TERN_TRY(tern_order_jobs(plan, &c, &jobs));
    attention_order *order = &jobs.order;
    order->part_rows = (i32)tern_min(c.shape.block, c.params.rows);
    int64_t part_rows = (int64_t)order->most_parts * order->heads * order->part_rows;
    if (jobs.splits)
        order->parts_at = tern_add_words(plan, part_rows * c.shape.value_head),
        order->pairs_at = tern_add_words(plan, part_rows * 2);
    for (int64_t first = 0; first < p->value_head; first += c.shape.value_head)
        TERN_TRY(add_jobs(plan, &c, &jobs, o, first));
    TERN_TRY(tern_drain_stack(plan, p, a->out, &o.out));
    return tern_drain_stack(plan, p, a->lse, &o.lse);
}

TERN_OP(attention)
