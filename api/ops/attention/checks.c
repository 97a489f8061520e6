#include "api/ops/attention/checks.h"

#include "api/core/args.h"
#include "api/core/operands.h"
#include "api/ops/attention/options.h"

enum { WIDEST_HEAD = 512, WIDEST_LATENT_HEAD = 576 };

/* `backward` may be NULL. */
static tern_status check_operands(const tern_plan *plan, const tern_attention_problem *p,
                                  const tern_attention_backward_args *backward) {
    static const tern_attention_backward_args none;
    const tern_attention_backward_args *b = backward ? backward : &none;
    const tern_attention_args a = p->args;
    unsigned gradient = backward ? 0 : TERN_OPTIONAL, indices = TERN_INDICES | TERN_OPTIONAL;
    unsigned cache = TERN_FP8 | (a.new_k && !backward ? TERN_FLOAT_OUTPUT : TERN_FLOATS),
             any = TERN_ANY_DTYPE | TERN_OPTIONAL;
    TERN_CHECK_OPERANDS(
        plan, TERN_FIELD(q, TERN_FLOATS, 0), TERN_FIELD(k, cache, 0), TERN_FIELD(v, cache, 0),
        TERN_FIELD(out, backward ? TERN_FLOATS : TERN_FLOAT_OUTPUT, 0),
        TERN_FIELD(lse, TERN_ONLY_F32 | (backward ? 0 : TERN_OPTIONAL | TERN_OUTPUT), 0),
        TERN_FIELD(mask, TERN_MASKS, 0),
        TERN_FIELD(blocks, 1 << TERN_U8 | 1 << TERN_BOOL | TERN_OPTIONAL, 0),
        TERN_FIELD(query_starts, indices, 0), TERN_FIELD(key_starts, indices, 0),
        TERN_FIELD(key_counts, indices, 0), TERN_FIELD(page_table, indices, 0),
        TERN_FIELD(alibi_slopes, TERN_OPTIONAL_FLOATS, 0),
        TERN_FIELD(sinks, TERN_OPTIONAL_FLOATS, 0), TERN_FIELD(new_k, TERN_OPTIONAL_FLOATS, 0),
        TERN_FIELD(new_v, TERN_OPTIONAL_FLOATS, 0),
        TERN_FIELD(k_scale, TERN_ONLY_F32 | TERN_OPTIONAL, 0),
        TERN_FIELD(v_scale, TERN_ONLY_F32 | TERN_OPTIONAL, 0),
        {"device_counter", p->random.device_counter, indices, 0}, {"cos", p->rope.cos, any, 0},
        {"sin", p->rope.sin, any, 0}, {"angles", p->rope.angles, any, 0},
        {"frequencies", p->rope.frequencies, any, 0}, {"positions", p->rope.positions, any, 0},
        TERN_FUNCTIONS_OPERANDS(&p->functions), {"dout", b->dout, TERN_FLOATS | gradient, 0},
        {"dlse", b->dlse, TERN_ONLY_F32 | TERN_OPTIONAL, 0},
        {"dq", b->dq, TERN_FLOAT_OUTPUT | gradient, 0},
        {"dk", b->dk, TERN_FLOAT_OUTPUT | gradient, 0},
        {"dv", b->dv, TERN_FLOAT_OUTPUT | gradient, 0},
        {"dmask", b->dmask, TERN_OPTIONAL_FLOAT_OUTPUT, 0},
        {"dsinks", b->dsinks, TERN_OPTIONAL_FLOAT_OUTPUT, 0});
    return TERN_OK;
}

static tern_status check_queries(const tern_attention_problem *p, const char *name,
                                 const tern_tensor *t, int64_t width) {
    TERN_TRY(tern_check_dtype_is(name, t, "q", p->args.q->dtype));
    return t->rank == 5 ? tern_check_shape_is(
                              name, t, 5,
                              (int64_t[]){p->samples, p->kv_heads, p->members, p->queries, width})
                        : tern_check_shape_is(
                              name, t, 4,
                              (int64_t[]){p->samples, p->kv_heads * p->members, p->queries, width});
}

static tern_status check_keys(const tern_attention_problem *p, const char *name,
                              const tern_tensor *t, int64_t samples, int64_t keys, int64_t width) {
    TERN_TRY(tern_check_dtype_is(name, t, "q", p->args.q->dtype));
    return tern_check_shape_is(name, t, 4, (int64_t[]){samples, p->kv_heads, keys, width});
}

