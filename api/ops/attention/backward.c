/* Plans attention's backward: the queries' statistics, jobs of keys, and then either the rounding
 * of the dQ that those added up, or jobs of queries. */
#include "api/core/args.h"
#include "api/ops/attention/launches.h"
#include "api/ops/attention/stacks.h"
#include "api/ops/elementwise/copy.h"
#include "api/ops/reduce/sum.h"

enum { DQ, DK, DV };

typedef struct {
    tern_head_stack q, out, lse, dout, dlse, dq;
    tern_tensor k, v;
} operands;

static tern_status stack_inputs(tern_plan *plan, tern_attention_call *c,
                                const tern_attention_backward_args *b, operands *o) {
    const tern_attention_problem *p = &c->problem;
    const struct {
        const tern_tensor *tensor;
        tern_head_stack *stack;
        bool is_loaded;
    } inputs[] = {[PITCH_Q] = {p->args.q, &o->q, true},
                  [PITCH_OUT] = {p->args.out, &o->out, false},
                  [PITCH_LSE] = {p->args.lse, &o->lse, false},
                  [PITCH_DOUT] = {b->dout, &o->dout, true},
                  [PITCH_DLSE] = {b->dlse, &o->dlse, false}};
    for (int i = 0; i < TERN_COUNT(inputs); i++) {
        *inputs[i].stack = tern_stack_heads(plan, p, inputs[i].tensor, false, inputs[i].is_loaded);
        c->params.pitches[i] = inputs[i].stack->pitch;
        TERN_TRY(tern_fill_stack(plan, p, inputs[i].tensor, inputs[i].stack));
    }
    TERN_TRY(tern_stack_keys(plan, p, p->args.k, true, &o->k));
    return tern_stack_keys(plan, p, p->args.v, true, &o->v);
}

static int64_t count_stats(const tern_attention_call *c) {
    return c->problem.samples * c->problem.groups * c->problem.members * c->params.stat_blocks;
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
    tern_pass_call(launch, c);
    tern_pass_divisor(launch, c->params.stat_blocks);
    tern_pass_divisor(launch, c->problem.members);
    return launch;
}

