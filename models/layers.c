#include "models/layers.h"

#include <math.h>

/* A layer's dropout sites. Site 0 is the embeddings'. */
enum { WEIGHTS_SITE = 1, ATTENTION_SITE, MLP_SITE, SITES = MLP_SITE };

static int site_of(lm_place place, int site) { return place.layer * SITES + site; }

/* For a tensor whose first axis is sequences. */
static tern_randomness randomness_at(const lm_setting *s, int site) {
    tern_randomness randomness = s->randomness;
    randomness.site += (uint64_t)site;
    return randomness;
}

/* For one whose first axis is tokens. */
static tern_randomness token_randomness_at(const lm_setting *s, int site) {
    tern_randomness randomness = randomness_at(s, site);
    randomness.sample_offset *= s->length;
    return randomness;
}

const tern_tensor *lm_dropout(lm_work *work, const lm_setting *s, double rate, int site,
                              const tern_tensor *x, const tern_tensor *out) {
    if (!s->drops || rate == 0) return x;
    tern_randomness randomness = token_randomness_at(s, site);
    tern_dropout_args args = TERN_DROPOUT_ARGS_INIT;
    args.x = x, args.out = out, args.randomness = &randomness, args.rate = rate;
    LM_CALL(work, dropout, &args);
    return out;
}

void lm_linear_forward(lm_work *work, const lm_linear *layer, const tern_tensor *x,
                       tern_gemm_args gemm) {
    tern_tensor weight = lm_transposed(work, layer->weight.value, 0, 1);
    gemm.a = x, gemm.b = &weight, gemm.bias = lm_given(&layer->bias.value);
    LM_CALL(work, gemm, &gemm);
}

void lm_linear_backward(lm_work *work, const lm_linear *layer, const tern_tensor *x,
                        const tern_tensor *dout, tern_gemm_args gemm) {
    if (layer->bias.value.dtype) {
        tern_sum_args sum = TERN_SUM_ARGS_INIT;
        sum.x = dout, sum.out = &layer->bias.gradient;
        LM_CALL(work, sum, &sum);
    }
    tern_tensor dout_by_output = lm_transposed(work, *dout, 0, 1);
    tern_gemm_args dweight = lm_into(&layer->weight.gradient);
    dweight.a = &dout_by_output, dweight.b = x;
    LM_CALL(work, gemm, &dweight);
    gemm.a = dout, gemm.b = &layer->weight.value;
    LM_CALL(work, gemm, &gemm);
}

/* The last product of attention and of the MLP, with its dropout and the residual. */
static void project(lm_work *work, lm_place place, int site, const lm_linear *layer,
                    const tern_tensor *x, const tern_tensor *residual, const tern_tensor *out) {
    const lm_setting *s = place.setting;
    tern_randomness randomness = token_randomness_at(s, site_of(place, site));
    tern_gemm_args gemm = lm_into(out);
    gemm.residual = residual;
    if (s->drops) gemm.randomness = &randomness, gemm.dropout_rate = s->config->residual_dropout;
    lm_linear_forward(work, layer, x, gemm);
}

static void project_backward(lm_work *work, lm_place place, int site, const lm_linear *layer,
                             const tern_tensor *x, const tern_tensor *dout, tern_gemm_args gemm) {
    const lm_setting *s = place.setting;
    dout =
        lm_dropout(work, s, s->config->residual_dropout, site_of(place, site), dout, &s->ddropped);
    lm_linear_backward(work, layer, x, dout, gemm);
}

void lm_norm_forward(lm_work *work, const lm_config *c, const lm_norm *layer,
                     const lm_norm_state *state, const tern_tensor *x) {
    tern_norm_args args = TERN_NORM_ARGS_INIT;
    args.x = x, args.out = &state->out, args.epsilon = c->epsilon;
    args.weight = &layer->weight.value, args.bias = lm_given(&layer->bias.value);
    args.mean = lm_given(&state->mean), args.rstd = lm_given(&state->rstd);
    if (c->has_layer_norm)
        LM_CALL(work, layer_norm, &args);
    else
        LM_CALL(work, rms_norm, &args);
}

void lm_norm_backward(lm_work *work, const lm_config *c, const lm_norm *layer,
                      const lm_norm_state *state, const tern_tensor *x, const tern_tensor *dout,
                      const tern_tensor *dresidual, const tern_tensor *dx) {
    tern_norm_backward_args args = TERN_NORM_BACKWARD_ARGS_INIT;
    args.x = x, args.weight = &layer->weight.value;
    args.mean = lm_given(&state->mean), args.rstd = &state->rstd;
    args.dout = dout, args.dresidual_out = dresidual, args.dx = dx;
    args.dweight = &layer->weight.gradient, args.dbias = lm_given(&layer->bias.gradient);
    if (c->has_layer_norm)
        LM_CALL(work, layer_norm_backward, &args);
    else
        LM_CALL(work, rms_norm_backward, &args);
}