static tern_status check_cache(tern_attention_problem *p, int64_t samples, bool is_backward) {
    const tern_attention_args *a = &p->args;
    if (!(TERN_FP8 >> a->k->dtype & 1)) {
        TERN_REQUIRE(!a->k_scale && !a->v_scale, "%s is given, but k is %s; expected e4m3 or e5m2",
                     a->k_scale ? "k_scale" : "v_scale", tern_dtype_name(a->k->dtype));
        TERN_TRY(check_keys(p, "k", a->k, samples, p->keys, p->head));
        TERN_TRY(tern_check_dtype_is("v", a->v, "k", a->k->dtype));
        return check_keys(p, "v", a->v, samples, p->keys, p->value_head);
    }
    p->fp8 = a->k->dtype;
    TERN_REQUIRE(!is_backward, "k is %s, which has no backward; expected q's dtype",
                 tern_dtype_name(p->fp8));
    TERN_REQUIRE(a->q->dtype != TERN_F32, "q is f32; expected f16 or bf16, since k is %s",
                 tern_dtype_name(p->fp8));
    TERN_TRY(tern_check_dtype_is("v", a->v, "k", p->fp8));
    TERN_TRY(
        tern_check_shape_is("k", a->k, 4, (int64_t[]){samples, p->kv_heads, p->keys, p->head}));
    TERN_TRY(tern_check_shape_is("v", a->v, 4,
                                 (int64_t[]){samples, p->kv_heads, p->keys, p->value_head}));
    if (a->k_scale) TERN_TRY(tern_broadcast("k_scale", a->k_scale, 1, &p->kv_heads, &p->k_scale));
    return a->v_scale ? tern_broadcast("v_scale", a->v_scale, 1, &p->kv_heads, &p->v_scale)
                      : TERN_OK;
}

static tern_status check_lse(const tern_attention_problem *p, const char *name,
                             const tern_tensor *t) {
    return tern_check_shape_is(name, t, 3,
                               (int64_t[]){p->samples, p->kv_heads * p->members, p->queries});
}

static tern_status check_sizes(tern_attention_problem *p, bool is_backward) {
    int widest = is_backward ? WIDEST_HEAD : WIDEST_LATENT_HEAD;
    const tern_tensor *q = p->args.q, *k = p->args.k, *v = p->args.v;
    TERN_REQUIRE(q->rank == 4 || q->rank == 5,
                 "q has shape %s; expected [B, H, Sq, D] or [B, G, H / G, Sq, D]", TERN_SHAPE(q));
    TERN_REQUIRE(k->rank == 4, "k has shape %s; expected [B, G, Sk, D]", TERN_SHAPE(k));
    TERN_REQUIRE(v->rank == 4, "v has shape %s; expected [B, G, Sk, Dv]", TERN_SHAPE(v));
    p->samples = q->shape[0], p->kv_heads = q->rank == 5 ? q->shape[1] : k->shape[1];
    p->queries = q->shape[q->rank - 2], p->head = q->shape[q->rank - 1];
    p->keys = k->shape[2], p->value_head = v->shape[3];
    p->members = q->rank == 5 ? q->shape[2] : p->kv_heads ? q->shape[1] / p->kv_heads : 0;
    TERN_REQUIRE(q->rank == 5 || p->kv_heads * p->members == q->shape[1],
                 "k has %" PRId64 " heads; expected a divisor of the %" PRId64 " that q has",
                 p->kv_heads, q->shape[1]);
    TERN_REQUIRE(p->head >= 1 && p->head <= widest,
                 "q has heads of size %" PRId64 "; expected 1 to %d", p->head, widest);
    TERN_REQUIRE(p->value_head >= 1 && p->value_head <= WIDEST_HEAD,
                 "v has heads of size %" PRId64 "; expected 1 to %d", p->value_head, WIDEST_HEAD);
    TERN_REQUIRE(p->queries <= TERN_LONGEST_SEQUENCE,
                 "q has length %" PRId64 "; expected at most 2^28", p->queries);
    TERN_REQUIRE(p->keys <= TERN_LONGEST_SEQUENCE,
                 "k has length %" PRId64 "; expected at most 2^28", p->keys);
    TERN_TRY(check_cache(p, p->args.page_table ? k->shape[0] : p->samples, is_backward));
    TERN_TRY(check_queries(p, "out", p->args.out, p->value_head));
    return check_lse(p, "lse", p->args.lse);
}

static tern_status check_sequences(tern_attention_problem *p) {
    const tern_tensor *starts = p->args.query_starts;
    TERN_REQUIRE(!p->args.page_table || !p->args.key_starts,
                 "key_starts is given, but page_table says where the keys are");
    TERN_REQUIRE(p->args.page_table || !starts == !p->args.key_starts,
                 "only one of query_starts and key_starts is given; expected both or neither");
    if (!starts) return tern_check_shape_is("key_counts", p->args.key_counts, 1, &p->samples);
    TERN_REQUIRE(starts->rank == 1 && starts->shape[0] >= 1 &&
                     starts->shape[0] <= TERN_LONGEST_SEQUENCE,
                 "query_starts has shape %s; expected [N + 1], at most 2^28", TERN_SHAPE(starts));
    TERN_REQUIRE(p->samples == 1,
                 "query_starts packs sequences into one sample, but q has %" PRId64, p->samples);
    p->sequences = starts->shape[0] - 1;
    TERN_TRY(tern_check_shape_is("key_starts", p->args.key_starts, 1, starts->shape));
    return tern_check_shape_is("key_counts", p->args.key_counts, 1, &p->sequences);
}

