#include "api/ops/attention/cache.h"

#include "api/ops/rope/checks.h"
#include "api/ops/rope/rope.h"

static tern_rope_args rope_of(const tern_attention_problem *p) {
    tern_rope_args rope = p->rope;
    rope.size = sizeof rope;
    if (!rope.positions)
        rope.offsets = p->args.key_counts, rope.sequence_starts = p->args.query_starts;
    return rope;
}

static tern_status add_append(tern_plan *plan, const tern_attention_call *c,
                              const tern_tensor *new_k) {
    const tern_attention_problem *p = &c->problem;
    const tern_tensor *tensors[] = {new_k, p->args.new_v, p->args.k, p->args.v};
    int run = tern_full_run(new_k->dtype), threads = tern_group_size(plan->limits, 256);
    for (int i = 0; i < TERN_COUNT(tensors); i++) run = tern_longest_run(tensors[i], run);
    i64 rows = tern_row_count(new_k), runs = (p->head + p->value_head) / run;
    if (!rows) return TERN_OK;
    tern_launch *launch =
        tern_add_launch(plan, "attention_append", threads, tern_divide_up(rows * runs, threads));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "TYPE", new_k->dtype);
    tern_define(launch, "RUN", run);
    tern_pass_call(launch, c, false);
    tern_pass_packing(launch, c, 0, 0);
    for (int i = 0; i < TERN_COUNT(tensors); i++) tern_pass_matrix(launch, tensors[i]);
    tern_pass_divisor(launch, runs);
    tern_pass_divisor(launch, new_k->shape[2]);
    tern_pass_value(launch, &rows, sizeof rows);
    tern_pass_cache_scales(launch, p);
    return TERN_OK;
}

/* Into new scratch. `new_k` may be NULL. */
static tern_rope_args rotation_to(tern_plan *plan, const tern_attention_problem *p, tern_tensor *q,
                                  tern_tensor *new_k) {
    tern_rope_args rope = rope_of(p);
    *q = tern_add_loadable_scratch(plan, p->args.q), rope.q = p->args.q, rope.q_out = q;
    if (new_k)
        *new_k = tern_add_loadable_scratch(plan, p->args.new_k), rope.k = p->args.new_k,
        rope.k_out = new_k;
    return rope;
}

tern_status tern_add_rotation(tern_plan *plan, const tern_attention_problem *p, tern_tensor *q,
                              tern_tensor *new_k) {
    if (!p->args.rope) return TERN_OK;
    tern_rope_args rope = rotation_to(plan, p, q, new_k);
    return tern_add_rope(plan, &rope);
}

tern_status tern_check_rotation(tern_plan *plan, const tern_attention_problem *p,
                                tern_rope_args *rope) {
    tern_tensor q, new_k;
    tern_rope_problem checked;
    *rope = rotation_to(plan, p, &q, &new_k);
    TERN_TRY(tern_check_rope(plan->device, rope, &checked));
    *rope = p->rope, rope->rotated = checked.args.rotated;
    return TERN_OK;
}

tern_status tern_add_new_tokens(tern_plan *plan, const tern_attention_call *c, bool appends,
                                tern_tensor *q) {
    const tern_attention_args *a = &c->problem.args;
    *q = *a->q;
    if (!a->new_k) return TERN_OK;
    tern_tensor new_k = *a->new_k;
    TERN_TRY(tern_add_rotation(plan, &c->problem, q, appends ? &new_k : NULL));
    return appends ? add_append(plan, c, &new_k) : TERN_OK;
}

tern_status tern_add_unrotation(tern_plan *plan, const tern_attention_problem *p,
                                const tern_tensor *dq) {
    tern_rope_args forward = rope_of(p);
    tern_rope_backward_args backward = TERN_ROPE_BACKWARD_ARGS_INIT;
    backward.forward = &forward, backward.dq_out = backward.dq = dq;
    return p->args.rope ? tern_add_rope_backward(plan, &backward) : TERN_OK;
}
