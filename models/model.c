#include "models/model.h"

#include <math.h>

/* Rows of logits start at multiples of this, or products would first have to copy them. */
enum { LOGIT_ALIGNMENT = 64, EMBEDDING_SITE = 0 };

struct lm_activations {
    lm_setting setting;
    int64_t kept; /* layers with states of their own: all with a backward, else one */
    lm_block_state *states;
    tern_tensor *inputs; /* of each of those, and then the last one's output */
    tern_tensor placed;  /* the tokens' rows of the table of positions */
    tern_tensor dx;
    tern_tensor dpadding; /* what a tied head gives the padding token's row */
    lm_norm_state norm;
};

lm_model *lm_create_model(lm_work *work, const lm_config *c, tern_dtype dtype,
                          tern_dtype gradient_dtype) {
    lm_model *m = lm_allocate(work, 1, sizeof *m);
    if (work->status) return m;
    m->config = *c, m->weights = (lm_weights){.dtype = dtype, .gradient_dtype = gradient_dtype};
    m->tokens = lm_add_parameter(work, &m->weights, LM_SHAPE(c->vocabulary, c->width));
    if (c->learned_positions)
        m->positions =
            lm_add_parameter(work, &m->weights, LM_SHAPE(c->learned_positions, c->width));
    m->blocks = lm_allocate(work, c->layers, sizeof *m->blocks);
    for (int i = 0; i < c->layers && !work->status; i++)
        m->blocks[i] = lm_add_block(work, &m->weights, c, i);
    m->norm = lm_add_norm(work, &m->weights, c, c->width);
    m->head = c->ties_head ? (lm_linear){.weight = m->tokens}
                           : lm_add_linear(work, &m->weights, lm_shape_of(c, 0, LM_HEAD));
    return m;
}

uint64_t lm_model_bytes(const lm_config *config, tern_dtype dtype, tern_dtype gradient_dtype) {
    lm_work counting = {0};
    lm_create_model(&counting, config, dtype, gradient_dtype);
    uint64_t bytes = counting.device_bytes;
    lm_free(&counting);
    return bytes;
}

const lm_linear *lm_linear_of(const lm_model *model, int64_t layer, lm_product product) {
    const lm_block *b = &model->blocks[layer];
    const lm_linear *all[] = {
        [LM_QKV] = &b->attention.qkv, [LM_OUT] = &b->attention.out, [LM_GATE] = &b->mlp.gate,
        [LM_UP] = &b->mlp.up,         [LM_DOWN] = &b->mlp.down,     [LM_ROUTER] = &b->mlp.router,
        [LM_HEAD] = &model->head};
    return all[product];
}

void lm_offset_norms(lm_work *work, const lm_model *m) {
    if (work->status) return;
    for (const lm_block *b = m->blocks; b < m->blocks + m->config.layers; b++) {
        const lm_norm *norms[] = {&b->attention_norm,   &b->attention.q_norm,
                                  &b->attention.k_norm, &b->attention.post_norm,
                                  &b->mlp_norm,         &b->mlp.post_norm};
        for (int i = 0; i < LM_COUNT(norms); i++) lm_offset_norm(work, &m->config, norms[i]);
    }
    lm_offset_norm(work, &m->config, &m->norm);
}

static bool only_fills_cache(const lm_pass *pass) {
    return pass->options.paging && pass->options.paging->query_starts.dtype;
}

static void create_activations(lm_work *work, const lm_pass *pass) {
    const lm_config *c = &pass->model->config;
    lm_pass_options o = pass->options;
    struct lm_activations *a = pass->activations;
    lm_setting *s = &a->setting;
    *s = lm_create_setting(work, c, pass->model->weights.dtype, o.batch, o.length, o.has_backward,
                           o.randomness);
    s->paging = o.paging;
    s->fuses_norms = o.paging && !only_fills_cache(pass) && !c->has_layer_norm;
    a->kept = o.has_backward ? c->layers : 1;
    a->states = lm_allocate(work, a->kept, sizeof *a->states);
    a->inputs = lm_allocate(work, a->kept + 1, sizeof *a->inputs);
    a->inputs[0] = lm_rows(work, s, c->width);
    for (int64_t i = 0; i < a->kept; i++) {
        a->states[i] = lm_create_block_state(work, s);
        a->inputs[i + 1] = o.has_backward ? lm_rows(work, s, c->width) : a->inputs[0];
    }
    if (c->learned_positions) a->placed = lm_rows(work, s, c->width);
    if (o.has_backward) a->dx = lm_rows(work, s, c->width);
    if (o.has_backward && c->has_padding && c->ties_head)
        a->dpadding = lm_tensor(work, pass->model->weights.gradient_dtype, LM_SHAPE(1, c->width));
    if (!only_fills_cache(pass)) a->norm = lm_create_norm_state(work, s, o.batch * o.length);
}

lm_pass *lm_create_pass(lm_work *work, const lm_model *model, lm_pass_options o) {
    lm_pass *pass = lm_allocate(work, 1, sizeof *pass);
    *pass = (lm_pass){.model = model,
                      .options = o,
                      .activations = lm_allocate(work, 1, sizeof *pass->activations)};
    if (o.has_backward && (!model->weights.gradient_dtype || o.paging))
        lm_fail(work, TERN_ERROR_INVALID_ARGUMENT,
                "a backward needs gradients, and all of a sequence");
    if (work->status) return pass;

    create_activations(work, pass);
    const lm_setting *s = &pass->activations->setting;
    pass->ids = lm_tensor(work, TERN_I32, LM_SHAPE(o.batch, o.length));
    pass->positions = s->positions;
    if (only_fills_cache(pass)) return pass;
    int64_t rows = o.batch * o.length, vocabulary = model->config.vocabulary;
    int64_t padded = (vocabulary + LOGIT_ALIGNMENT - 1) / LOGIT_ALIGNMENT * LOGIT_ALIGNMENT;
    pass->logits =
        lm_sliced(work, lm_tensor(work, s->dtype, LM_SHAPE(rows, padded)), 1, 0, vocabulary);
    return pass;
}