static tern_status check_new_keys(const tern_attention_problem *p) {
    const tern_attention_args *a = &p->args;
    TERN_REQUIRE(!a->new_k == !a->new_v,
                 "only one of new_k and new_v is given; expected both or neither");
    TERN_REQUIRE(!a->rope || a->new_k, "rope is given, but there is no new_k to rotate");
    if (!a->new_k) return TERN_OK;
    TERN_REQUIRE(a->key_counts, "key_counts is NULL, but it says where new_k goes");
    bool has_own_length = a->new_k->rank == 4 && !a->query_starts && !a->rope;
    int64_t count = has_own_length ? a->new_k->shape[2] : p->queries;
    TERN_TRY(check_keys(p, "new_k", a->new_k, p->samples, count, p->head));
    TERN_REQUIRE(count <= p->keys || (a->query_starts && p->keys),
                 "new_k has %" PRId64 " keys, and k has room for %" PRId64, count, p->keys);
    TERN_REQUIRE(p->samples * p->kv_heads * count <= INT32_MAX,
                 "new_k has shape %s; expected fewer than 2^31 rows", TERN_SHAPE(a->new_k));
    return check_keys(p, "new_v", a->new_v, p->samples, count, p->value_head);
}

static tern_status check_window(const char *name, int64_t keys) {
    TERN_REQUIRE(keys >= TERN_ATTENTION_UNLIMITED,
                 "%s is %" PRId64 "; expected 0 or more, or TERN_ATTENTION_UNLIMITED", name, keys);
    return TERN_OK;
}

static tern_status check_call(const tern_plan *plan, tern_attention_args a,
                              const tern_attention_backward_args *backward,
                              tern_attention_problem *p) {
    *p = (tern_attention_problem){.args = a, .drops = a.dropout_rate > 0};
    TERN_TRY(tern_take_functions(a.functions, &p->functions));
    if (a.rope) TERN_TRY(tern_take_rope(a.rope, &p->rope));
    TERN_TRY(check_operands(plan, p, backward));
    TERN_REQUIRE_MEANT(a, window_left);
    TERN_REQUIRE_MEANT(a, window_right);
    TERN_REQUIRE_MEANT(a, scale);
    TERN_REQUIRE_FINITE(scale);
    TERN_REQUIRE_WITHIN(dropout_rate, 0, 1);
    TERN_REQUIRE((unsigned)a.causal <= TERN_CAUSAL_BOTTOM_RIGHT,
                 "causal is %d; expected a tern_causal", (int)a.causal);
    TERN_TRY(check_window("window_left", a.window_left));
    TERN_TRY(check_window("window_right", a.window_right));
    TERN_TRY(check_sizes(p, backward));
    TERN_TRY(check_sequences(p));
    if (a.scale == TERN_ATTENTION_DEFAULT_SCALE) p->args.scale = (float)(1 / sqrt((double)p->head));
    TERN_TRY(tern_check_attention_options(p));
    TERN_TRY(check_new_keys(p));
    p->renormalises = backward && ((a.mask && a.mask->dtype != TERN_BOOL) || p->functions.score);
    if (backward) TERN_TRY(check_queries(p, "dq", backward->dq, p->head));
    if (!p->drops) return TERN_OK;
    TERN_TRY(tern_make_random_keys(plan, a.randomness, backward ? "dq" : "out",
                                   backward ? backward->dq : a.out, &p->random));
    return p->random.device_counter ? check_operands(plan, p, backward) : TERN_OK;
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
    int64_t samples = p->page ? tern_count_sequences(p) : p->samples;
    TERN_TRY(check_keys(p, "dk", backward->dk, samples, p->keys, p->head));
    TERN_TRY(check_keys(p, "dv", backward->dv, samples, p->keys, p->value_head));
    const tern_tensor *mask = forward.mask, *sinks = forward.sinks;
    TERN_REQUIRE(!p->functions.score || p->functions.derivative,
                 "functions has a score, but not its derivative, which backward needs");
    TERN_REQUIRE(!backward->dmask || (mask && mask->dtype != TERN_BOOL),
                 "dmask is given, but the forward call has no float mask");
    TERN_REQUIRE(!backward->dsinks || sinks, "dsinks is given, but the forward call has no sinks");
    if (mask) TERN_TRY(tern_check_shape_is("dmask", backward->dmask, mask->rank, mask->shape));
    return sinks ? tern_check_shape_is("dsinks", backward->dsinks, 1, sinks->shape) : TERN_OK;
}
