/* The suites `rope`, as five models use it, and `rope_sweep`, in Transformer Engine's form. */
#include "bench/harness/trial.h"

typedef struct rope_calls {
    tern_rope_args forward;
    tern_rope_backward_args backward;
} rope_calls;

typedef struct rope_sizes {
    int64_t batch, seq, heads, head_size;
    tern_dtype dtype;
} rope_sizes;

static rope_sizes sizes_of(trial *t) {
    return (rope_sizes){trial_parameter(t, "batch"), trial_parameter(t, "seq"),
                        trial_parameter(t, "heads"), trial_parameter(t, "head_size"),
                        (tern_dtype)trial_parameter(t, "dtype")};
}

static rope_calls *new_calls(trial *t) {
    rope_calls *calls = trial_host_memory(t, sizeof *calls);
    *calls = (rope_calls){TERN_ROPE_ARGS_INIT, TERN_ROPE_BACKWARD_ARGS_INIT};
    calls->backward.forward = &calls->forward;
    return calls;
}

static void count_bytes(trial *t, const rope_calls *calls) {
    const tern_rope_args *f = &calls->forward;
    const tern_rope_backward_args *b = &calls->backward;
    if (trial_has(t, FORWARD))
        TRIAL_MOVES(t, f->q, f->k, f->v, f->q_out, f->k_out, f->v_out, f->cos, f->sin, f->angles,
                    f->positions);
    if (trial_has(t, BACKWARD))
        TRIAL_MOVES(t, b->dq, b->dk, b->dv, b->dq_out, b->dk_out, b->dv_out, f->cos, f->sin,
                    f->angles, f->positions);
    if (b->dcos) TRIAL_MOVES(t, f->q, f->k, b->dcos, b->dsin);
}

static void call(trial *t, void *state) {
    const rope_calls *calls = state;
    if (trial_has(t, FORWARD)) CALL(t, rope, &calls->forward);
    if (trial_has(t, BACKWARD)) CALL(t, rope_backward, &calls->backward);
}

static void expect_window(trial *t, rope_calls calls, window tokens) {
    tern_rope_args *f = &calls.forward;
    tern_rope_backward_args *b = &calls.backward;
    const tern_tensor **by_token[] = {
        &f->q,  &f->k,  &f->v,  &f->q_out,  &f->k_out,  &f->v_out,  &f->cos,  &f->sin, &f->angles,
        &b->dq, &b->dk, &b->dv, &b->dq_out, &b->dk_out, &b->dv_out, &b->dcos, &b->dsin};
    for (size_t i = 0; i < COUNT_OF(by_token); i++)
        *by_token[i] = trial_slice(t, *by_token[i], -2, tokens.start, tokens.stop);
    f->positions = trial_slice(t, f->positions, -1, tokens.start, tokens.stop);
    b->forward = f;
    if (trial_has(t, FORWARD)) EXPECT(t, rope, f);
    if (trial_has(t, BACKWARD)) EXPECT(t, rope_backward, b);
}

static void expect(trial *t, void *state) {
    const rope_calls *calls = state;
    const tern_tensor *q = calls->forward.q;
    int64_t tokens = q->shape[q->rank - 2];
    for (int i = 0; i < WINDOW_COUNT; i++)
        expect_window(t, *calls, window_of(i, tokens, count_elements(q) / tokens));
}

/* [B, S, heads, D] in memory, seen as [B, heads, S, D]. */
static const tern_tensor *token_major(trial *t, tensor_maker *make, rope_sizes n, int64_t heads) {
    return trial_move_axis(t, make(t, n.dtype, SHAPE(n.batch, n.seq, heads, n.head_size)), 1, 2);
}

/* The three ways in which the models keep Q, K and V. */

typedef struct qkv {
    const tern_tensor *q, *k, *v;
} qkv;

static qkv separate(trial *t, tensor_maker *make, rope_sizes n, int64_t groups) {
    const tern_tensor *q = token_major(t, make, n, n.heads), *k = token_major(t, make, n, groups);
    return (qkv){q, k, token_major(t, make, n, groups)};
}

static qkv concatenated(trial *t, tensor_maker *make, rope_sizes n, int64_t groups) {
    int64_t first_k = n.heads, first_v = first_k + groups, end = first_v + groups;
    const tern_tensor *all = token_major(t, make, n, end);
    return (qkv){trial_slice(t, all, 1, 0, first_k), trial_slice(t, all, 1, first_k, first_v),
                 trial_slice(t, all, 1, first_v, end)};
}

/* A token's row is [G][H / G + 2][D]: a group's queries, its key, its value. */
static qkv interleaved_by_group(trial *t, tensor_maker *make, rope_sizes n, int64_t groups) {
    int64_t queries = n.heads / groups;
    tensor_shape shape = SHAPE(n.batch, n.seq, groups, queries + 2, n.head_size);
    const tern_tensor *all = trial_move_axis(t, make(t, n.dtype, shape), 1, 3);
    return (qkv){trial_slice(t, all, 2, 0, queries), trial_select(t, all, 2, queries),
                 trial_select(t, all, 2, queries + 1)};
}

/* Their two sources of angles. */