/* Rows of tokens as [batch, heads, length, head]. */
static tern_tensor heads_of(lm_work *work, const lm_setting *s, const tern_tensor *rows,
                            int64_t head) {
    tern_tensor split = lm_reshaped(work, *rows, LM_SHAPE(s->batch, s->length, -1, head));
    return lm_transposed(work, split, 1, 2);
}

typedef struct {
    tern_tensor q, k, v;
} qkv_views;

static qkv_views split_qkv(lm_work *work, const lm_setting *s, const tern_tensor *qkv) {
    if (s->config->interleaves_qkv) {
        int64_t head = s->config->head;
        tern_tensor all = heads_of(work, s, qkv, 3 * head);
        return (qkv_views){lm_sliced(work, all, 3, 0, head),
                           lm_sliced(work, all, 3, head, 2 * head),
                           lm_sliced(work, all, 3, 2 * head, 3 * head)};
    }
    tern_tensor all = heads_of(work, s, qkv, s->config->head);
    int64_t k = s->config->heads, v = k + s->config->kv_heads;
    return (qkv_views){lm_sliced(work, all, 1, 0, k), lm_sliced(work, all, 1, k, v),
                       lm_sliced(work, all, 1, v, v + s->config->kv_heads)};
}

/* In place. */
static tern_rope_args rope_of(const lm_setting *s, const qkv_views *views) {
    tern_rope_args args = TERN_ROPE_ARGS_INIT;
    args.q = args.q_out = &views->q, args.k = args.k_out = &views->k;
    args.frequencies = &s->frequencies, args.positions = &s->positions;
    args.rotated = s->rotated, args.scale = s->rope_scale;
    return args;
}

/* The arguments of a layer's attention, and what they point to. */
typedef struct {
    qkv_views views;
    tern_tensor out;
    tern_randomness randomness;
    tern_attention_args args;
} attention_call;

static void describe_attention(lm_work *work, lm_place place, const lm_attention_state *state,
                               attention_call *call) {
    const lm_setting *s = place.setting;
    const lm_config *c = s->config;
    *call =
        (attention_call){split_qkv(work, s, &state->qkv), heads_of(work, s, &state->mixed, c->head),
                         randomness_at(s, site_of(place, WEIGHTS_SITE)), TERN_ATTENTION_ARGS_INIT};
    tern_attention_args *a = &call->args;
    a->q = &call->views.q, a->k = &call->views.k, a->v = &call->views.v;
    a->out = &call->out, a->lse = lm_given(&state->lse);
    a->causal = TERN_CAUSAL_BOTTOM_RIGHT;
    if (c->window && place.layer >= c->first_windowed_layer) a->window_left = c->window - 1;
    a->scale =
        c->scale == TERN_ATTENTION_DEFAULT_SCALE ? (float)(1 / sqrt((double)c->head)) : c->scale;
    if (c->divides_scale_by_layer) a->scale /= (float)(place.layer + 1);
    if (s->drops) a->randomness = &call->randomness, a->dropout_rate = c->attention_dropout;
    if (s->key_counts.dtype)
        a->k = &place.cache->k, a->v = &place.cache->v, a->key_counts = &s->key_counts;
}

static void remember(lm_work *work, const lm_setting *s, const tern_tensor *rows,
                     const tern_tensor *cache) {
    tern_tensor positions = lm_reshaped(work, s->positions, LM_SHAPE(s->batch, 1, s->length));
    tern_scatter_args args = TERN_SCATTER_ARGS_INIT;
    args.rows = rows, args.indices = &positions, args.out = cache;
    LM_CALL(work, scatter, &args);
}

void lm_attention_forward(lm_work *work, lm_place place, const lm_attention *layer,
                          const lm_attention_state *state, const tern_tensor *x,
                          const tern_tensor *residual, const tern_tensor *out) {
    const lm_setting *s = place.setting;
    attention_call call;
    describe_attention(work, place, state, &call);
    lm_linear_forward(work, &layer->qkv, x, lm_into(&state->qkv));
    tern_rope_args rope = rope_of(s, &call.views);
    if (s->rotated) LM_CALL(work, rope, &rope);
    if (place.cache) {
        remember(work, s, &call.views.k, &place.cache->k);
        remember(work, s, &call.views.v, &place.cache->v);
    }
    LM_CALL(work, attention, &call.args);
    project(work, place, ATTENTION_SITE, &layer->out, &state->mixed, residual, out);
}

