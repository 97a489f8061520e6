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
    tern_tensor weight = layer->weight.value;
    tern_packed_weight packed = layer->packed;
    if (packed.size)
        packed.data = &weight, gemm.packed_b = &packed;
    else
        weight = lm_transposed(work, weight, -2, -1), gemm.b = &weight;
    gemm.a = x, gemm.bias = lm_given(&layer->bias.value);
    LM_CALL(work, gemm, &gemm);
}

tern_gemm_args lm_normed_into(const lm_config *c, const lm_norm *norm, const tern_tensor *out) {
    tern_gemm_args gemm = lm_into(out);
    if (norm) gemm.norm_weight = &norm->factor, gemm.norm_epsilon = c->epsilon;
    return gemm;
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

/* How attention and the MLP end: a product, and then dropout or a norm, and the residual. */
typedef struct {
    int site;
    const lm_linear *linear;
    const lm_norm *norm;
    const lm_norm_state *norm_state;
    const tern_tensor *x, *projected;
} ending;

static ending attention_ending(const lm_attention *layer, const lm_attention_state *state) {
    return (ending){ATTENTION_SITE,    &layer->out,   &layer->post_norm,
                    &state->post_norm, &state->mixed, &state->projected};
}

static ending mlp_ending(const lm_mlp *layer, const lm_mlp_state *state) {
    return (ending){MLP_SITE,          &layer->down,   &layer->post_norm,
                    &state->post_norm, &state->hidden, &state->projected};
}

static void project(lm_work *work, lm_place place, ending e, const tern_tensor *residual,
                    const tern_tensor *out) {
    const lm_setting *s = place.setting;
    if (s->config->has_post_norms) {
        lm_linear_forward(work, e.linear, e.x, lm_into(e.projected));
        lm_norm_forward(work, s->config, e.norm, e.norm_state, e.projected);
        lm_add(work, residual, &e.norm_state->out, out);
        return;
    }
    tern_randomness randomness = token_randomness_at(s, site_of(place, e.site));
    tern_gemm_args gemm = lm_into(out);
    gemm.residual = residual;
    if (s->drops) gemm.randomness = &randomness, gemm.dropout_rate = s->config->residual_dropout;
    lm_linear_forward(work, e.linear, e.x, gemm);
}

static void project_backward(lm_work *work, lm_place place, ending e, const tern_tensor *dout,
                             tern_gemm_args gemm) {
    const lm_setting *s = place.setting;
    const lm_config *c = s->config;
    const tern_tensor *dprojected = &s->dprojected;
    if (c->has_post_norms)
        lm_norm_backward(work, c, e.norm, e.norm_state, e.projected, dout, NULL, dprojected);
    else
        dprojected =
            lm_dropout(work, s, c->residual_dropout, site_of(place, e.site), dout, dprojected);
    lm_linear_backward(work, e.linear, e.x, dprojected, gemm);
}

void lm_norm_forward(lm_work *work, const lm_config *c, const lm_norm *layer,
                     const lm_norm_state *state, const tern_tensor *x) {
    tern_norm_args args = TERN_NORM_ARGS_INIT;
    args.x = x, args.out = &state->out, args.epsilon = c->epsilon;
    args.weight = &layer->factor, args.bias = lm_given(&layer->bias.value);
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
    args.x = x, args.weight = &layer->factor;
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

/* Its angles, and no tensor to rotate. */
static tern_rope_args rope_of(lm_place place) {
    const lm_setting *s = place.setting;
    bool has_own = s->window_rotation.rotated && lm_layer_of(s->config, place.layer).is_windowed;
    const lm_rotation *r = has_own ? &s->window_rotation : &s->rotation;
    tern_rope_args args = TERN_ROPE_ARGS_INIT;
    args.frequencies = &r->frequencies, args.rotated = r->rotated, args.scale = r->scale;
    return args;
}

/* The arguments of a layer's attention, and what they point to. */
typedef struct {
    qkv_views projected, views; /* before and after the norms of Q and K */
    lm_norm_state q_norm, k_norm;
    tern_tensor out;
    tern_randomness randomness;
    tern_rope_args rope;
    tern_attention_args args;
} attention_call;

/* With a cache, attention rotates and appends by itself. Otherwise RoPE is a call, in place. */
static void describe_keys(lm_place place, attention_call *call) {
    const lm_paging *paging = place.setting->paging;
    tern_attention_args *a = &call->args;
    tern_rope_args *rope = &call->rope;
    if (!paging) {
        a->k = rope->k = rope->k_out = &call->views.k, a->v = &call->views.v;
        rope->q = rope->q_out = &call->views.q, rope->positions = &place.setting->positions;
        return;
    }
    a->k = &paging->layers[place.layer].k, a->v = &paging->layers[place.layer].v;
    a->page_table = &paging->table, a->key_counts = &paging->key_counts;
    a->query_starts = lm_given(&paging->query_starts);
    a->new_k = &call->views.k, a->new_v = &call->views.v;
    if (rope->rotated) a->rope = rope;
}

static void describe_attention(lm_work *work, lm_place place, const lm_attention_state *state,
                               attention_call *call) {
    const lm_setting *s = place.setting;
    const lm_config *c = s->config;
    *call = (attention_call){.projected = split_qkv(work, s, &state->qkv),
                             .views = split_qkv(work, s, &state->normed_qk),
                             .out = heads_of(work, s, &state->mixed, c->head),
                             .randomness = randomness_at(s, site_of(place, WEIGHTS_SITE)),
                             .rope = rope_of(place),
                             .args = TERN_ATTENTION_ARGS_INIT};
    call->views.v = call->projected.v;
    call->q_norm = (lm_norm_state){.out = call->views.q, .rstd = state->q_rstd};
    call->k_norm = (lm_norm_state){.out = call->views.k, .rstd = state->k_rstd};
    tern_attention_args *a = &call->args;
    a->q = &call->views.q, a->out = &call->out, a->lse = lm_given(&state->lse);
    describe_keys(place, call);
    a->causal = TERN_CAUSAL_BOTTOM_RIGHT, a->softcap = c->attention_softcap;
    if (lm_layer_of(c, place.layer).is_windowed) a->window_left = c->window - 1;
    a->scale =
        c->scale == TERN_ATTENTION_DEFAULT_SCALE ? (float)(1 / sqrt((double)c->head)) : c->scale;
    if (c->divides_scale_by_layer) a->scale /= (float)(place.layer + 1);
    if (s->drops) a->randomness = &call->randomness, a->dropout_rate = c->attention_dropout;
}

void lm_attention_forward(lm_work *work, lm_place place, const lm_attention *layer,
                          const lm_attention_state *state, const tern_tensor *x,
                          const tern_tensor *residual, const tern_tensor *out) {
    const lm_config *c = place.setting->config;
    attention_call call;
    describe_attention(work, place, state, &call);
    lm_linear_forward(work, &layer->qkv, x, lm_normed_into(c, place.norm, &state->qkv));
    if (c->has_qk_norms) {
        lm_norm_forward(work, c, &layer->q_norm, &call.q_norm, &call.projected.q);
        lm_norm_forward(work, c, &layer->k_norm, &call.k_norm, &call.projected.k);
    }
    if (call.rope.rotated && !call.args.rope) LM_CALL(work, rope, &call.rope);
    LM_CALL(work, attention, &call.args);
    project(work, place, attention_ending(layer, state), residual, out);
}

void lm_attention_backward(lm_work *work, lm_place place, const lm_attention *layer,
                           const lm_attention_state *state, const tern_tensor *x,
                           const tern_tensor *dout, const tern_tensor *dx) {
    const lm_setting *s = place.setting;
    const lm_config *c = s->config;
    project_backward(work, place, attention_ending(layer, state), dout, lm_into(&s->dmixed));

    attention_call call;
    describe_attention(work, place, state, &call);
    qkv_views d = split_qkv(work, s, &s->dqkv);
    tern_tensor dmixed = heads_of(work, s, &s->dmixed, c->head);
    tern_attention_backward_args attention = TERN_ATTENTION_BACKWARD_ARGS_INIT;
    attention.forward = &call.args, attention.dout = &dmixed;
    attention.dq = &d.q, attention.dk = &d.k, attention.dv = &d.v;
    LM_CALL(work, attention_backward, &attention);

    tern_rope_backward_args rope = TERN_ROPE_BACKWARD_ARGS_INIT;
    rope.forward = &call.rope, rope.dq = rope.dq_out = &d.q, rope.dk = rope.dk_out = &d.k;
    if (call.rope.rotated) LM_CALL(work, rope_backward, &rope);
    if (c->has_qk_norms) {
        lm_norm_backward(work, c, &layer->q_norm, &call.q_norm, &call.projected.q, &d.q, NULL,
                         &d.q);
        lm_norm_backward(work, c, &layer->k_norm, &call.k_norm, &call.projected.k, &d.k, NULL,
                         &d.k);
    }
    lm_linear_backward(work, &layer->qkv, x, &s->dqkv, lm_into(dx));
}

void lm_mlp_forward(lm_work *work, lm_place place, const lm_mlp *layer, const lm_mlp_state *state,
                    const tern_tensor *x, const tern_tensor *residual, const tern_tensor *out) {
    const lm_config *c = place.setting->config;
    tern_gemm_args up = lm_normed_into(c, place.norm, &state->hidden);
    up.activation = c->activation, up.product_out = lm_given(&state->up);
    tern_tensor gate_b = layer->gate.weight.value;
    tern_packed_weight packed = layer->gate.packed;
    if (c->is_gated && place.norm && !c->has_mlp_bias && !packed.size == !layer->up.packed.size) {
        if (packed.size)
            packed.data = &gate_b, up.packed_gate_b = &packed;
        else
            gate_b = lm_transposed(work, gate_b, 0, 1), up.gate_b = &gate_b;
    } else if (c->is_gated) {
        lm_linear_forward(work, &layer->gate, x, lm_normed_into(c, place.norm, &state->gate));
        up.gate = &state->gate;
    }
    lm_linear_forward(work, &layer->up, x, up);
    project(work, place, mlp_ending(layer, state), residual, out);
}

void lm_mlp_backward(lm_work *work, lm_place place, const lm_mlp *layer, const lm_mlp_state *state,
                     const tern_tensor *x, const tern_tensor *dout, const tern_tensor *dx) {
    const lm_setting *s = place.setting;
    tern_gemm_args down = lm_into(&s->dup), gate = lm_into(dx);
    down.activation = s->config->activation, down.saved_product = &state->up;
    down.gate = lm_given(&state->gate), down.dgate = lm_given(&s->dgate);
    project_backward(work, place, mlp_ending(layer, state), dout, down);
    lm_linear_backward(work, &layer->up, x, &s->dup, lm_into(dx));
    gate.beta = 1;
    if (s->config->is_gated) lm_linear_backward(work, &layer->gate, x, &s->dgate, gate);
}

/* Gives x normed, or else x itself, having left the norm to `place`. */
static const tern_tensor *enter(lm_work *work, lm_place *place, bool fuses, const lm_norm *norm,
                                const lm_norm_state *state, const tern_tensor *x) {
    place->norm = fuses ? norm : NULL;
    if (!fuses) lm_norm_forward(work, place->setting->config, norm, state, x);
    return fuses ? x : &state->out;
}

void lm_block_forward(lm_work *work, lm_place place, const lm_block *block,
                      const lm_block_state *state, const tern_tensor *x, const tern_tensor *out) {
    const lm_config *c = place.setting->config;
    bool fuses = place.setting->fuses_norms, has_experts = lm_layer_of(c, place.layer).has_experts;
    const tern_tensor *middle = &state->middle;
    const tern_tensor *input =
        enter(work, &place, fuses, &block->attention_norm, &state->attention_norm, x);
    lm_attention_forward(work, place, &block->attention, &state->attention, input, x, middle);
    input = enter(work, &place, fuses && !has_experts, &block->mlp_norm, &state->mlp_norm, middle);
    if (has_experts)
        lm_experts_forward(work, c, &block->mlp, &state->mlp.experts, input, middle, out);
    else
        lm_mlp_forward(work, place, &block->mlp, &state->mlp, input, middle, out);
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