static void given_tables(trial *t, rope_sizes n, tern_rope_args *args) {
    args->cos = trial_input(t, n.dtype, SHAPE(n.seq, n.head_size));
    args->sin = trial_input(t, n.dtype, SHAPE(n.seq, n.head_size));
}

static void computed_angles(trial *t, rope_sizes n, tern_rope_args *args) {
    tern_rope_frequencies_args config = TERN_ROPE_FREQUENCIES_ARGS_INIT;
    config.head_dim = n.head_size;
    config.theta = (double)trial_parameter(t, "theta");
    float *frequencies = trial_host_memory(t, (size_t)n.head_size / 2 * sizeof *frequencies);
    trial_ok(t, tern_rope_frequencies(&config, frequencies, &args->rotated, &args->scale));
    args->frequencies = trial_upload(t, TERN_F32, SHAPE(n.head_size / 2), frequencies);

    int64_t *positions = trial_host_memory(t, (size_t)n.seq * sizeof *positions);
    for (int64_t i = 0; i < n.seq; i++) positions[i] = i;
    args->positions = trial_upload(t, TERN_I64, SHAPE(n.seq), positions);
}

typedef struct model {
    qkv (*lay_out)(trial *t, tensor_maker *make, rope_sizes n, int64_t groups);
    void (*add_angles)(trial *t, rope_sizes n, tern_rope_args *args);
    /* V is no output, and its gradient zeros; or is output as a view; or is expanded like K. */
    enum { V_UNUSED, V_VIEWED, V_EXPANDED } v;
    bool has_table_gradients;
} model;

static rope_calls *set_up_model(trial *t, model m) {
    rope_sizes n = sizes_of(t);
    int64_t groups = trial_parameter(t, "groups");
    if (n.heads % groups) trial_fail(t, TRIAL_FAILED, "heads must be a multiple of groups");
    rope_calls *calls = new_calls(t);
    tern_rope_args *f = &calls->forward;
    tern_rope_backward_args *b = &calls->backward;

    qkv in = m.lay_out(t, trial_input, n, groups);
    f->q = in.q, f->k = in.k, f->v = m.v == V_EXPANDED ? in.v : NULL;
    m.add_angles(t, n, f);
    if (trial_has(t, FORWARD)) {
        f->q_out = token_major(t, trial_output, n, n.heads);
        f->k_out = token_major(t, trial_output, n, n.heads);
        if (f->v) f->v_out = token_major(t, trial_output, n, n.heads);
    }
    if (trial_has(t, BACKWARD)) {
        tensor_shape dense = SHAPE(n.batch, n.heads, n.seq, n.head_size);
        b->dq_out = trial_input(t, n.dtype, dense);
        b->dk_out = trial_input(t, n.dtype, dense);
        if (m.v != V_UNUSED) b->dv_out = trial_input(t, n.dtype, dense);
        qkv gradients = m.lay_out(t, trial_output, n, groups);
        b->dq = gradients.q, b->dk = gradients.k, b->dv = gradients.v;
        if (m.has_table_gradients) {
            b->dcos = trial_output(t, n.dtype, SHAPE(n.seq, n.head_size));
            b->dsin = trial_output(t, n.dtype, SHAPE(n.seq, n.head_size));
        }
    }
    count_bytes(t, calls);
    return calls;
}

static void *set_up_llama(trial *t) {
    return set_up_model(t, (model){interleaved_by_group, given_tables, V_UNUSED, false});
}

static void *set_up_qwen2(trial *t) {
    return set_up_model(t, (model){separate, given_tables, V_EXPANDED, true});
}

static void *set_up_phi3(trial *t) {
    return set_up_model(t, (model){concatenated, computed_angles, V_VIEWED, false});
}

static void *set_up_mistral(trial *t) {
    return set_up_model(t, (model){separate, computed_angles, V_EXPANDED, false});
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
static const tern_tensor *sweep_tensor(trial *t, tensor_maker *make, rope_sizes n) {
    if (trial_parameter(t, "batch_first")) return token_major(t, make, n, n.heads);
    return trial_move_axis(t, make(t, n.dtype, SHAPE(n.seq, n.batch, n.heads, n.head_size)), 0, 2);
}

static void *set_up_sweep(trial *t) {
    rope_sizes n = sizes_of(t);
    rope_calls *calls = new_calls(t);
    tern_rope_args *f = &calls->forward;
    f->rotated = n.head_size * trial_parameter(t, "percent") / 100;
    if (!f->rotated) trial_fail(t, TRIAL_FAILED, "percent leaves no channel to rotate");
    f->angles = trial_input(t, TERN_F32, SHAPE(n.seq, f->rotated));
    n.seq -= trial_parameter(t, "margin");
    if (n.seq < 1) trial_fail(t, TRIAL_FAILED, "margin must be less than seq");
    f->q = sweep_tensor(t, trial_input, n);
    f->q_out = sweep_tensor(t, trial_output, n);
    calls->backward.dq_out = sweep_tensor(t, trial_input, n);
    calls->backward.dq = sweep_tensor(t, trial_output, n);

    rope_calls touched = *calls; /* the table's rows in the margin are never read */
    touched.forward.angles = trial_slice(t, f->angles, 0, 0, n.seq);
    count_bytes(t, &touched);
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
