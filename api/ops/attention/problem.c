#include "api/ops/attention/problem.h"

#include "api/core/args.h"
#include "api/core/operands.h"

enum { WIDEST_HEAD = 256, LONGEST = 1 << 28 };

/* `backward` may be NULL. */
static tern_status check_operands(const tern_plan *plan, tern_attention_args a,
                                  const tern_attention_backward_args *backward,
                                  const tern_tensor *device_counter) {
    tern_attention_backward_args none = {0};
    const tern_attention_backward_args *b = backward ? backward : &none;
    unsigned gradient = backward ? 0 : TERN_OPTIONAL, indices = TERN_INDICES | TERN_OPTIONAL;
    TERN_CHECK_OPERANDS(
        plan, TERN_FIELD(q, TERN_FLOATS, 0), TERN_FIELD(k, TERN_FLOATS, 0),
        TERN_FIELD(v, TERN_FLOATS, 0),
        TERN_FIELD(out, backward ? TERN_FLOATS : TERN_FLOAT_OUTPUT, 0),
        TERN_FIELD(lse, TERN_ONLY_F32 | (backward ? 0 : TERN_OPTIONAL | TERN_OUTPUT), 0),
        TERN_FIELD(mask, TERN_OPTIONAL_FLOATS | 1 << TERN_BOOL, 0),
        TERN_FIELD(query_starts, indices, 0), TERN_FIELD(key_starts, indices, 0),
        TERN_FIELD(key_counts, indices, 0), {"device_counter", device_counter, indices, 0},
        {"dout", b->dout, TERN_FLOATS | gradient, 0},
        {"dlse", b->dlse, TERN_ONLY_F32 | TERN_OPTIONAL, 0},
        {"dq", b->dq, TERN_FLOAT_OUTPUT | gradient, 0},
        {"dk", b->dk, TERN_FLOAT_OUTPUT | gradient, 0},
        {"dv", b->dv, TERN_FLOAT_OUTPUT | gradient, 0});
    return TERN_OK;
}

static tern_status check_queries(const tern_attention_problem *p, const char *name,
                                 const tern_tensor *t, int64_t width) {
    TERN_TRY(tern_check_dtype_is(name, t, "q", p->args.q->dtype));
    return t->rank == 5
               ? tern_check_shape_is(
                     name, t, 5, (int64_t[]){p->samples, p->groups, p->members, p->queries, width})
               : tern_check_shape_is(
                     name, t, 4,
                     (int64_t[]){p->samples, p->groups * p->members, p->queries, width});
}

static tern_status check_keys(const tern_attention_problem *p, const char *name,
                              const tern_tensor *t, int64_t width) {
    TERN_TRY(tern_check_dtype_is(name, t, "q", p->args.q->dtype));
    return tern_check_shape_is(name, t, 4, (int64_t[]){p->samples, p->groups, p->keys, width});
}

static tern_status check_lse(const tern_attention_problem *p, const char *name,
                             const tern_tensor *t) {
    return tern_check_shape_is(name, t, 3,
                               (int64_t[]){p->samples, p->groups * p->members, p->queries});
}

static tern_status check_sizes(tern_attention_problem *p) {
    const tern_tensor *q = p->args.q, *k = p->args.k, *v = p->args.v;
    TERN_REQUIRE(q->rank == 4 || q->rank == 5,
                 "q has shape %s; expected [B, H, Sq, D] or [B, G, H / G, Sq, D]", TERN_SHAPE(q));
    TERN_REQUIRE(k->rank == 4, "k has shape %s; expected [B, G, Sk, D]", TERN_SHAPE(k));
    TERN_REQUIRE(v->rank == 4, "v has shape %s; expected [B, G, Sk, Dv]", TERN_SHAPE(v));
    p->samples = q->shape[0], p->groups = q->rank == 5 ? q->shape[1] : k->shape[1];
    p->queries = q->shape[q->rank - 2], p->head = q->shape[q->rank - 1];
    p->keys = k->shape[2], p->value_head = v->shape[3];
    p->members = q->rank == 5 ? q->shape[2] : p->groups ? q->shape[1] / p->groups : 0;
    TERN_REQUIRE(q->rank == 5 || p->groups * p->members == q->shape[1],
                 "k has %" PRId64 " heads; expected a divisor of the %" PRId64 " that q has",
                 p->groups, q->shape[1]);
    TERN_REQUIRE(p->head >= 1 && p->head <= WIDEST_HEAD,
                 "q has heads of size %" PRId64 "; expected 1 to %d", p->head, WIDEST_HEAD);
    TERN_REQUIRE(p->value_head >= 1 && p->value_head <= WIDEST_HEAD,
                 "v has heads of size %" PRId64 "; expected 1 to %d", p->value_head, WIDEST_HEAD);
    TERN_REQUIRE(p->queries <= LONGEST, "q has length %" PRId64 "; expected at most 2^28",
                 p->queries);
    TERN_REQUIRE(p->keys <= LONGEST, "k has length %" PRId64 "; expected at most 2^28", p->keys);
    TERN_TRY(check_keys(p, "k", k, p->head));
    TERN_TRY(check_keys(p, "v", v, p->value_head));
    TERN_TRY(check_queries(p, "out", p->args.out, p->value_head));
    return check_lse(p, "lse", p->args.lse);
}

