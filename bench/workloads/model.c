/* Layers and whole models of GPT-2 and Llama, from models/. */
#include "bench/harness/audit.h"
#include "bench/workloads/families.h"
#include "bench/workloads/weights.h"
#include "models/training.h"

enum { GPT_POSITIONS = 1024, ID_LIMIT = 255 };

typedef enum { MLP = 1, ATTENTION = 2, BLOCK = 3, MODEL, TRAINING } extent;

typedef struct {
    extent extent;
    lm_config config;
    tern_randomness randomness;
    lm_weights weights;
    const tern_tensor *out, *dout; /* a layer's output, the logits, or GPT-2's loss */

    /* Layers. */
    lm_setting setting;
    lm_block block;
    lm_block_state state;
    const tern_tensor *x, *dx;

    /* Models. */
    lm_pass *pass;
    tern_tensor labels;
    lm_training *training;
} network;

static int64_t parameter_or(fixture *fx, const char *name, int64_t otherwise) {
    return workload_parameter(fx->workload, name) ? fixture_parameter(fx, name) : otherwise;
}

static lm_config configure(fixture *fx, bool is_gpt) {
    lm_config c = {.vocabulary = parameter_or(fx, "vocabulary", 0),
                   .width = fixture_parameter(fx, "width"),
                   .layers = parameter_or(fx, "layers", 1),
                   .head = fixture_parameter(fx, "head"),
                   .epsilon = 1e-5f,
                   .scale = TERN_ATTENTION_DEFAULT_SCALE};
    if (c.width % c.head) fixture_fail(fx, FIXTURE_FAILED, "head must divide width");
    c.heads = c.kv_heads = c.width / c.head;
    c.hidden = parameter_or(fx, "hidden", 4 * c.width);
    if (is_gpt) {
        int64_t length = fixture_parameter(fx, "seq");
        c.learned_positions = length > GPT_POSITIONS ? length : GPT_POSITIONS;
        c.activation = TERN_GELU_TANH;
        c.has_layer_norm = c.has_qkv_bias = c.has_out_bias = c.has_mlp_bias = c.ties_head = true;
        c.embedding_dropout = c.attention_dropout = c.residual_dropout =
            (double)fixture_parameter(fx, "dropout") / 100;
    } else {
        c.rope = (tern_rope_frequencies_args)TERN_ROPE_FREQUENCIES_ARGS_INIT;
        c.rope.head_dim = c.head;
        c.activation = TERN_SILU, c.is_gated = c.interleaves_qkv = true;
    }
    return c;
}

static void draw_ids(fixture *fx, const network *n, const tern_tensor *ids) {
    if (fx->work.status) return;
    int64_t count = count_elements(ids), vocabulary = n->config.vocabulary;
    const int64_t *drawn =
        fixture_random_ids(fx, count, vocabulary < ID_LIMIT ? vocabulary : ID_LIMIT);
    int32_t *narrow = fixture_host_memory(fx, (size_t)count * sizeof *narrow);
    for (int64_t i = 0; i < count; i++) narrow[i] = (int32_t)drawn[i];
    lm_upload(&fx->work, ids, narrow);
}

static void set_up_layer(fixture *fx, network *n, lm_pass_options o) {
    lm_work *work = &fx->work;
    const lm_config *c = &n->config;
    const lm_setting *s = &n->setting;
    tern_dtype dtype = n->weights.dtype;
    n->setting = lm_create_setting(work, c, dtype, o.batch, o.length, o.has_backward, o.randomness);
    if (n->extent == MLP) {
        n->block.mlp = lm_add_mlp(work, &n->weights, c, 0);
        n->state.mlp = lm_create_mlp_state(work, s);
    } else if (n->extent == ATTENTION) {
        n->block.attention = lm_add_attention(work, &n->weights, c, 0);
        n->state.attention = lm_create_attention_state(work, s);
    } else {
        n->block = lm_add_block(work, &n->weights, c, 0);
        n->state = lm_create_block_state(work, s);
    }
    start_block(fx, &n->block);
    tensor_shape rows = SHAPE(o.batch * o.length, c->width);
    n->x = fixture_input(fx, dtype, rows), n->out = fixture_output(fx, dtype, rows);
    if (o.has_backward)
        n->dout = fixture_input(fx, dtype, rows), n->dx = fixture_output(fx, dtype, rows);
}

/* GPT-2 ends in its loss, and Llama in its logits. */
static void set_up_model(fixture *fx, network *n, lm_pass_options o) {
    lm_work *work = &fx->work;
    tern_dtype dtype = n->weights.dtype;
    lm_model *model = lm_create_model(work, &n->config, dtype,
                                      n->extent == TRAINING ? TERN_F32 : n->weights.gradient_dtype);
    start_model(fx, model, 1);
    n->weights = model->weights;
    if (n->extent == TRAINING) {
        n->training = lm_create_training(work, model,
                                         (lm_training_options){.batch = o.batch,
                                                               .length = o.length,
                                                               .rate = 1e-3f,
                                                               .decay = 0.01f,
                                                               .has_dropout = o.randomness});
        n->pass = n->training->pass, n->labels = n->training->labels, n->out = &n->training->loss;
    } else if (n->config.ties_head) {
        n->pass = lm_create_pass(work, model, o);
        n->labels = lm_tensor(work, TERN_I32, LM_SHAPE(o.batch * o.length));
        n->out = fixture_output(fx, dtype, SCALAR);
        if (o.has_backward) n->dout = fixture_input(fx, dtype, SCALAR);
    } else {
        n->pass = lm_create_pass(work, model, o), n->out = &n->pass->logits;
        if (o.has_backward)
            n->dout = fixture_input(fx, dtype, SHAPE(o.batch * o.length, n->config.vocabulary));
    }
    draw_ids(fx, n, &n->pass->ids);
    if (lm_given(&n->labels)) draw_ids(fx, n, &n->labels);
}