void lm_set_rope_length(lm_work *work, lm_pass *pass, int64_t length) {
    if (!work->status) lm_set_frequencies(work, &pass->activations->setting, length);
}

static void look_up(lm_work *work, const tern_tensor *table, tern_tensor ids,
                    const tern_tensor *out) {
    ids = lm_reshaped(work, ids, LM_SHAPE(-1));
    tern_embedding_args args = TERN_EMBEDDING_ARGS_INIT;
    args.table = table, args.ids = &ids, args.out = out;
    LM_CALL(work, embedding, &args);
}

static void look_up_backward(lm_work *work, const lm_parameter *table, tern_tensor ids,
                             const tern_tensor *dout, bool accumulate) {
    ids = lm_reshaped(work, ids, LM_SHAPE(-1));
    tern_embedding_backward_args args = TERN_EMBEDDING_BACKWARD_ARGS_INIT;
    args.ids = &ids, args.dout = dout, args.dtable = &table->gradient, args.accumulate = accumulate;
    LM_CALL(work, embedding_backward, &args);
}

static void look_up_tokens_backward(lm_work *work, const lm_pass *pass, const tern_tensor *dout) {
    const lm_config *c = &pass->model->config;
    const lm_parameter *table = &pass->model->tokens;
    const tern_tensor *from_head = lm_given(&pass->activations->dpadding);
    tern_tensor row = {0};
    if (c->has_padding) row = lm_sliced(work, table->gradient, 0, c->padding_id, c->padding_id + 1);
    if (from_head) lm_copy(work, &row, from_head);
    look_up_backward(work, table, pass->ids, dout, c->ties_head);
    if (from_head)
        lm_copy(work, from_head, &row);
    else if (c->has_padding)
        lm_fill(work, &row, 0);
}

static lm_place place_of(const lm_pass *pass, int layer) {
    return (lm_place){&pass->activations->setting, layer, NULL};
}

/* In place. Models were trained with the factor rounded to their dtype. */
static void scale_embedding(lm_work *work, const lm_config *c, const tern_tensor *x) {
    if (!c->scales_embedding) return;
    int exponent, digits = x->dtype == TERN_BF16 ? 8 : x->dtype == TERN_F16 ? 11 : 24;
    double fraction = frexp(sqrt((double)c->width), &exponent);
    tern_scale_args args = TERN_SCALE_ARGS_INIT;
    args.x = args.out = x;
    args.scale = (float)ldexp(rint(ldexp(fraction, digits)), exponent - digits);
    LM_CALL(work, scale, &args);
}

static void embed(lm_work *work, const lm_pass *pass, const tern_tensor *x) {
    const lm_model *m = pass->model;
    const struct lm_activations *a = pass->activations;
    look_up(work, &m->tokens.value, pass->ids, x);
    scale_embedding(work, &m->config, x);
    if (m->config.learned_positions) {
        const lm_paging *paging = pass->options.paging;
        look_up(work, &m->positions.value,
                paging && !only_fills_cache(pass) ? paging->key_counts : pass->positions,
                &a->placed);
        lm_add(work, x, &a->placed, x);
    }
    lm_dropout(work, &a->setting, m->config.embedding_dropout, EMBEDDING_SITE, x, x);
}

void lm_forward(lm_work *work, const lm_pass *pass) {
    if (work->status) return;
    const lm_model *m = pass->model;
    const lm_config *c = &m->config;
    const struct lm_activations *a = pass->activations;
    const tern_tensor *x = a->inputs;
    if (pass->options.has_backward) lm_offset_norms(work, m);
    embed(work, pass, x);
    for (int layer = 0; layer < c->layers; layer++) {
        int64_t i = layer % a->kept;
        lm_block_forward(work, place_of(pass, layer), &m->blocks[layer], &a->states[i],
                         &a->inputs[i], x = &a->inputs[i + 1]);
    }
    if (only_fills_cache(pass)) return;
    const lm_norm *fused = a->setting.fuses_norms ? &m->norm : NULL;
    if (!fused) lm_norm_forward(work, c, &m->norm, &a->norm, x), x = &a->norm.out;
    lm_linear_forward(work, &m->head, x, lm_normed_into(c, fused, &pass->logits));
}

void lm_backward(lm_work *work, const lm_pass *pass, const tern_tensor *dlogits) {
    if (!pass->options.has_backward)
        lm_fail(work, TERN_ERROR_INVALID_ARGUMENT, "the pass has no backward");
    if (work->status) return;
    const lm_model *m = pass->model;
    const lm_config *c = &m->config;
    const struct lm_activations *a = pass->activations;
    const tern_tensor *dx = &a->dx, *dnormed = &a->setting.dnormed;
    lm_linear_backward(work, &m->head, &a->norm.out, dlogits, lm_into(dnormed));
    lm_norm_backward(work, c, &m->norm, &a->norm, &a->inputs[c->layers], dnormed, NULL, dx);
    for (int layer = (int)c->layers - 1; layer >= 0; layer--)
        lm_block_backward(work, place_of(pass, layer), &m->blocks[layer], &a->states[layer],
                          &a->inputs[layer], dx, dx);

    lm_dropout(work, &a->setting, c->embedding_dropout, EMBEDDING_SITE, dx, dx);
    if (c->learned_positions) look_up_backward(work, &m->positions, pass->positions, dx, false);
    scale_embedding(work, c, dx);
    look_up_tokens_backward(work, pass, dx);
}
