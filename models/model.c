#include "models/model.h"

/* Rows of logits start at multiples of this, or products would first have to copy them. */
enum { LOGIT_ALIGNMENT = 64, EMBEDDING_SITE = 0 };

struct lm_cache {
    lm_layer_cache *layers;
};

struct lm_activations {
    lm_setting setting;
    int64_t kept; /* layers with states of their own: all with a backward, else one */
    lm_block_state *states;
    tern_tensor *inputs; /* of each of those, and then the last one's output */
    tern_tensor placed;  /* the tokens' rows of the table of positions */
    tern_tensor picked, dx;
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
    for (int64_t i = 0; i < c->layers && !work->status; i++)
        m->blocks[i] = lm_add_block(work, &m->weights, c);
    m->norm = lm_add_norm(work, &m->weights, c);
    m->head = c->ties_head ? (lm_linear){.weight = m->tokens}
                           : lm_add_linear(work, &m->weights, c->width, c->vocabulary, false);
    return m;
}

lm_cache *lm_create_cache(lm_work *work, const lm_model *model, int64_t batch, int64_t capacity) {
    const lm_config *c = &model->config;
    lm_cache *cache = lm_allocate(work, 1, sizeof *cache);
    cache->layers = lm_allocate(work, c->layers, sizeof *cache->layers);
    for (lm_layer_cache *layer = cache->layers; layer < cache->layers + c->layers; layer++) {
        layer->k =
            lm_tensor(work, model->weights.dtype, LM_SHAPE(batch, c->kv_heads, capacity, c->head));
        layer->v =
            lm_tensor(work, model->weights.dtype, LM_SHAPE(batch, c->kv_heads, capacity, c->head));
    }
    return cache;
}

static void create_activations(lm_work *work, const lm_pass *pass) {
    const lm_config *c = &pass->model->config;
    lm_pass_options o = pass->options;
    struct lm_activations *a = pass->activations;
    lm_setting *s = &a->setting;
    *s = lm_create_setting(work, c, pass->model->weights.dtype, o.batch, o.length, o.has_backward,
                           o.randomness);
    if (o.continues) s->key_counts = lm_tensor(work, TERN_I32, LM_SHAPE(o.batch));
    a->kept = o.has_backward ? c->layers : 1;
    a->states = lm_allocate(work, a->kept, sizeof *a->states);
    a->inputs = lm_allocate(work, a->kept + 1, sizeof *a->inputs);
    a->inputs[0] = lm_rows(work, s, c->width);
    for (int64_t i = 0; i < a->kept; i++) {
        a->states[i] = lm_create_block_state(work, s);
        a->inputs[i + 1] = o.has_backward ? lm_rows(work, s, c->width) : a->inputs[0];
    }
    if (c->learned_positions) a->placed = lm_rows(work, s, c->width);
    if (o.picks_rows) a->picked = lm_tensor(work, s->dtype, LM_SHAPE(o.batch, c->width));
    if (o.has_backward) a->dx = lm_rows(work, s, c->width);
    if (o.has_backward && c->has_padding && c->ties_head)
        a->dpadding = lm_tensor(work, pass->model->weights.gradient_dtype, LM_SHAPE(1, c->width));
    a->norm = lm_create_norm_state(work, s, o.batch * (o.picks_rows ? 1 : o.length));
}

lm_pass *lm_create_pass(lm_work *work, const lm_model *model, lm_pass_options o) {
    lm_pass *pass = lm_allocate(work, 1, sizeof *pass);
    *pass = (lm_pass){.model = model,
                      .options = o,
                      .activations = lm_allocate(work, 1, sizeof *pass->activations)};
    if (o.has_backward && (!model->weights.gradient_dtype || o.picks_rows || o.continues))
        lm_fail(work, TERN_ERROR_INVALID_ARGUMENT,
                "a backward needs gradients, and all of a sequence");
    if (o.continues && !o.cache)
        lm_fail(work, TERN_ERROR_INVALID_ARGUMENT, "a pass that continues needs a cache");
    if (work->status) return pass;

    create_activations(work, pass);
    const lm_setting *s = &pass->activations->setting;
    pass->ids = lm_tensor(work, TERN_I32, LM_SHAPE(o.batch, o.length));
    pass->positions = s->positions, pass->key_counts = s->key_counts;
    if (o.picks_rows) pass->picks = lm_tensor(work, TERN_I32, LM_SHAPE(o.batch));
    int64_t rows = pass->activations->norm.out.shape[0], vocabulary = model->config.vocabulary;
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
    const lm_cache *cache = pass->options.cache;
    return (lm_place){&pass->activations->setting, layer, cache ? &cache->layers[layer] : NULL};
}

void lm_forward(lm_work *work, const lm_pass *pass) {
    if (work->status) return;
    const lm_model *m = pass->model;
    const lm_config *c = &m->config;
    const struct lm_activations *a = pass->activations;
    const tern_tensor *x = a->inputs;
    look_up(work, &m->tokens.value, pass->ids, x);
    if (c->learned_positions) {
        look_up(work, &m->positions.value, pass->positions, &a->placed);
        tern_add_args add = TERN_ADD_ARGS_INIT;
        add.a = add.out = x, add.b = &a->placed;
        LM_CALL(work, add, &add);
    }
    lm_dropout(work, &a->setting, c->embedding_dropout, EMBEDDING_SITE, x, x);

    for (int layer = 0; layer < c->layers; layer++) {
        int64_t i = layer % a->kept;
        lm_block_forward(work, place_of(pass, layer), &m->blocks[layer], &a->states[i],
                         &a->inputs[i], x = &a->inputs[i + 1]);
    }
    if (pass->options.picks_rows) look_up(work, x, pass->picks, &a->picked), x = &a->picked;
    lm_norm_forward(work, c, &m->norm, &a->norm, x);
    lm_linear_forward(work, &m->head, &a->norm.out, lm_into(&pass->logits));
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
    look_up_tokens_backward(work, pass, dx);
}
