/* The suites `sdpa` and `attention`, on dense tensors of [B, H, S, D]. */
#include "bench/harness/fixture.h"
#include "bench/workloads/families.h"

typedef struct attention_calls {
    tern_attention_args forward;
    tern_attention_backward_args backward;
    tern_randomness randomness;
    workload_passes passes;
    int64_t batch, heads, kv_heads, queries, keys, head;
} attention_calls;

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t clamped(int64_t x, int64_t low, int64_t high) {
    return x < low ? low : least(x, high);
}

static int64_t parameter_or(fixture *fx, const char *name, int64_t if_zero) {
    int64_t value = fixture_parameter(fx, name);
    return value ? value : if_zero;
}

/* A causal square counts half. */
static int64_t forward_flops(const attention_calls *c) {
    int64_t side = least(c->queries, c->keys), half_scores = 2 * c->queries * c->keys;
    if (c->forward.causal) {
        int64_t longest = c->forward.causal == TERN_CAUSAL_TOP_LEFT ? c->queries : c->keys;
        half_scores = side * side + 2 * (longest - side) * side;
    }
    return 2 * c->batch * c->heads * c->head * half_scores;
}

static void count_work(fixture *fx, const attention_calls *c) {
    const tern_attention_args *f = &c->forward;
    const tern_attention_backward_args *b = &c->backward;
    FIXTURE_MOVES(fx, f->q, f->k, f->v, f->out, b->dout, b->dq, b->dk, b->dv);
    if (!fx->outcome && c->passes & FORWARD) fx->flops += forward_flops(c);
    if (!fx->outcome && c->passes & BACKWARD) fx->flops += forward_flops(c) / 2 * 5;
    fx->is_compute_bound = !fixture_parameter(fx, "memory_bound");
}

static void *set_up(fixture *fx) {
    attention_calls *c = fixture_host_memory(fx, sizeof *c);
    *c = (attention_calls){.forward = TERN_ATTENTION_ARGS_INIT,
                           .backward = TERN_ATTENTION_BACKWARD_ARGS_INIT,
                           .randomness = TERN_RANDOMNESS_INIT};
    c->passes = (workload_passes)parameter_or(fx, "passes", fx->workload->passes);
    c->batch = fixture_parameter(fx, "batch"), c->head = fixture_parameter(fx, "head");
    c->heads = fixture_parameter(fx, "heads"), c->kv_heads = parameter_or(fx, "kv_heads", c->heads);
    c->queries = fixture_parameter(fx, "queries"), c->keys = parameter_or(fx, "keys", c->queries);
    if (c->heads % c->kv_heads)
        fixture_fail(fx, FIXTURE_FAILED, "heads must be a multiple of kv_heads");

    tern_dtype dtype = (tern_dtype)fixture_parameter(fx, "dtype");
    tensor_shape by_query = SHAPE(c->batch, c->heads, c->queries, c->head),
                 by_key = SHAPE(c->batch, c->kv_heads, c->keys, c->head);
    tern_attention_args *f = &c->forward;
    f->q = fixture_input(fx, dtype, by_query), f->out = fixture_output(fx, dtype, by_query);
    f->k = fixture_input(fx, dtype, by_key), f->v = fixture_input(fx, dtype, by_key);
    f->causal = (tern_causal)fixture_parameter(fx, "causal");
    f->randomness = &c->randomness,
    f->dropout_rate = (double)fixture_parameter(fx, "dropout") / 100;
    if (fixture_has(fx, BACKWARD) || c->passes & BACKWARD)
        f->lse = fixture_output(fx, TERN_F32, SHAPE(c->batch, c->heads, c->queries));
    if (c->passes & BACKWARD) {
        tern_attention_backward_args *b = &c->backward;
        b->forward = f, b->deterministic = (int32_t)fixture_parameter(fx, "deterministic");
        b->dout = fixture_input(fx, dtype, by_query), b->dq = fixture_output(fx, dtype, by_query);
        b->dk = fixture_output(fx, dtype, by_key), b->dv = fixture_output(fx, dtype, by_key);
        CALL(fx, attention, f); /* backward reads its results, and so does backward's reference */
    }
    count_work(fx, c);
    return c;
}