void lm_attention_backward(lm_work *work, lm_place place, const lm_attention *layer,
                           const lm_attention_state *state, const tern_tensor *x,
                           const tern_tensor *dout, const tern_tensor *dx) {
    const lm_setting *s = place.setting;
    project_backward(work, place, ATTENTION_SITE, &layer->out, &state->mixed, dout,
                     lm_into(&s->dmixed));

    attention_call call;
    describe_attention(work, place, state, &call);
    qkv_views d = split_qkv(work, s, &s->dqkv);
    tern_tensor dmixed = heads_of(work, s, &s->dmixed, s->config->head);
    tern_attention_backward_args attention = TERN_ATTENTION_BACKWARD_ARGS_INIT;
    attention.forward = &call.args, attention.dout = &dmixed;
    attention.dq = &d.q, attention.dk = &d.k, attention.dv = &d.v;
    LM_CALL(work, attention_backward, &attention);

    tern_rope_args forward = rope_of(s, &call.views);
    tern_rope_backward_args rope = TERN_ROPE_BACKWARD_ARGS_INIT;
    rope.forward = &forward, rope.dq = rope.dq_out = &d.q, rope.dk = rope.dk_out = &d.k;
    if (s->rotated) LM_CALL(work, rope_backward, &rope);
    lm_linear_backward(work, &layer->qkv, x, &s->dqkv, lm_into(dx));
}

void lm_mlp_forward(lm_work *work, lm_place place, const lm_mlp *layer, const lm_mlp_state *state,
                    const tern_tensor *x, const tern_tensor *residual, const tern_tensor *out) {
    const lm_config *c = place.setting->config;
    if (c->is_gated) lm_linear_forward(work, &layer->gate, x, lm_into(&state->gate));
    tern_gemm_args up = lm_into(&state->hidden);
    up.activation = c->activation, up.gate = lm_given(&state->gate),
    up.product_out = lm_given(&state->up);
    lm_linear_forward(work, &layer->up, x, up);
    project(work, place, MLP_SITE, &layer->down, &state->hidden, residual, out);
}

void lm_mlp_backward(lm_work *work, lm_place place, const lm_mlp *layer, const lm_mlp_state *state,
                     const tern_tensor *x, const tern_tensor *dout, const tern_tensor *dx) {
    const lm_setting *s = place.setting;
    tern_gemm_args down = lm_into(&s->dup), gate = lm_into(dx);
    down.activation = s->config->activation, down.saved_product = &state->up;
    down.gate = lm_given(&state->gate), down.dgate = lm_given(&s->dgate);
    project_backward(work, place, MLP_SITE, &layer->down, &state->hidden, dout, down);
    lm_linear_backward(work, &layer->up, x, &s->dup, lm_into(dx));
    gate.beta = 1;
    if (s->config->is_gated) lm_linear_backward(work, &layer->gate, x, &s->dgate, gate);
}

void lm_block_forward(lm_work *work, lm_place place, const lm_block *block,
                      const lm_block_state *state, const tern_tensor *x, const tern_tensor *out) {
    const lm_config *c = place.setting->config;
    lm_norm_forward(work, c, &block->attention_norm, &state->attention_norm, x);
    lm_attention_forward(work, place, &block->attention, &state->attention,
                         &state->attention_norm.out, x, &state->middle);
    lm_norm_forward(work, c, &block->mlp_norm, &state->mlp_norm, &state->middle);
    lm_mlp_forward(work, place, &block->mlp, &state->mlp, &state->mlp_norm.out, &state->middle,
                   out);
}

void lm_block_backward(lm_work *work, lm_place place, const lm_block *block,
                       const lm_block_state *state, const tern_tensor *x, const tern_tensor *dout,
                       const tern_tensor *dx) {
    const lm_config *c = place.setting->config;
    const tern_tensor *dnormed = &place.setting->dnormed;
    lm_mlp_backward(work, place, &block->mlp, &state->mlp, &state->mlp_norm.out, dout, dnormed);
    lm_norm_backward(work, c, &block->mlp_norm, &state->mlp_norm, &state->middle, dnormed, dout,
                     dx);
    lm_attention_backward(work, place, &block->attention, &state->attention,
                          &state->attention_norm.out, dx, dnormed);
    lm_norm_backward(work, c, &block->attention_norm, &state->attention_norm, x, dnormed, dx, dx);
}
