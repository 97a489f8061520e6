/* The suites `sdpa`, `attention` and `dense`, on dense tensors of [B, H, S, D]. */
#include "bench/workloads/attention.h"

#include "bench/workloads/families.h"

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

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

void call_attention(fixture *fx, void *state) {
    const attention_calls *c = state;
    if (c->passes & FORWARD) CALL(fx, attention, &c->forward);
    if (c->passes & BACKWARD) CALL(fx, attention_backward, &c->backward);
}

static void expect(fixture *fx, void *state) {
    for (int i = 0; i < WINDOW_COUNT; i++) expect_attention_window(fx, state, i);
}

/* clang-format off */
/* With 0, kv_heads follows heads, keys follows queries, and passes follows the workload's name. */
const family attention_family = {set_up, call_attention, expect, {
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

/* 16384 tokens of width 4096. Grouped, four heads share their keys. */
#define DENSE_PASS(name, passes, head, length, causal, sharing) \
    {name, &attention_family, passes, {{"batch", 16384 / (length), 1}, {"heads", 4096 / (head), 4}, \
     {"kv_heads", 4096 / (head) / (sharing), 4 / (sharing)}, {"queries", length, 32 + (length) / 128}, \
     {"head", head, (head) / 2}, {"causal", causal, causal}}}
#define DENSE(head, length, kind, causal, sharing) \
    DENSE_PASS("dense_d" #head "_s" #length kind "_fwd", FORWARD, head, length, causal, sharing), \
    DENSE_PASS("dense_d" #head "_s" #length kind "_grad", BOTH_PASSES, head, length, causal, sharing)
#define DENSE_HEADS(head) \
    DENSE(head, 1024, "_causal", 1, 1), DENSE(head, 2048, "_grouped", 0, 4), \
    DENSE(head, 4096, "_causal_grouped", 1, 4), DENSE(head, 8192, "", 0, 1), \
    DENSE(head, 16384, "_causal_grouped", 1, 4)

static const workload dense[] = {DENSE_HEADS(64), DENSE_HEADS(128), DENSE_HEADS(256)};
/* clang-format on */

const suite sdpa_suite = {"sdpa", models, COUNT_OF(models)};
const suite attention_suite = {"attention", varieties, COUNT_OF(varieties)};
const suite dense_suite = {"dense", dense, COUNT_OF(dense)};