static int64_t count_flops(const network *n, lm_pass_options o) {
    const lm_config *c = &n->config;
    bool has_mlp = n->extent != ATTENTION, has_attention = n->extent != MLP;
    int64_t layer =
        c->width * (has_mlp * (2 + c->is_gated) * c->hidden + has_attention * 4 * c->width);
    int64_t products = 2 * (c->layers * layer + c->vocabulary * c->width);
    int64_t attention = has_attention * c->layers * 2 * o.length * c->width;
    return o.batch * o.length *
           (o.has_backward ? 3 * products + attention * 7 / 2 : products + attention);
}

static void *set_up(fixture *fx, bool is_gpt, extent extent) {
    network *n = fixture_host_memory(fx, sizeof *n);
    tern_dtype dtype = (tern_dtype)fixture_parameter(fx, "dtype");
    lm_pass_options o = {.batch = fixture_parameter(fx, "batch"),
                         .length = fixture_parameter(fx, "seq"),
                         .has_backward = fixture_has(fx, BACKWARD)};
    *n = (network){.extent = extent,
                   .config = configure(fx, is_gpt),
                   .randomness = TERN_RANDOMNESS_INIT,
                   .weights = {dtype, o.has_backward ? dtype : 0}};
    if (n->config.residual_dropout > 0) o.randomness = &n->randomness;
    if (!fx->outcome) (extent < MODEL ? set_up_layer : set_up_model)(fx, n, o);
    if (fixture_work_is_ok(fx)) fx->flops = count_flops(n, o);
    fx->is_compute_bound = true;
    return n;
}

static void call_layer(lm_work *work, const network *n) {
    lm_place place = {&n->setting, 0, NULL};
    const lm_block *b = &n->block;
    const lm_block_state *s = &n->state;
    if (n->extent == MLP) {
        lm_mlp_forward(work, place, &b->mlp, &s->mlp, n->x, NULL, n->out);
        if (n->dout) lm_mlp_backward(work, place, &b->mlp, &s->mlp, n->x, n->dout, n->dx);
    } else if (n->extent == ATTENTION) {
        lm_attention_forward(work, place, &b->attention, &s->attention, n->x, NULL, n->out);
        if (n->dout)
            lm_attention_backward(work, place, &b->attention, &s->attention, n->x, n->dout, n->dx);
    } else {
        lm_block_forward(work, place, b, s, n->x, n->out);
        if (n->dout) lm_block_backward(work, place, b, s, n->x, n->dout, n->dx);
    }
}

static void call_model(lm_work *work, const network *n) {
    const tern_tensor *dlogits = n->dout;
    lm_forward(work, n->pass);
    if (lm_given(&n->labels)) {
        tern_cross_entropy_args loss = TERN_CROSS_ENTROPY_ARGS_INIT;
        loss.logits = &n->pass->logits, loss.labels = &n->labels, loss.loss = n->out;
        if (n->dout) loss.dloss = n->dout, loss.dlogits = dlogits = loss.logits;
        LM_CALL(work, cross_entropy, &loss);
    }
    if (dlogits) lm_backward(work, n->pass, dlogits);
}

static void call(fixture *fx, void *state) {
    const network *n = state;
    if (n->training)
        lm_train_step(&fx->work, n->training);
    else
        (n->pass ? call_model : call_layer)(&fx->work, n);
    fixture_work_is_ok(fx);
}

static void expect(fixture *fx, void *state) {
    const network *n = state;
    tern_tensor *results =
        fixture_host_memory(fx, (size_t)(n->weights.count + 2) * sizeof *results);
    int64_t count = 0;
    results[count++] = *n->out;
    if (n->dx) results[count++] = *n->dx;
    for (int64_t i = 0; n->weights.gradient_dtype && i < n->weights.count; i++)
        results[count++] = n->weights.list[i].gradient;
    audit_calls(fx);
    audit_replay(fx, results, count, !n->training);
}

/* clang-format off */
#define GPT {"batch", 16, 2}, {"seq", 128, 64}, {"width", 1600, 128}, {"head", 64, 64}, {"dropout", 10, 10}
#define LLAMA {"batch", 16, 2}, {"seq", 4096, 64}, {"width", 4096, 128}, {"head", 128, 64}, {"hidden", 11008, 384}
#define WHOLE(layers, vocabulary) {"layers", layers, 2}, {"vocabulary", vocabulary, 512}
#define FAMILY(name, is_gpt, extent, ...) \
    static void *set_up_##name(fixture *fx) { return set_up(fx, is_gpt, extent); } \
    const family name##_family = {set_up_##name, call, expect, {{"dtype", TERN_BF16, TERN_BF16}, __VA_ARGS__}}

FAMILY(gpt_mlp,         true,  MLP,       GPT);
FAMILY(gpt_attention,   true,  ATTENTION, GPT);
FAMILY(gpt_block,       true,  BLOCK,     GPT);
FAMILY(gpt,             true,  MODEL,     GPT, WHOLE(48, 50304));
FAMILY(gpt_training,    true,  TRAINING,  GPT, WHOLE(12, 50304));
FAMILY(llama_mlp,       false, MLP,       LLAMA);
FAMILY(llama_attention, false, ATTENTION, LLAMA);
FAMILY(llama,           false, MODEL,     LLAMA, WHOLE(32, 32000));
/* clang-format on */