static tern_status check_sequences(tern_attention_problem *p) {
    const tern_tensor *starts = p->args.query_starts;
    TERN_REQUIRE(!starts == !p->args.key_starts,
                 "only one of query_starts and key_starts is given; expected both or neither");
    if (!starts) return tern_check_shape_is("key_counts", p->args.key_counts, 1, &p->samples);
    TERN_REQUIRE(starts->rank == 1 && starts->shape[0] >= 1 && starts->shape[0] <= LONGEST,
                 "query_starts has shape %s; expected [N + 1], at most 2^28", TERN_SHAPE(starts));
    TERN_REQUIRE(p->samples == 1,
                 "query_starts packs sequences into one sample, but q has %" PRId64, p->samples);
    p->sequences = starts->shape[0] - 1;
    TERN_TRY(tern_check_shape_is("key_starts", p->args.key_starts, 1, starts->shape));
    return tern_check_shape_is("key_counts", p->args.key_counts, 1, &p->sequences);
}

static tern_status check_window(const char *name, int64_t keys) {
    TERN_REQUIRE(keys >= TERN_ATTENTION_UNLIMITED,
                 "%s is %" PRId64 "; expected 0 or more, or TERN_ATTENTION_UNLIMITED", name, keys);
    return TERN_OK;
}

static tern_status check_call(const tern_plan *plan, tern_attention_args a,
                              const tern_attention_backward_args *backward,
                              tern_attention_problem *p) {
    TERN_TRY(check_operands(plan, a, backward, NULL));
    TERN_REQUIRE_MEANT(a, window_left);
    TERN_REQUIRE_MEANT(a, window_right);
    TERN_REQUIRE_MEANT(a, scale);
    TERN_REQUIRE_FINITE(scale);
    TERN_REQUIRE_WITHIN(dropout_rate, 0, 1);
    TERN_REQUIRE((unsigned)a.causal <= TERN_CAUSAL_BOTTOM_RIGHT,
                 "causal is %d; expected a tern_causal", (int)a.causal);
    TERN_TRY(check_window("window_left", a.window_left));
    TERN_TRY(check_window("window_right", a.window_right));
    *p = (tern_attention_problem){.args = a, .drops = a.dropout_rate > 0};
    TERN_TRY(check_sizes(p));
    TERN_TRY(check_sequences(p));
    if (a.scale == TERN_ATTENTION_DEFAULT_SCALE) p->args.scale = (float)(1 / sqrt((double)p->head));
    if (a.mask)
        TERN_TRY(tern_broadcast(
            "mask", a.mask, 4, (int64_t[]){p->samples, p->groups * p->members, p->queries, p->keys},
            &p->mask));
    p->renormalises = backward && a.mask && a.mask->dtype != TERN_BOOL;
    if (backward) TERN_TRY(check_queries(p, "dq", backward->dq, p->head));
    if (!p->drops) return TERN_OK;
    TERN_TRY(tern_make_random_keys(plan, a.randomness, backward ? "dq" : "out",
                                   backward ? backward->dq : a.out, &p->random));
    return p->random.device_counter ? check_operands(plan, a, backward, p->random.device_counter)
                                    : TERN_OK;
}

tern_status tern_check_attention(const tern_plan *plan, const tern_attention_args *args,
                                 tern_attention_problem *problem) {
    TERN_ARGS(tern_attention_args, TERN_ATTENTION_ARGS_INIT);
    return check_call(plan, a, NULL, problem);
}

tern_status tern_check_attention_backward(const tern_plan *plan,
                                          const tern_attention_backward_args *backward,
                                          tern_attention_problem *p) {
    tern_attention_args forward = TERN_ATTENTION_ARGS_INIT;
    TERN_TAKE_ARGS("forward", backward->forward, forward);
    TERN_TRY(check_call(plan, forward, backward, p));
    TERN_TRY(check_queries(p, "dout", backward->dout, p->value_head));
    TERN_TRY(check_lse(p, "dlse", backward->dlse));
    TERN_TRY(check_keys(p, "dk", backward->dk, p->head));
    return check_keys(p, "dv", backward->dv, p->value_head);
}

tern_tensor tern_by_groups(const tern_attention_problem *p, const tern_tensor *t) {
    if (t->rank == 5) return *t;
    int64_t member = t->shape[1] > 1 ? t->strides[1] : 0;
    return (tern_tensor){
        .buffer = t->buffer,
        .offset = t->offset,
        .dtype = t->dtype,
        .rank = 5,
        .shape = {p->samples, p->groups, p->members, p->queries, t->rank == 4 ? t->shape[3] : 1},
        .strides = {t->strides[0], p->groups > 1 ? member * p->members : 0, member, t->strides[2],
                    t->rank == 4 ? t->strides[3] : 1}};
}
