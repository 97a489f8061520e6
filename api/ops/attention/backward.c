/* Plans attention's backward: the queries' statistics, jobs of keys, and then either the rounding
 * of the dQ that those added up, or jobs of queries. */
#include "api/core/args.h"
#include "api/ops/attention/cache.h"
#include "api/ops/attention/checks.h"
#include "api/ops/attention/main_launch.h"
#include "api/ops/attention/stacks.h"
#include "api/ops/attention/survey.h"
#include "api/ops/elementwise/copy.h"
#include "api/ops/reduce/sum.h"

typedef struct {
    tern_head_stack q, out, lse, dout, dlse, dq;
    tern_tensor k, v;
    tern_tensor
        dmask; /* as the kernel writes it, in the shape of the scores. No dtype if there is none */
    bool adds_dmask;
} operands;

static tern_status stack_inputs(tern_plan *plan, tern_attention_call *c,
                                const tern_attention_backward_args *b, operands *o) {
    const tern_attention_problem *p = &c->problem;
    tern_tensor q;
    TERN_TRY(tern_add_new_tokens(plan, c, false, &q));
    const struct {
        const tern_tensor *tensor;
        tern_head_stack *stack;
        bool is_loaded;
    } inputs[] = {[PITCH_Q] = {&q, &o->q, true},
                  [PITCH_OUT] = {p->args.out, &o->out, false},
                  [PITCH_LSE] = {p->args.lse, &o->lse, false},
                  [PITCH_DOUT] = {b->dout, &o->dout, true},
                  [PITCH_DLSE] = {b->dlse, &o->dlse, false}};
    for (int i = 0; i < TERN_COUNT(inputs); i++) {
        *inputs[i].stack = tern_stack_heads(plan, p, inputs[i].tensor, false, inputs[i].is_loaded);
        c->params.pitches[i] = inputs[i].stack->pitch;
        TERN_TRY(tern_fill_stack(plan, p, inputs[i].tensor, inputs[i].stack));
    }
    o->k = *p->args.k, o->v = *p->args.v;
    TERN_TRY(tern_make_loadable(plan, &o->k));
    return tern_make_loadable(plan, &o->v);
}

static int64_t count_stats(const tern_attention_call *c) {
    return c->problem.samples * c->problem.kv_heads * c->problem.members * c->params.stat_blocks;
}

/* A group for each block of stats. */
static tern_launch *add_block_launch(tern_plan *plan, const tern_attention_call *c,
                                     const char *entry) {
    tern_launch *launch =
        tern_add_launch(plan, entry, tern_group_size(plan->limits, 256), count_stats(c));
    if (!launch) return NULL;
    tern_define(launch, "TYPE", c->shape.tiling.dtype);
    tern_define(launch, "COLUMNS", c->shape.columns);
    tern_define(launch, "DQ_WIDTH", c->shape.dq_width);
    tern_pass_call(launch, c, false);
    tern_pass_divisor(launch, c->params.stat_blocks);
    tern_pass_divisor(launch, c->problem.members);
    return launch;
}

/* x is [B, H, any number]. */
static tern_status add_sum_by_heads(tern_plan *plan, const tern_tensor *x,
                                    const tern_tensor *dsinks) {
    tern_tensor column = *dsinks;
    column.rank = 2, column.shape[1] = 1;
    return tern_add_sum(plan, "dsinks", (tern_summation){.x = x, .out = &column, .scale = 1});
}

static tern_status add_statistics(tern_plan *plan, tern_attention_call *c, const operands *o,
                                  const tern_tensor *dsinks) {
    const tern_attention_shape *s = &c->shape;
    c->params.stats_at =
        tern_add_words(plan, count_stats(c) * STAT_WORDS(s->columns, tern_stat_kinds(&c->problem)));
    c->params.ticket_at = tern_add_words(plan, 1);
    c->params.dq_accum_at = tern_add_words(plan, count_stats(c) * s->columns * s->dq_width);
    TERN_TRY(tern_add_blocks(plan, c, false, s->columns));
    tern_launch *launch = add_block_launch(plan, c, "attention_statistics");
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    int run = tern_longest_run(&o->out.matrices, tern_full_run(s->tiling.dtype));
    tern_define(launch, "RUN", tern_longest_run(&o->dout.matrices, run));
    tern_define(launch, "V_HEAD", s->value_head);
    tern_pass_stack(launch, &o->out);
    tern_pass_stack(launch, &o->dout);
    tern_pass_stack(launch, &o->lse);
    tern_pass_stack(launch, &o->dlse);
    tern_define(launch, "FINDS_DSINKS", dsinks != NULL);
    const tern_attention_problem *p = &c->problem;
    tern_tensor shares = tern_add_scratch(
        plan, TERN_F32, 3,
        (int64_t[]){dsinks ? p->samples : 0, p->kv_heads * p->members, c->params.stat_blocks});
    tern_pass_value(launch, &(i64){tern_first_element(&shares)}, sizeof(i64));
    return dsinks ? add_sum_by_heads(plan, &shares, dsinks) : TERN_OK;
}

