/* Plans attention: attention_forward.tk, and attention_merge.tk if the keys are split. */
#include "api/ops/attention/launches.h"
#include "api/ops/attention/stacks.h"
#include "api/ops/elementwise/copy.h"

#include <math.h>

enum { MOST_PACKED_QUERIES = 32, MOST_PACKED_HEADS = 1 << 20 };
enum { LEAST_STEPS_TO_SPLIT = 8, LEAST_STEPS_OF_A_SPLIT = 2 };

typedef struct {
    tern_head_stack q, out, lse;
    tern_tensor k, v;
} operands;

static int64_t members_of(const tern_attention_call *c) {
    return c->packs_gqa ? 1 : c->problem.members;
}

static int64_t choose_splits(const tern_plan *plan, const tern_attention_call *c) {
    const tern_attention_problem *p = &c->problem;
    int64_t jobs =
        p->samples * p->groups * members_of(c) * tern_count_blocks(c, false, c->shape.block);
    int64_t reach = (int64_t)c->params.window_left + c->params.window_right + p->queries;
    int64_t steps = tern_min(reach, p->keys) / c->shape.columns;
    if (steps < LEAST_STEPS_TO_SPLIT) return 1;
    return tern_max(
        tern_min(tern_resident_groups(plan, &c->shape) / jobs, steps / LEAST_STEPS_OF_A_SPLIT), 1);
}

static tern_status add_jobs(tern_plan *plan, tern_attention_call *c, const operands *o,
                            int64_t splits) {
    const tern_attention_shape *s = &c->shape;
    tern_attention_jobs jobs = {
        .members = members_of(c), .walked = 1, .splits = splits, .outputs = {&o->out.matrices}};
    c->params.pitches[PITCH_Q] = o->q.pitch;
    c->params.pitches[PITCH_OUT] = o->out.pitch, c->params.pitches[PITCH_LSE] = o->lse.pitch;
    tern_launch *launch;
    TERN_TRY(tern_add_attention_jobs(plan, c, "attention_forward", &jobs, &launch));
    tern_define(launch, "Q_IN_REGISTERS", s->q_in_registers);
    tern_pass_input(launch, &s->tiling, &o->q.matrices, s->block, s->head, false);
    tern_pass_input(launch, &s->tiling, &o->k, s->columns, s->head, false);
    tern_pass_input(launch, &s->tiling, &o->v, s->columns, s->value_head, false);
    tern_pass_output(launch, &s->tiling, &o->out.matrices);
    tern_pass_stack(launch, &o->lse);
    return TERN_OK;
}

static tern_head_stack add_parts(tern_plan *plan, const tern_attention_call *c, int64_t splits,
                                 int64_t width) {
    int64_t shape[] = {c->problem.samples, c->problem.groups * members_of(c) * splits,
                       c->params.rows, width};
    return (tern_head_stack){.matrices = tern_add_scratch(plan, TERN_F32, 4, shape),
                             .pitch = (int)members_of(c)};
}

static tern_status add_split_jobs(tern_plan *plan, tern_attention_call *c, const operands *o,
                                  int64_t splits) {
    operands parts = *o;
    parts.out = add_parts(plan, c, splits, c->problem.value_head),
    parts.lse = add_parts(plan, c, splits, 2);
    TERN_TRY(add_jobs(plan, c, &parts, splits));

    attention_merging merging = {tern_divisor(c->problem.value_head),
                                 tern_divisor(c->params.rows),
                                 tern_divisor(members_of(c)),
                                 tern_first_element(&parts.out.matrices),
                                 tern_first_element(&parts.lse.matrices),
                                 (i32)(tern_element_count(&parts.out.matrices) / splits),
                                 (i32)splits};
    int threads = tern_group_size(plan->limits, 64);
    tern_launch *launch = tern_add_launch(plan, "attention_merge", threads,
                                          tern_divide_up(merging.elements, threads));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    c->params.pitches[PITCH_OUT] = o->out.pitch, c->params.pitches[PITCH_LSE] = o->lse.pitch;
    tern_define(launch, "TYPE", o->out.matrices.dtype);
    tern_pass_call(launch, c);
    tern_pass_stack(launch, &o->out);
    tern_pass_stack(launch, &o->lse);
    tern_pass_value(launch, &merging, sizeof merging);
    return TERN_OK;
}

static tern_status plan_attention(tern_plan *plan, const void *args) {
    tern_attention_call c;
    const tern_attention_problem *p = &c.problem;
    const tern_attention_args *a = &p->args;
    TERN_TRY(tern_check_attention(plan, args, &c.problem));
    if (!tern_element_count(a->out)) return TERN_OK;
    if (!p->keys) {
        TERN_TRY(tern_add_fill(plan, a->out, 0));
        return a->lse ? tern_add_fill(plan, a->lse, -INFINITY) : TERN_OK;
    }

    /* A few queries would leave a block's rows idle, and each head would load the keys anew. */
    c.packs_gqa = p->members > 1 && p->members <= MOST_PACKED_HEADS &&
                  p->queries <= MOST_PACKED_QUERIES && !a->query_starts;
    TERN_TRY(
        tern_choose_forward_shape(plan, p, p->queries * (c.packs_gqa ? p->members : 1), &c.shape));
    TERN_TRY(tern_begin_attention(&c));
    operands o;
    o.q = tern_stack_heads(plan, p, a->q, c.packs_gqa, true);
    o.out = tern_stack_heads(plan, p, a->out, c.packs_gqa, false);
    o.lse = tern_stack_heads(plan, p, a->lse, c.packs_gqa, false);
    TERN_TRY(tern_fill_stack(plan, p, a->q, &o.q));
    TERN_TRY(tern_stack_keys(plan, p, a->k, false, &o.k));
    TERN_TRY(tern_stack_keys(plan, p, a->v, true, &o.v));
    int64_t splits = choose_splits(plan, &c);
    TERN_TRY(splits > 1 ? add_split_jobs(plan, &c, &o, splits) : add_jobs(plan, &c, &o, 1));
    TERN_TRY(tern_drain_stack(plan, p, a->out, &o.out));
    return tern_drain_stack(plan, p, a->lse, &o.lse);
}

TERN_OP(attention)