static void call(fixture *fx, void *state) {
    const attention_calls *c = state;
    if (c->passes & FORWARD) CALL(fx, attention, &c->forward);
    if (c->passes & BACKWARD) CALL(fx, attention_backward, &c->backward);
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

static void expect(fixture *fx, void *state) {
    const attention_calls *c = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        int64_t place = window_of_size(i, c->batch * c->kv_heads, 1).start;
        part p = {.sample = place / c->kv_heads, .kv_head = place % c->kv_heads};
        p.queries = affordable_window(c, i, c->queries, keys_seen_by);
        p.keys = keys_seen_by(c, p.queries);
        if (is_checked(i, p.keys, 1)) expect_part(fx, c, p, false);
        p.keys = affordable_window(c, i, c->keys, queries_that_see);
        p.queries = queries_that_see(c, p.keys);
        if (c->passes & BACKWARD && is_checked(i, p.queries, c->heads / c->kv_heads))
            expect_part(fx, c, p, true);
    }
}

/* clang-format off */
/* With 0, kv_heads follows heads, keys follows queries, and passes follows the workload's name. */
const family attention_family = {set_up, call, expect, {
    {"batch", 2, 1}, {"heads", 32, 2}, {"kv_heads", 0, 0}, {"queries", 4096, 128}, {"keys", 0, 0},
    {"head", 128, 64}, {"causal", TERN_CAUSAL_TOP_LEFT, TERN_CAUSAL_TOP_LEFT}, {"dropout", 0, 0},
    {"dtype", TERN_BF16, TERN_BF16}, {"deterministic", 0, 0}, {"passes", 0, 0},
    {"memory_bound", 0, 0}}};

#define ROW(name, batch, heads, length, dropout) \
    {"sdpa_" name "_grad", &attention_family, BOTH_PASSES, {{"batch", batch, batch}, \
     {"heads", heads, (heads) / 16}, {"queries", length, (length) / 32}, {"dropout", dropout, dropout}}}
#define MODEL(name, heads, length) \
    ROW(name "_bs1", 1, heads, length, 10), ROW(name "_bs1_nodrop", 1, heads, length, 0), \
    ROW(name "_bs2", 2, heads, length, 10), ROW(name "_bs2_nodrop", 2, heads, length, 0)

static const workload models[] = {
    MODEL("llama_2_7b", 32, 4096), MODEL("llama_2_13b", 40, 4096), MODEL("llama_2_70b", 64, 4096),
    MODEL("llama_3_8b", 32, 8192), MODEL("llama_3_70b", 64, 8192),
};

static const workload varieties[] = {
    {"attention_grouped_grad",  &attention_family, BOTH_PASSES,
        {{"kv_heads", 8, 1}, {"queries", 8192, 256}}},
    {"attention_unmasked_grad", &attention_family, BOTH_PASSES, {{"causal", 0, 0}}},
    {"attention_d64_grad",      &attention_family, BOTH_PASSES,
        {{"batch", 16, 2}, {"heads", 12, 3}, {"queries", 1024, 128}, {"head", 64, 64}}},
    {"attention_d96_grad",      &attention_family, BOTH_PASSES, {{"head", 96, 48}}},
    {"attention_s4000_grad",    &attention_family, BOTH_PASSES, {{"queries", 4000, 125}}},
    {"attention_decode_fwd",    &attention_family, FORWARD,
        {{"batch", 1, 1}, {"heads", 32, 8}, {"kv_heads", 8, 2}, {"queries", 1, 1},
         {"keys", 32768, 1024}, {"causal", 0, 0}, {"memory_bound", 1, 1}}},
};
/* clang-format on */

const suite sdpa_suite = {"sdpa", models, COUNT_OF(models)};
const suite attention_suite = {"attention", varieties, COUNT_OF(varieties)};
