/* One layer's attention in a step of decoding, with RoPE and the append. The table has room for far
 * more keys than the sequences have yet. */
#include "bench/workloads/attention.h"

typedef struct step_call {
    tern_attention_args args;
    tern_rope_args rope;
    int64_t used_pages; /* of each row of the table */
} step_call;

static void make_cache(fixture *fx, step_call *c) {
    int64_t batch = fixture_parameter(fx, "batch"), page = fixture_parameter(fx, "page"),
            keys = fixture_parameter(fx, "keys"), each = fixture_parameter(fx, "room") / page;
    c->used_pages = keys / page + 1;
    if (c->used_pages > each) fixture_fail(fx, FIXTURE_FAILED, "keys must be less than room");
    int32_t *table = fixture_host_memory(fx, (size_t)(batch * each) * sizeof *table),
            *counts = fixture_host_memory(fx, (size_t)batch * sizeof *counts);
    for (int64_t i = 0; i < batch * each; i++) {
        table[i] = (int32_t)(i % each < c->used_pages ? i % each * batch + i / each : -1);
        counts[i / each] = (int32_t)keys;
    }
    c->args.page_table = fixture_upload(fx, TERN_I32, SHAPE(batch, each), table);
    c->args.key_counts = fixture_upload(fx, TERN_I32, SHAPE(batch), counts);
    tern_dtype dtype = (tern_dtype)fixture_parameter(fx, "dtype");
    tensor_shape pool = SHAPE(batch * c->used_pages, fixture_parameter(fx, "kv_heads"), page,
                              fixture_parameter(fx, "head"));
    c->args.k = fixture_input(fx, dtype, pool), c->args.v = fixture_input(fx, dtype, pool);
}

static void *set_up(fixture *fx) {
    step_call *c = fixture_host_memory(fx, sizeof *c);
    *c = (step_call){TERN_ATTENTION_ARGS_INIT, TERN_ROPE_ARGS_INIT, 0};
    tern_attention_args *a = &c->args;
    tern_dtype dtype = (tern_dtype)fixture_parameter(fx, "dtype");
    int64_t batch = fixture_parameter(fx, "batch"), head = fixture_parameter(fx, "head");
    tensor_shape queries = SHAPE(batch, fixture_parameter(fx, "heads"), 1, head),
                 keys = SHAPE(batch, fixture_parameter(fx, "kv_heads"), 1, head);
    a->q = fixture_input(fx, dtype, queries), a->out = fixture_output(fx, dtype, queries);
    a->new_k = fixture_input(fx, dtype, keys), a->new_v = fixture_input(fx, dtype, keys);
    c->rope.frequencies = fixture_input(fx, TERN_F32, SHAPE(head / 2));
    a->rope = &c->rope, a->causal = TERN_CAUSAL_BOTTOM_RIGHT;
    make_cache(fx, c);
    FIXTURE_MOVES(fx, a->q, a->out, a->k, a->v);
    return c;
}

static void call(fixture *fx, void *state) { CALL(fx, attention, &((step_call *)state)->args); }

/* All sequences, with one K/V head. */
static void expect(fixture *fx, void *state) {
    const step_call *c = state;
    int64_t kv_heads = fixture_parameter(fx, "kv_heads"),
            members = fixture_parameter(fx, "heads") / kv_heads;
    tern_attention_args a = c->args;
    const tern_tensor **by_kv_head[] = {&a.k, &a.v, &a.new_k, &a.new_v};
    for (size_t i = 0; i < COUNT_OF(by_kv_head); i++)
        *by_kv_head[i] = fixture_slice(fx, *by_kv_head[i], 1, kv_heads - 1, kv_heads);
    a.q = fixture_slice(fx, a.q, 1, (kv_heads - 1) * members, kv_heads * members);
    a.out = fixture_slice(fx, a.out, 1, (kv_heads - 1) * members, kv_heads * members);
    a.page_table = fixture_slice(fx, a.page_table, 1, 0, c->used_pages);
    EXPECT(fx, attention, &a);
}

/* clang-format off */
const family attention_step_family = {set_up, call, expect, {
    {"batch", 1, 1}, {"heads", 32, 8}, {"kv_heads", 8, 2}, {"head", 128, 64}, {"keys", 200, 200},
    {"room", 4096, 512}, {"page", 16, 16}, {"dtype", TERN_BF16, TERN_BF16}}};
/* clang-format on */
