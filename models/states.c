/* The memory of a pass. */
#include "models/layers.h"

tern_tensor lm_rows(lm_work *work, const lm_setting *s, int64_t width) {
    return lm_tensor(work, s->dtype, LM_SHAPE(s->batch * s->length, width));
}

void lm_set_frequencies(lm_work *work, lm_setting *s, int64_t length) {
    const lm_config *c = s->config;
    if (c->learned_positions || work->status) return;
    tern_rope_frequencies_args rope = c->rope;
    rope.length = length;
    if (!s->host_frequencies) s->host_frequencies = lm_allocate(work, c->head / 2, sizeof(float));
    float *table = s->host_frequencies;
    if (!lm_ok(work, tern_rope_frequencies(&rope, table, &s->rotated, &s->rope_scale))) return;
    if (!s->frequencies.dtype) s->frequencies = lm_tensor(work, TERN_F32, LM_SHAPE(s->rotated / 2));
    lm_upload(work, &s->frequencies, table);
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
    if (s.drops && c->residual_dropout > 0) s.ddropped = lm_rows(work, &s, c->width);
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

lm_attention_state lm_create_attention_state(lm_work *work, const lm_setting *s) {
    const lm_config *c = s->config;
    lm_attention_state state = {.qkv = lm_rows(work, s, lm_qkv_width(c))};
    state.mixed = lm_rows(work, s, c->heads * c->head);
    if (s->has_backward)
        state.lse = lm_tensor(work, TERN_F32, LM_SHAPE(s->batch, c->heads, s->length));
    return state;
}

lm_mlp_state lm_create_mlp_state(lm_work *work, const lm_setting *s) {
    lm_mlp_state state = {.hidden = lm_rows(work, s, s->config->hidden)};
    if (s->config->is_gated) state.gate = lm_rows(work, s, s->config->hidden);
    if (s->has_backward) state.up = lm_rows(work, s, s->config->hidden);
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
