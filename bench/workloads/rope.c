/* The suites `rope`, as five models use it, and `rope_sweep`, in Transformer Engine's form. */
#include "bench/harness/fixture.h"

typedef struct rope_calls {
    tern_rope_args forward;
    tern_rope_backward_args backward;
} rope_calls;

typedef struct rope_sizes {
    int64_t batch, seq, heads, head_size;
    tern_dtype dtype;
} rope_sizes;

static rope_sizes sizes_of(fixture *fx) {
    return (rope_sizes){fixture_parameter(fx, "batch"), fixture_parameter(fx, "seq"),
                        fixture_parameter(fx, "heads"), fixture_parameter(fx, "head_size"),
                        (tern_dtype)fixture_parameter(fx, "dtype")};
}

static rope_calls *new_calls(fixture *fx) {
    rope_calls *calls = fixture_host_memory(fx, sizeof *calls);
    *calls = (rope_calls){TERN_ROPE_ARGS_INIT, TERN_ROPE_BACKWARD_ARGS_INIT};
    calls->backward.forward = &calls->forward;
    return calls;
}

static void count_bytes(fixture *fx, const rope_calls *calls) {
    const tern_rope_args *f = &calls->forward;
    const tern_rope_backward_args *b = &calls->backward;
    if (fixture_has(fx, FORWARD))
        FIXTURE_MOVES(fx, f->q, f->k, f->v, f->q_out, f->k_out, f->v_out, f->cos, f->sin, f->angles,
                      f->positions);
    if (fixture_has(fx, BACKWARD))
        FIXTURE_MOVES(fx, b->dq, b->dk, b->dv, b->dq_out, b->dk_out, b->dv_out, f->cos, f->sin,
                      f->angles, f->positions);
    if (b->dcos) FIXTURE_MOVES(fx, f->q, f->k, b->dcos, b->dsin);
}

static void call(fixture *fx, void *state) {
    const rope_calls *calls = state;
    if (fixture_has(fx, FORWARD)) CALL(fx, rope, &calls->forward);
    if (fixture_has(fx, BACKWARD)) CALL(fx, rope_backward, &calls->backward);
}

static void expect_window(fixture *fx, rope_calls calls, window tokens) {
    tern_rope_args *f = &calls.forward;
    tern_rope_backward_args *b = &calls.backward;
    const tern_tensor **by_token[] = {
        &f->q,  &f->k,  &f->v,  &f->q_out,  &f->k_out,  &f->v_out,  &f->cos,  &f->sin, &f->angles,
        &b->dq, &b->dk, &b->dv, &b->dq_out, &b->dk_out, &b->dv_out, &b->dcos, &b->dsin};
    for (size_t i = 0; i < COUNT_OF(by_token); i++)
        *by_token[i] = fixture_slice(fx, *by_token[i], -2, tokens.start, tokens.stop);
    f->positions = fixture_slice(fx, f->positions, -1, tokens.start, tokens.stop);
    b->forward = f;
    if (fixture_has(fx, FORWARD)) EXPECT(fx, rope, f);
    if (fixture_has(fx, BACKWARD)) EXPECT(fx, rope_backward, b);
}

static void expect(fixture *fx, void *state) {
    const rope_calls *calls = state;
    const tern_tensor *q = calls->forward.q;
    int64_t tokens = q->shape[q->rank - 2];
    for (int i = 0; i < WINDOW_COUNT; i++)
        expect_window(fx, *calls, window_of(i, tokens, count_elements(q) / tokens));
}

/* [B, S, heads, D] in memory, seen as [B, heads, S, D]. */
static const tern_tensor *token_major(fixture *fx, tensor_maker *make, rope_sizes n,
                                      int64_t heads) {
    return fixture_move_axis(fx, make(fx, n.dtype, SHAPE(n.batch, n.seq, heads, n.head_size)), 1,
                             2);
}

/* The three ways in which the models keep Q, K and V. */

typedef struct qkv {
    const tern_tensor *q, *k, *v;
} qkv;

