/* The memory of a pass. */
#include "models/layers.h"

tern_tensor lm_rows(lm_work *work, const lm_setting *s, int64_t width) {
    return lm_tensor(work, s->dtype, LM_SHAPE(s->batch * s->length, width));
}

static void set_rotation(lm_work *work, lm_rotation *r, tern_rope_frequencies_args rope,
                         int64_t length) {
    if (!rope.head_dim || work->status) return;
    rope.length = length;
    if (!r->host_frequencies)
        r->host_frequencies = lm_allocate(work, rope.head_dim / 2, sizeof(float));
    if (!lm_ok(work, tern_rope_frequencies(&rope, r->host_frequencies, &r->rotated, &r->scale)))
        return;
    if (!r->frequencies.dtype) r->frequencies = lm_tensor(work, TERN_F32, LM_SHAPE(r->rotated / 2));
    lm_upload(work, &r->frequencies, r->host_frequencies);
}

void lm_set_frequencies(lm_work *work, lm_setting *s, int64_t length) {
    if (s->config->learned_positions) return;
    set_rotation(work, &s->rotation, s->config->rope, length);
    set_rotation(work, &s->window_rotation, s->config->window_rope, length);
}

static tern_tensor count_positions(lm_work *work, int64_t batch, int64_t length) {
    tern_tensor positions = lm_tensor(work, TERN_I32, LM_SHAPE(batch, length));
    if (work->status) return positions;
    int32_t *values = lm_allocate(work, batch * length, sizeof *values);
    for (int64_t i = 0; i < batch * length; i++) values[i] = (int32_t)(i % length);
    lm_upload(work, &positions, values);
    return positions;
}

lm_setting lm_create_setting(lm_work *work, const lm_config *c, tern_dtype dtype, int64_t batch,
                             int64_t length, bool has_backward, const tern_randomness *randomness) {
    lm_setting s = {.config = c,
                    .dtype = dtype,
                    .batch = batch,
                    .length = length,
                    .has_backward = has_backward,
                    .drops = randomness != NULL};
    if (randomness) s.randomness = *randomness;
    s.positions = count_positions(work, batch, length);
    lm_set_frequencies(work, &s, length);
    if (!has_backward) return s;
    if ((s.drops && c->residual_dropout > 0) || c->has_post_norms)
        s.dprojected = lm_rows(work, &s, c->width);
    s.dnormed = lm_rows(work, &s, c->width);
    s.dmixed = lm_rows(work, &s, c->heads * c->head);
    s.dqkv = lm_rows(work, &s, lm_qkv_width(c));
    s.dup = lm_rows(work, &s, c->hidden);
    if (c->is_gated) s.dgate = lm_rows(work, &s, c->hidden);
    return s;
}

lm_norm_state lm_create_norm_state(lm_work *work, const lm_setting *s, int64_t rows) {
    lm_norm_state state = {.out = lm_tensor(work, s->dtype, LM_SHAPE(rows, s->config->width))};
    if (s->has_backward) state.rstd = lm_tensor(work, TERN_F32, LM_SHAPE(rows));
    if (s->has_backward && s->config->has_layer_norm)
        state.mean = lm_tensor(work, TERN_F32, LM_SHAPE(rows));
    return state;
}

/* A post-norm writes over its input, unless a backward needs that. */
static tern_tensor create_projected(lm_work *work, const lm_setting *s, lm_norm_state *post_norm) {
    if (!s->config->has_post_norms) return (tern_tensor){0};
    *post_norm = lm_create_norm_state(work, s, s->batch * s->length);
    return s->has_backward ? lm_rows(work, s, s->config->width) : post_norm->out;
}

lm_attention_state lm_create_attention_state(lm_work *work, const lm_setting *s) {
    const lm_config *c = s->config;
    lm_attention_state state = {.qkv = lm_rows(work, s, lm_qkv_width(c))};
    state.normed_qk = state.qkv;
    state.mixed = lm_rows(work, s, c->heads * c->head);
    state.projected = create_projected(work, s, &state.post_norm);
    if (!s->has_backward) return state;
    state.lse = lm_tensor(work, TERN_F32, LM_SHAPE(s->batch, c->heads, s->length));
    if (c->has_qk_norms) {
        state.normed_qk = lm_rows(work, s, lm_qkv_width(c));
        state.q_rstd = lm_tensor(work, TERN_F32, LM_SHAPE(s->batch, c->heads, s->length));
        state.k_rstd = lm_tensor(work, TERN_F32, LM_SHAPE(s->batch, c->kv_heads, s->length));
    }
    return state;
}

static lm_experts_state create_experts_state(lm_work *work, const lm_setting *s) {
    const lm_config *c = s->config;
    int64_t tokens = s->batch * s->length, chosen = c->experts_per_token;
    lm_experts_state state = {.logits = lm_rows(work, s, c->experts)};
    state.indices = lm_tensor(work, TERN_I32, LM_SHAPE(tokens, chosen));
    state.shares = lm_tensor(work, TERN_F32, LM_SHAPE(tokens, chosen));
    state.places = lm_tensor(work, TERN_I32, LM_SHAPE(tokens, chosen));
    state.group_ends = lm_tensor(work, TERN_I32, LM_SHAPE(c->experts));
    state.rows = lm_tensor(work, s->dtype, LM_SHAPE(tokens * chosen, c->width));
    state.gate = lm_tensor(work, s->dtype, LM_SHAPE(tokens * chosen, c->expert_hidden));
    state.hidden = lm_tensor(work, s->dtype, LM_SHAPE(tokens * chosen, c->expert_hidden));
    return state;
}

lm_mlp_state lm_create_mlp_state(lm_work *work, const lm_setting *s) {
    lm_mlp_state state = {.hidden = lm_rows(work, s, s->config->hidden)};
    if (s->config->is_gated) state.gate = lm_rows(work, s, s->config->hidden);
    if (s->has_backward) state.up = lm_rows(work, s, s->config->hidden);
    if (s->config->experts) state.experts = create_experts_state(work, s);
    state.projected = create_projected(work, s, &state.post_norm);
    return state;
}

lm_block_state lm_create_block_state(lm_work *work, const lm_setting *s) {
    int64_t rows = s->batch * s->length;
    lm_block_state state;
    state.attention_norm = lm_create_norm_state(work, s, rows);
    state.attention = lm_create_attention_state(work, s);
    state.middle = lm_rows(work, s, s->config->width);
    state.mlp_norm = s->has_backward ? lm_create_norm_state(work, s, rows) : state.attention_norm;
    state.mlp = lm_create_mlp_state(work, s);
    return state;
}