static tern_status add_dq_rounding(tern_plan *plan, const tern_attention_call *c,
                                   const operands *o) {
    tern_launch *launch = add_block_launch(plan, c, "attention_dq");
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "RUN", tern_longest_run(&o->dq.matrices, 8));
    tern_define(launch, "HEAD", c->shape.head);
    tern_define(launch, "BY_LANES", c->shape.tiling.path->copies->takes_maps);
    tern_pass_stack(launch, &o->dq);
    return TERN_OK;
}

/* `dqk` is dK for jobs of keys, and else dQ. Jobs with no results find the sums of P. */
static tern_status add_jobs(tern_plan *plan, const tern_attention_call *c, const operands *o,
                            tern_attention_jobs jobs, const tern_tensor *dqk,
                            const tern_tensor *dv) {
    const tern_attention_shape *s = &c->shape;
    int widest = (int)tern_max(dqk ? s->head : 1, dv ? s->value_head : 1),
        queries = jobs.rows_are_keys ? s->columns : s->block;
    for (jobs.order.first_channel = 0; jobs.order.first_channel < widest;
         jobs.order.first_channel += WIDEST_RESULT) {
        bool finds_dk = dqk && jobs.rows_are_keys,
             finds_dmask = finds_dk && o->dmask.dtype && !jobs.order.first_channel;
        tern_launch *launch = tern_add_main_launch(plan, c, &jobs, "attention_backward", dqk, dv);
        if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
        tern_define(launch, "FINDS_DQ", dqk && !finds_dk);
        tern_define(launch, "FINDS_DK", finds_dk);
        tern_define(launch, "FINDS_DV", dv != NULL);
        tern_define(launch, "DMASK_TYPE", finds_dmask ? o->dmask.dtype : 0);
        tern_define(launch, "DMASK_ADDS", finds_dmask && o->adds_dmask);
        tern_define(launch, "DQ_M", jobs.rows_are_keys ? s->dq_m : 0);
        tern_define(launch, "DQ_N", s->dq_n);
        tern_define(launch, "VALUES_IN_REGISTERS", s->values_in_registers);
        tern_define(launch, "DS_AT", s->ds_at);
        tern_pass_input(launch, &s->tiling, &o->q.matrices, queries, s->head, false);
        tern_pass_keys(launch, c, &jobs, &o->k, s->head);
        tern_pass_keys(launch, c, &jobs, &o->v, s->value_head);
        tern_pass_input(launch, &s->tiling, &o->dout.matrices, queries, s->value_head, false);
        tern_pass_output(launch, &s->tiling, dqk);
        tern_pass_output(launch, &s->tiling, dv);
        tern_pass_mask_tiles(launch, c, &jobs);
        if (finds_dmask) tern_pass_matrix(launch, &o->dmask);
    }
    return TERN_OK;
}

/* This and the next take a copy of the call, so that the statistics' table of blocks stays. */
static tern_status add_query_jobs(tern_plan *plan, tern_attention_call c, const operands *o,
                                  const tern_tensor *dq) {
    tern_attention_jobs jobs = {.members = c.problem.members, .heads_per_job = 1};
    TERN_TRY(tern_order_jobs(plan, &c, &jobs));
    return add_jobs(plan, &c, o, jobs, dq, NULL);
}

/* `members` matrices of each gradient for each K/V head. */
static tern_status add_key_jobs(tern_plan *plan, tern_attention_call c, const operands *o,
                                const tern_tensor *dk, const tern_tensor *dv, int64_t members) {
    tern_attention_jobs jobs = {
        .rows_are_keys = true, .members = members, .heads_per_job = c.problem.members / members};
    c.params.pitches[PITCH_DKV] = (i32)members;
    TERN_TRY(tern_order_jobs(plan, &c, &jobs));
    if (!c.shape.finds_both) TERN_TRY(add_jobs(plan, &c, o, jobs, NULL, dv));
    return add_jobs(plan, &c, o, jobs, dk, c.shape.finds_both ? dv : NULL);
}

/* One job takes a whole group of heads, unless that leaves fewer than one and a half jobs for each
 * seat. Then several share it, and a sum follows. */