static qkv separate(fixture *fx, tensor_maker *make, rope_sizes n, int64_t groups) {
    const tern_tensor *q = token_major(fx, make, n, n.heads), *k = token_major(fx, make, n, groups);
    return (qkv){q, k, token_major(fx, make, n, groups)};
}

static qkv concatenated(fixture *fx, tensor_maker *make, rope_sizes n, int64_t groups) {
    int64_t first_k = n.heads, first_v = first_k + groups, end = first_v + groups;
    const tern_tensor *all = token_major(fx, make, n, end);
    return (qkv){fixture_slice(fx, all, 1, 0, first_k), fixture_slice(fx, all, 1, first_k, first_v),
                 fixture_slice(fx, all, 1, first_v, end)};
}

/* A token's row is [G][H / G + 2][D]: a group's queries, its key, its value. */
static qkv interleaved_by_group(fixture *fx, tensor_maker *make, rope_sizes n, int64_t groups) {
    int64_t queries = n.heads / groups;
    tensor_shape shape = SHAPE(n.batch, n.seq, groups, queries + 2, n.head_size);
    const tern_tensor *all = fixture_move_axis(fx, make(fx, n.dtype, shape), 1, 3);
    return (qkv){fixture_slice(fx, all, 2, 0, queries), fixture_select(fx, all, 2, queries),
                 fixture_select(fx, all, 2, queries + 1)};
}

/* Their two sources of angles. */

static void given_tables(fixture *fx, rope_sizes n, tern_rope_args *args) {
    args->cos = fixture_input(fx, n.dtype, SHAPE(n.seq, n.head_size));
    args->sin = fixture_input(fx, n.dtype, SHAPE(n.seq, n.head_size));
}

static void computed_angles(fixture *fx, rope_sizes n, tern_rope_args *args) {
    tern_rope_frequencies_args config = TERN_ROPE_FREQUENCIES_ARGS_INIT;
    config.head_dim = n.head_size;
    config.theta = (double)fixture_parameter(fx, "theta");
    float *frequencies = fixture_host_memory(fx, (size_t)n.head_size / 2 * sizeof *frequencies);
    fixture_ok(fx, tern_rope_frequencies(&config, frequencies, &args->rotated, &args->scale));
    args->frequencies = fixture_upload(fx, TERN_F32, SHAPE(n.head_size / 2), frequencies);

    int64_t *positions = fixture_host_memory(fx, (size_t)n.seq * sizeof *positions);
    for (int64_t i = 0; i < n.seq; i++) positions[i] = i;
    args->positions = fixture_upload(fx, TERN_I64, SHAPE(n.seq), positions);
}

typedef struct model {
    qkv (*lay_out)(fixture *fx, tensor_maker *make, rope_sizes n, int64_t groups);
    void (*add_angles)(fixture *fx, rope_sizes n, tern_rope_args *args);
    /* V is no output, and its gradient zeros; or is output as a view; or is expanded like K. */
    enum { V_UNUSED, V_VIEWED, V_EXPANDED } v;
    bool has_table_gradients;
} model;

static rope_calls *set_up_model(fixture *fx, model m) {
    rope_sizes n = sizes_of(fx);
    int64_t groups = fixture_parameter(fx, "groups");
    if (n.heads % groups) fixture_fail(fx, FIXTURE_FAILED, "heads must be a multiple of groups");
    rope_calls *calls = new_calls(fx);
    tern_rope_args *f = &calls->forward;
    tern_rope_backward_args *b = &calls->backward;

    qkv in = m.lay_out(fx, fixture_input, n, groups);
    f->q = in.q, f->k = in.k, f->v = m.v == V_EXPANDED ? in.v : NULL;
    m.add_angles(fx, n, f);
    if (fixture_has(fx, FORWARD)) {
        f->q_out = token_major(fx, fixture_output, n, n.heads);
        f->k_out = token_major(fx, fixture_output, n, n.heads);
        if (f->v) f->v_out = token_major(fx, fixture_output, n, n.heads);
    }
    if (fixture_has(fx, BACKWARD)) {
        tensor_shape dense = SHAPE(n.batch, n.heads, n.seq, n.head_size);
        b->dq_out = fixture_input(fx, n.dtype, dense);
        b->dk_out = fixture_input(fx, n.dtype, dense);
        if (m.v != V_UNUSED) b->dv_out = fixture_input(fx, n.dtype, dense);
        qkv gradients = m.lay_out(fx, fixture_output, n, groups);
        b->dq = gradients.q, b->dk = gradients.k, b->dv = gradients.v;
        if (m.has_table_gradients) {
            b->dcos = fixture_output(fx, n.dtype, SHAPE(n.seq, n.head_size));
            b->dsin = fixture_output(fx, n.dtype, SHAPE(n.seq, n.head_size));
        }
    }
    count_bytes(fx, calls);
    return calls;
}

