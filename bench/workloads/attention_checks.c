#include "bench/workloads/attention.h"

static int64_t clamped(int64_t x, int64_t low, int64_t high) {
    return x < low ? low : x < high ? x : high;
}

/* Some queries and keys of one K/V head in one sample. */
typedef struct part {
    int64_t sample, kv_head;
    window queries, keys;
} part;

static const tern_tensor *cut(fixture *fx, const tern_tensor *x, part p, int64_t heads,
                              window tokens) {
    x = fixture_slice(fx, x, 0, p.sample, p.sample + 1);
    x = fixture_slice(fx, x, 1, p.kv_head * heads, (p.kv_head + 1) * heads);
    return fixture_slice(fx, x, 2, tokens.start, tokens.stop);
}

/* Expects the outputs of the part's keys, or else those of its queries. */
static void expect_part(fixture *fx, const attention_calls *c, part p, bool is_for_keys) {
    int64_t sharing = c->heads / c->kv_heads;
    tern_attention_args f = c->forward;
    tern_attention_backward_args b = c->backward;
    b.forward = &f;
    if (is_for_keys)
        b.dq = NULL;
    else
        b.dk = b.dv = NULL;
    const tern_tensor **by_query[] = {&f.q, &f.out, &f.lse, &b.dout, &b.dq},
                      **by_key[] = {&f.k, &f.v, &b.dk, &b.dv};
    for (size_t i = 0; i < COUNT_OF(by_query); i++)
        *by_query[i] = cut(fx, *by_query[i], p, sharing, p.queries);
    for (size_t i = 0; i < COUNT_OF(by_key); i++) *by_key[i] = cut(fx, *by_key[i], p, 1, p.keys);
    f.mask =
        fixture_slice(fx, cut(fx, f.mask, p, sharing, p.queries), 3, p.keys.start, p.keys.stop);
    f.sinks = fixture_slice(fx, f.sinks, 0, p.kv_head * sharing, (p.kv_head + 1) * sharing);
    b.dmask = b.dsinks = NULL;
    if (fx->outcome) return;
    ref_attention_origin origin = {&c->forward, p.sample, p.kv_head * sharing, p.queries.start,
                                   p.keys.start};
    if (!is_for_keys)
        fixture_expect(fx, ref_expect_attention_window(fx->context->stream, &f, origin));
    if (c->passes & BACKWARD)
        fixture_expect(fx, ref_expect_attention_backward_window(fx->context->stream, &b, origin));
}

static int64_t diagonal_of_first_query(const attention_calls *c) {
    return c->forward.causal == TERN_CAUSAL_TOP_LEFT ? 0 : c->keys - c->queries;
}

static window keys_seen_by(const attention_calls *c, window queries) {
    int64_t stop = c->forward.causal ? queries.stop + diagonal_of_first_query(c) : c->keys;
    return (window){0, clamped(stop, 0, c->keys)};
}

static window queries_that_see(const attention_calls *c, window keys) {
    int64_t start = c->forward.causal ? keys.start - diagonal_of_first_query(c) : 0;
    return (window){clamped(start, 0, c->queries), c->queries};
}

/* Tokens with few partners get a long window: a few short sums could be right by luck in the plain
 * implementation, which would leave no room for error. */
static window affordable_window(const attention_calls *c, int which, int64_t length,
                                window (*partners_of)(const attention_calls *, window)) {
    enum { SCORE_BUDGET = 1 << 14, FEWEST_TOKENS = 2, MOST_TOKENS = 128 };
    window partners = partners_of(c, window_of_size(which, length, MOST_TOKENS));
    int64_t scores_each = c->heads / c->kv_heads * (partners.stop - partners.start + 1);
    return window_of_size(which, length,
                          clamped(SCORE_BUDGET / scores_each, FEWEST_TOKENS, MOST_TOKENS));
}

/* Reading the partners is most of the cost, so only the middle window may have very many. */
static bool is_checked(int which, window partners, int64_t heads) {
    return (partners.stop - partners.start) * heads <= 8192 || which == WINDOW_COUNT / 2;
}

void expect_attention_window(fixture *fx, const attention_calls *c, int which) {
    int64_t place = window_of_size(which, c->batch * c->kv_heads, 1).start;
    part p = {.sample = place / c->kv_heads, .kv_head = place % c->kv_heads};
    p.queries = affordable_window(c, which, c->queries, keys_seen_by);
    p.keys = keys_seen_by(c, p.queries);
    if (is_checked(which, p.keys, 1)) expect_part(fx, c, p, false);
    p.keys = affordable_window(c, which, c->keys, queries_that_see);
    p.queries = queries_that_see(c, p.keys);
    if (c->passes & BACKWARD && is_checked(which, p.queries, c->heads / c->kv_heads))
        expect_part(fx, c, p, true);
}