static tern_status add_statistics(tern_plan *plan, tern_attention_call *c, const operands *o) {
    const tern_attention_shape *s = &c->shape;
    c->params.stats_at =
        tern_add_words(plan, count_stats(c) * STAT_WORDS(s->columns, tern_stat_kinds(&c->problem)));
    c->params.dq_accum_at = tern_add_words(plan, count_stats(c) * s->columns * s->dq_width);
    TERN_TRY(tern_add_blocks(plan, c, false, s->columns));
    tern_launch *launch = add_block_launch(plan, c, "attention_statistics");
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    int run = tern_longest_run(&o->out.matrices, tern_full_run(s->tiling.dtype));
    tern_define(launch, "RUN", tern_longest_run(&o->dout.matrices, run));
    tern_define(launch, "V_HEAD", s->value_head);
    tern_define(launch, "SCALES_FIRST", tern_scales_first(&c->problem));
    tern_pass_stack(launch, &o->out);
    tern_pass_stack(launch, &o->dout);
    tern_pass_stack(launch, &o->lse);
    tern_pass_stack(launch, &o->dlse);
    return TERN_OK;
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

/* It takes a copy of the call, so that the statistics' table of blocks stays in the original. */
static tern_status add_jobs(tern_plan *plan, tern_attention_call c, const operands *o,
                            tern_attention_jobs jobs) {
    const tern_attention_shape *s = &c.shape;
    tern_launch *launch;
    TERN_TRY(tern_add_attention_jobs(plan, &c, "attention_backward", &jobs, &launch));
    tern_define(launch, "FINDS_DQ", jobs.outputs[DQ] != NULL);
    tern_define(launch, "FINDS_DK", jobs.outputs[DK] != NULL);
    tern_define(launch, "FINDS_DV", jobs.outputs[DV] != NULL);
    tern_define(launch, "DQ_M", jobs.rows_are_keys ? s->dq_m : 0);
    tern_define(launch, "DQ_N", s->dq_n);
    tern_define(launch, "DS_AT", s->ds_at);
    int queries = jobs.rows_are_keys ? s->columns : s->block,
        keys = jobs.rows_are_keys ? s->block : s->columns;
    tern_pass_input(launch, &s->tiling, &o->q.matrices, queries, s->head, false);
    tern_pass_input(launch, &s->tiling, &o->k, keys, s->head, false);
    tern_pass_input(launch, &s->tiling, &o->v, keys, s->value_head, false);
    tern_pass_input(launch, &s->tiling, &o->dout.matrices, queries, s->value_head, false);
    for (int i = DQ; i <= DV; i++) tern_pass_output(launch, &s->tiling, jobs.outputs[i]);
    return TERN_OK;
}

/* `members` matrices of each gradient for each group of heads. */
static tern_status add_key_jobs(tern_plan *plan, tern_attention_call *c, const operands *o,
                                const tern_tensor *dk, const tern_tensor *dv, int64_t members) {
    tern_attention_jobs jobs = {
        true, members, c->problem.members / members, 1, {[DK] = dk, [DV] = dv}};
    c->params.pitches[PITCH_DKV] = (i32)members;
    if (!c->shape.finds_both) {
        jobs.outputs[DK] = NULL;
        TERN_TRY(add_jobs(plan, *c, o, jobs));
        jobs.outputs[DK] = dk, jobs.outputs[DV] = NULL;
    }
    return add_jobs(plan, *c, o, jobs);
}

/* One job takes a whole group of heads, unless that leaves fewer than one and a half jobs for each
 * seat. Then several share it, and a sum follows. */
static tern_status add_key_gradients(tern_plan *plan, tern_attention_call *c, const operands *o,
                                     const tern_tensor *dk, const tern_tensor *dv) {
    const tern_attention_problem *p = &c->problem;
    int64_t jobs = p->samples * p->groups * tern_count_blocks(c, true, c->shape.block), sharers = 1;
    while (sharers < p->members &&
           (p->members % sharers || 2 * jobs * sharers < 3 * tern_resident_groups(plan, &c->shape)))
        sharers++;
    if (sharers == 1) return add_key_jobs(plan, c, o, dk, dv, 1);

    tern_tensor parts[2], totals[] = {*dk, *dv};
    for (int i = 0; i < 2; i++)
        parts[i] = tern_add_scratch(
            plan, TERN_F32, 4,
            (int64_t[]){p->samples, p->groups * sharers, p->keys, totals[i].shape[3]});
    TERN_TRY(add_key_jobs(plan, c, o, &parts[0], &parts[1], sharers));
    tern_attention_problem as_queries = {
        .samples = p->samples, .groups = p->groups, .queries = p->keys};
    for (int i = 0; i < 2; i++) {
        as_queries.members = sharers, parts[i] = tern_by_groups(&as_queries, &parts[i]);
        as_queries.members = 1, totals[i] = tern_by_groups(&as_queries, &totals[i]);
        TERN_TRY(tern_add_sum(plan, i ? "dv" : "dk",
                              (tern_summation){.x = &parts[i], .out = &totals[i], .scale = 1}));
    }
    return TERN_OK;
}

static tern_status plan_attention_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_attention_backward_args, TERN_ATTENTION_BACKWARD_ARGS_INIT);
    TERN_REQUIRE_UNUSED(reserved);
    tern_attention_call c = {.packs_gqa = false};
    const tern_attention_problem *p = &c.problem;
    TERN_TRY(tern_check_attention_backward(plan, &a, &c.problem));
    if (!tern_element_count(a.dq) || !p->keys) {
        TERN_TRY(tern_add_fill(plan, a.dq, 0));
        TERN_TRY(tern_add_fill(plan, a.dk, 0));
        return tern_add_fill(plan, a.dv, 0);
    }

    TERN_TRY(tern_choose_backward_shape(plan, p, !a.deterministic, &c.shape));
    TERN_TRY(tern_begin_attention(&c));
    operands o;
    TERN_TRY(stack_inputs(plan, &c, &a, &o));
    o.dq = tern_stack_heads(plan, p, a.dq, false, false);
    c.params.pitches[PITCH_DQ] = o.dq.pitch;
    TERN_TRY(add_statistics(plan, &c, &o));
    if (p->renormalises)
        TERN_TRY(add_jobs(plan, c, &o, (tern_attention_jobs){false, p->members, 1, 1, {NULL}}));
    TERN_TRY(add_key_gradients(plan, &c, &o, a.dk, a.dv));
    TERN_TRY(c.shape.dq_m
                 ? add_dq_rounding(plan, &c, &o)
                 : add_jobs(plan, c, &o,
                            (tern_attention_jobs){false, p->members, 1, 1, {&o.dq.matrices}}));
    return tern_drain_stack(plan, p, a.dq, &o.dq);
}

TERN_OP(attention_backward)