static void *set_up_llama(fixture *fx) {
    return set_up_model(fx, (model){interleaved_by_group, given_tables, V_UNUSED, false});
}

static void *set_up_qwen2(fixture *fx) {
    return set_up_model(fx, (model){separate, given_tables, V_EXPANDED, true});
}

static void *set_up_phi3(fixture *fx) {
    return set_up_model(fx, (model){concatenated, computed_angles, V_VIEWED, false});
}

static void *set_up_mistral(fixture *fx) {
    return set_up_model(fx, (model){separate, computed_angles, V_EXPANDED, false});
}

/* clang-format off */
static const family llama_2 = {set_up_llama, call, expect, {
    {"batch", 2, 2}, {"seq", 4096, 128}, {"heads", 32, 8}, {"groups", 32, 8},
    {"head_size", 128, 64}, {"dtype", TERN_BF16, TERN_BF16}}};
static const family llama_3 = {set_up_llama, call, expect, {
    {"batch", 2, 2}, {"seq", 8192, 256}, {"heads", 32, 8}, {"groups", 8, 2},
    {"head_size", 128, 64}, {"dtype", TERN_BF16, TERN_BF16}}};
static const family qwen2 = {set_up_qwen2, call, expect, {
    {"batch", 1, 1}, {"seq", 4096, 128}, {"heads", 28, 14}, {"groups", 4, 2},
    {"head_size", 128, 64}, {"dtype", TERN_BF16, TERN_BF16}}};
static const family phi3 = {set_up_phi3, call, expect, {
    {"batch", 1, 1}, {"seq", 8192, 256}, {"heads", 32, 8}, {"groups", 32, 8},
    {"head_size", 96, 48}, {"theta", 10000, 10000}, {"dtype", TERN_BF16, TERN_BF16}}};
static const family mistral_nemo = {set_up_mistral, call, expect, {
    {"batch", 1, 1}, {"seq", 4096, 128}, {"heads", 32, 8}, {"groups", 8, 2},
    {"head_size", 128, 64}, {"theta", 1000000, 1000000}, {"dtype", TERN_BF16, TERN_BF16}}};

static const workload models[] = {
    {"rope_llama_2_7b_fwd",   &llama_2,      FORWARD,  {{0}}},
    {"rope_llama_2_7b_bwd",   &llama_2,      BACKWARD, {{0}}},
    {"rope_llama_3_8b_fwd",   &llama_3,      FORWARD,  {{0}}},
    {"rope_llama_3_8b_bwd",   &llama_3,      BACKWARD, {{0}}},
    {"rope_qwen2_fwd",        &qwen2,        FORWARD,  {{0}}},
    {"rope_qwen2_bwd",        &qwen2,        BACKWARD, {{0}}},
    {"rope_phi3_fwd",         &phi3,         FORWARD,  {{0}}},
    {"rope_phi3_bwd",         &phi3,         BACKWARD, {{0}}},
    {"rope_mistral_nemo_fwd", &mistral_nemo, FORWARD,  {{0}}},
    {"rope_mistral_nemo_bwd", &mistral_nemo, BACKWARD, {{0}}},
};
/* clang-format on */

const suite rope_suite = {"rope", models, COUNT_OF(models)};

/* Every tensor of a sweep row has one layout: sbhd, or bshd if the batch comes first. */
static const tern_tensor *sweep_tensor(fixture *fx, tensor_maker *make, rope_sizes n) {
    if (fixture_parameter(fx, "batch_first")) return token_major(fx, make, n, n.heads);
    return fixture_move_axis(fx, make(fx, n.dtype, SHAPE(n.seq, n.batch, n.heads, n.head_size)), 0,
                             2);
}