static tern_status add_key_gradients(tern_plan *plan, tern_attention_call *c, const operands *o,
                                     const tern_tensor *dk, const tern_tensor *dv) {
    const tern_attention_problem *p = &c->problem;
    int64_t jobs = p->samples * p->kv_heads * tern_count_blocks(c, true, c->shape.block),
            sharers = 1;
    while (sharers < p->members && !p->args.batch_invariant &&
           (p->members % sharers || 2 * jobs * sharers < 3 * tern_resident_groups(plan, &c->shape)))
        sharers++;
    if (!tern_element_count(dk)) return TERN_OK;
    if (sharers == 1) return add_key_jobs(plan, *c, o, dk, dv, 1);

    tern_tensor parts[2], totals[] = {*dk, *dv};
    for (int i = 0; i < 2; i++)
        parts[i] = tern_add_scratch(
            plan, TERN_F32, 4,
            (int64_t[]){dk->shape[0], p->kv_heads * sharers, p->keys, totals[i].shape[3]});
    TERN_TRY(add_key_jobs(plan, *c, o, &parts[0], &parts[1], sharers));
    tern_attention_problem as_queries = {
        .samples = dk->shape[0], .kv_heads = p->kv_heads, .queries = p->keys};
    for (int i = 0; i < 2; i++) {
        as_queries.members = sharers, parts[i] = tern_by_groups(&as_queries, &parts[i]);
        as_queries.members = 1, totals[i] = tern_by_groups(&as_queries, &totals[i]);
        TERN_TRY(tern_add_sum(plan, i ? "dv" : "dk",
                              (tern_summation){.x = &parts[i], .out = &totals[i], .scale = 1}));
    }
    return TERN_OK;
}

/* Where scores share an element of the mask, they add to it in f32; or for results that repeat each
 * has its own, and a sum follows. `totals` gets what is to be added up or rounded into dmask. */
static tern_status begin_dmask(tern_plan *plan, const tern_attention_problem *p,
                               const tern_tensor *dmask, bool must_repeat, operands *o,
                               tern_tensor *totals) {
    *totals = o->dmask = (tern_tensor){0};
    if (!dmask) return TERN_OK;
    bool is_shared = tern_element_count(dmask) < tern_element_count(&p->mask);
    o->adds_dmask = is_shared && !must_repeat;
    if (is_shared && must_repeat) *totals = tern_add_scratch(plan, TERN_F32, 4, p->mask.shape);
    if (o->adds_dmask && dmask->dtype != TERN_F32)
        *totals = tern_add_scratch(plan, TERN_F32, dmask->rank, dmask->shape);
    TERN_TRY(tern_add_fill(plan, totals->dtype ? totals : dmask, 0));
    return tern_broadcast("dmask", totals->dtype ? totals : dmask, 4, p->mask.shape, &o->dmask);
}

static tern_status add_without_scores(tern_plan *plan, const tern_attention_backward_args *a) {
    const tern_tensor *zeros[] = {a->dq, a->dk, a->dv, a->dmask, a->dlse ? NULL : a->dsinks};
    for (int i = 0; i < TERN_COUNT(zeros); i++)
        if (zeros[i]) TERN_TRY(tern_add_fill(plan, zeros[i], 0));
    return a->dlse && a->dsinks ? add_sum_by_heads(plan, a->dlse, a->dsinks) : TERN_OK;
}

static tern_status plan_attention_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_attention_backward_args, TERN_ATTENTION_BACKWARD_ARGS_INIT);
    TERN_REQUIRE_UNUSED(reserved);
    tern_attention_call c = {.packs_gqa = 0};
    const tern_attention_problem *p = &c.problem;
    TERN_TRY(tern_check_attention_backward(plan, &a, &c.problem));
    if (!tern_element_count(a.dq) || !p->keys) return add_without_scores(plan, &a);

    bool must_repeat = a.deterministic || p->args.batch_invariant;
    TERN_TRY(tern_choose_backward_shape(plan, p, !must_repeat, &c.shape));
    tern_describe_call(&c);
    TERN_TRY(tern_begin_jobs(&c));
    operands o;
    tern_tensor dmask;
    TERN_TRY(stack_inputs(plan, &c, &a, &o));
    o.dq = tern_stack_heads(plan, p, a.dq, 0, false);
    c.params.pitches[PITCH_DQ] = o.dq.pitch;
    TERN_TRY(tern_add_survey(plan, &c));
    TERN_TRY(begin_dmask(plan, p, a.dmask, must_repeat, &o, &dmask));
    TERN_TRY(add_statistics(plan, &c, &o, a.dsinks));
    if (p->renormalises) TERN_TRY(add_query_jobs(plan, c, &o, NULL));
    TERN_TRY(add_key_gradients(plan, &c, &o, a.dk, a.dv));
    TERN_TRY(c.shape.dq_m ? add_dq_rounding(plan, &c, &o)
                          : add_query_jobs(plan, c, &o, &o.dq.matrices));
    if (dmask.dtype)
        TERN_TRY(
            tern_add_sum(plan, "dmask", (tern_summation){.x = &dmask, .out = a.dmask, .scale = 1}));
    TERN_TRY(tern_drain_stack(plan, p, a.dq, &o.dq));
    return tern_add_unrotation(plan, p, a.dq);
}

TERN_OP(attention_backward)
