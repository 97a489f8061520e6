#include "api/ops/attention/decode.h"

#include "api/ops/attention/cache.h"
#include "api/ops/attention/stacks.h"
#include "api/ops/rowwise/row.h"
#include "kernels/attention/decode_params.h"

#include <stdlib.h>

/* With more keys for a group, or more heads for a key, the matrix unit and an order of jobs would
 * be worth their launches. Only the device knows how full a cache is, so its room decides. */
enum { MOST_KEYS_EACH = 4096, MOST_MEMBERS = 8, WIDEST = 256 };
enum { RESIDENT = 2, MOST_RESULTS = 512, USUAL_SHARERS = 8, MOST_SHARERS = 16 };

typedef struct {
    int head, members, sharers;
    int64_t bundles, jobs, room;
} schedule;

static schedule choose_schedule(const tern_limits *limits, const tern_attention_problem *p) {
    schedule s = {.head = (int)tern_max(tern_power_of_two(p->head), 32)};
    s.bundles = tern_divide_up(p->members, tern_min(MOST_RESULTS / s.head, 4));
    s.members = (int)tern_divide_up(p->members, s.bundles);
    s.jobs = p->samples * p->kv_heads * s.bundles;
    s.room = p->args.window_left < 0 ? p->keys : tern_min(p->keys - 1, p->args.window_left) + 1;
    int most = s.room > 1024 * USUAL_SHARERS ? MOST_SHARERS : USUAL_SHARERS;
    if (limits->target->largest_cluster) most = (int)tern_min(most, tern_largest_cluster(limits));
    if (s.room <= DECODE_LONE_STEPS * DECODE_STEP(s.head)) most = 1;
    for (s.sharers = most; s.sharers * s.jobs > (int64_t)RESIDENT * limits->units;) s.sharers /= 2;
    return s;
}

/* They still fit a decode_view when they are multiplied by the members of a group. */
static bool has_short_strides(const tern_attention_args *a) {
    const tern_tensor *tensors[] = {a->q, a->new_k, a->new_v, a->k, a->v, a->out, a->lse};
    for (int i = 0; i < TERN_COUNT(tensors); i++)
        for (int axis = 0; tensors[i] && axis < tensors[i]->rank; axis++)
            if (llabs(tern_stride(tensors[i], axis)) > INT32_MAX / MOST_MEMBERS) return false;
    return true;
}

bool tern_suits_decode(const tern_plan *plan, const tern_attention_problem *p) {
    const tern_attention_args *a = &p->args;
    if (!a->new_k || a->new_k->shape[2] != 1 || p->queries != 1 || a->query_starts ||
        a->causal == TERN_CAUSAL_TOP_LEFT || tern_has_masks(p) || p->drops || p->functions.score ||
        a->alibi_slopes || a->batch_invariant)
        return false;
    /* Only a target with a matrix unit is known to have subgroups. */
    if (tern_next_datapath(plan->limits, a->q->dtype, NULL)->unit->widens_tiles ||
        tern_group_size(plan->limits, DECODE_THREADS) < DECODE_THREADS)
        return false;
    if (!tern_element_count(a->out) || p->head != p->value_head || p->head > WIDEST ||
        tern_longest_run(a->k, tern_longest_run(a->v, 8)) < 8 || p->members > MOST_MEMBERS ||
        p->samples > DECODE_THREADS || (p->page && a->page_table->shape[1] > DECODE_PAGES))
        return false;
    schedule s = choose_schedule(plan->limits, p);
    return s.room <= (int64_t)MOST_KEYS_EACH * s.sharers && has_short_strides(a);
}

static decode_view describe_keys(const tern_tensor *t) {
    return (decode_view){tern_first_element(t), (i32)tern_stride(t, 0), (i32)tern_stride(t, 1),
                         (i32)tern_stride(t, 2), (i32)tern_stride(t, t->rank - 1)};
}

static decode_view describe_heads(const tern_attention_problem *p, const tern_tensor *t) {
    if (!t) return (decode_view){0};
    tern_tensor by_groups = tern_by_groups(p, t);
    return describe_keys(&by_groups);
}

typedef struct {
    schedule schedule;
    tern_tensor q, new_k;
    tern_rope_args rope; /* what is left for the kernel to do */
    attention_decoding params;
} step;

static tern_status add_launch(tern_plan *plan, const tern_attention_call *c, const step *t,
                              bool attends, bool merges) {
    const tern_attention_args *a = &c->problem.args;
    const schedule *s = &t->schedule;
    tern_launch *launch = tern_add_launch(plan, "attention_decode", DECODE_THREADS,
                                          s->jobs * (attends ? s->sharers : 1));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "TYPE", a->q->dtype);
    tern_define(launch, "HEAD", s->head);
    tern_define(launch, "MEMBERS", s->members);
    tern_define(launch, "SHARERS", s->sharers);
    tern_define(launch, "ATTENDS", attends);
    tern_define(launch, "MERGES", merges);
    tern_define(launch, "TK_CLUSTER", attends && merges ? s->sharers : 1);
    tern_define(launch, "TK_RESIDENT_GROUPS", RESIDENT);
    tern_define(launch, "SOFTCAP", a->softcap > 0);
    tern_define(launch, "ROTATES", t->rope.frequencies != NULL);
    tern_define(launch, "ADJACENT", t->rope.pairs == TERN_ROPE_ADJACENT);
    tern_define(launch, "POSITIONS_TYPE", tern_type_of(t->rope.positions));
    tern_pass_call(launch, c, false);
    tern_pass_value(launch, &t->params, sizeof t->params);
    const tern_tensor *tensors[] = {
        &t->q,  &t->new_k,           a->new_v,         a->k, a->v, a->out,
        a->lse, t->rope.frequencies, t->rope.positions};
    for (int i = 0; i < TERN_COUNT(tensors); i++) tern_pass_tensor(launch, tensors[i]);
    tern_pass_cache_scales(launch, &c->problem);
    return TERN_OK;
}

tern_status tern_add_decode(tern_plan *plan, const tern_attention_call *c) {
    const tern_attention_problem *p = &c->problem;
    const tern_attention_args *a = &p->args;
    step t = {choose_schedule(plan->limits, p), .q = *a->q, .new_k = *a->new_k};
    /* Tables of angles get a launch of their own. */
    TERN_TRY(p->rope.frequencies ? tern_check_rotation(plan, p, &t.rope)
                                 : tern_add_rotation(plan, p, &t.q, &t.new_k));
    const schedule *s = &t.schedule;
    int64_t partials = s->sharers > 1 ? s->jobs * s->sharers * s->members * s->head : 0;
    t.params = (attention_decoding){describe_heads(p, &t.q),
                                    describe_keys(&t.new_k),
                                    describe_keys(a->new_v),
                                    describe_keys(a->k),
                                    describe_keys(a->v),
                                    describe_heads(p, a->out),
                                    describe_heads(p, a->lse),
                                    tern_attention_table(t.rope.frequencies),
                                    tern_attention_table(t.rope.positions),
                                    tern_divisor(s->bundles),
                                    t.rope.first_position,
                                    tern_add_words(plan, partials * PARTIAL_WORDS),
                                    (i32)p->samples,
                                    p->page ? (i32)a->page_table->shape[1] : 0,
                                    (i32)p->head,
                                    (i32)t.rope.rotated,
                                    t.rope.scale,
                                    0};
    bool is_one_launch = s->sharers == 1 || plan->limits->target->largest_cluster;
    TERN_TRY(add_launch(plan, c, &t, true, is_one_launch));
    return is_one_launch ? TERN_OK : add_launch(plan, c, &t, false, true);
}