static void *set_up_sweep(fixture *fx) {
    rope_sizes n = sizes_of(fx);
    rope_calls *calls = new_calls(fx);
    tern_rope_args *f = &calls->forward;
    f->rotated = n.head_size * fixture_parameter(fx, "percent") / 100;
    if (!f->rotated) fixture_fail(fx, FIXTURE_FAILED, "percent leaves no channel to rotate");
    f->angles = fixture_input(fx, TERN_F32, SHAPE(n.seq, f->rotated));
    n.seq -= fixture_parameter(fx, "margin");
    if (n.seq < 1) fixture_fail(fx, FIXTURE_FAILED, "margin must be less than seq");
    f->q = sweep_tensor(fx, fixture_input, n);
    f->q_out = sweep_tensor(fx, fixture_output, n);
    calls->backward.dq_out = sweep_tensor(fx, fixture_input, n);
    calls->backward.dq = sweep_tensor(fx, fixture_output, n);

    rope_calls touched = *calls; /* the table's rows in the margin are never read */
    touched.forward.angles = fixture_slice(fx, f->angles, 0, 0, n.seq);
    count_bytes(fx, &touched);
    return calls;
}

/* clang-format off */
static const family sweep = {set_up_sweep, call, expect, {
    {"batch", 16, 8}, {"seq", 4096, 128}, {"heads", 32, 4}, {"head_size", 128, 64},
    {"percent", 100, 100}, {"margin", 0, 0}, {"batch_first", 0, 0}, {"dtype", TERN_F16, TERN_F16}}};

static const workload sweeps[] = {
    {"rope_sweep_default_grad",   &sweep, BOTH_PASSES, {{0}}},
    {"rope_sweep_s512_grad",      &sweep, BOTH_PASSES, {{"seq", 512, 16}}},
    {"rope_sweep_s1024_grad",     &sweep, BOTH_PASSES, {{"seq", 1024, 32}}},
    {"rope_sweep_s2048_grad",     &sweep, BOTH_PASSES, {{"seq", 2048, 64}}},
    {"rope_sweep_d256_grad",      &sweep, BOTH_PASSES, {{"head_size", 256, 128}}},
    {"rope_sweep_d512_grad",      &sweep, BOTH_PASSES, {{"head_size", 512, 128}}},
    {"rope_sweep_percent50_grad", &sweep, BOTH_PASSES, {{"percent", 50, 50}}},
    {"rope_sweep_b2_grad",        &sweep, BOTH_PASSES, {{"batch", 2, 1}}},
    {"rope_sweep_b4_grad",        &sweep, BOTH_PASSES, {{"batch", 4, 2}}},
    {"rope_sweep_b8_grad",        &sweep, BOTH_PASSES, {{"batch", 8, 4}}},
    {"rope_sweep_h8_grad",        &sweep, BOTH_PASSES, {{"heads", 8, 1}}},
    {"rope_sweep_h16_grad",       &sweep, BOTH_PASSES, {{"heads", 16, 2}}},
    {"rope_sweep_h64_grad",       &sweep, BOTH_PASSES, {{"heads", 64, 8}}},
    {"rope_sweep_margin10_grad",  &sweep, BOTH_PASSES, {{"margin", 10, 10}}},
    {"rope_sweep_margin33_grad",  &sweep, BOTH_PASSES, {{"margin", 33, 33}}},
    {"rope_sweep_margin77_grad",  &sweep, BOTH_PASSES, {{"margin", 77, 77}}},
    /* Layouts are strides, so sbhd with S and B swapped in memory is the same call as bshd. */
    {"rope_sweep_bshd_grad",      &sweep, BOTH_PASSES, {{"batch_first", 1, 1}}},
    {"rope_sweep_swapped_grad",   &sweep, BOTH_PASSES, {{"batch_first", 1, 1}}},
};
/* clang-format on */

const suite rope_sweep_suite = {"rope_sweep", sweeps, COUNT_OF(sweeps)};
