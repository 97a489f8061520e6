#include "bench/workloads/weights.h"

#include "models/quantizing.h"

#include <math.h>

void draw(fixture *fx, const tern_tensor *out, tern_distribution distribution, float scale,
          float shift) {
    tern_randomness randomness = TERN_RANDOMNESS_INIT;
    randomness.seed = ++fx->seed;
    tern_random_fill_args args = TERN_RANDOM_FILL_ARGS_INIT;
    args.out = out, args.randomness = &randomness;
    args.distribution = distribution, args.scale = scale, args.shift = shift;
    if (lm_given(out)) LM_CALL(&fx->work, random_fill, &args);
}

static void start_packed(fixture *fx, const lm_linear *layer, float bound) {
    const tern_packed_weight *p = &layer->packed;
    lm_work passing = lm_branch(&fx->work);
    tern_tensor floats = lm_tensor(&passing, p->dtype, LM_SHAPE(p->outputs, p->inputs));
    draw(fx, &floats, TERN_UNIFORM, 2 * bound, -bound);
    lm_quantize(&passing, &(lm_arena){0}, layer, 0, &floats);
    lm_join(&fx->work, &passing);
}

/* Weights start as PyTorch's do, since the values decide how much power a product draws. */
static void start_linear(fixture *fx, const lm_linear *layer) {
    if (!lm_given(&layer->weight.value)) return;
    const tern_packed_weight *packed = &layer->packed;
    float bound = 1 / sqrtf((float)(packed->size ? packed->inputs : layer->weight.value.shape[1]));
    if (packed->size)
        start_packed(fx, layer, bound);
    else
        draw(fx, &layer->weight.value, TERN_UNIFORM, 2 * bound, -bound);
    draw(fx, &layer->bias.value, TERN_UNIFORM, 2 * bound, -bound);
}

static void start_norm(fixture *fx, const lm_norm *layer) {
    draw(fx, &layer->weight.value, TERN_UNIFORM, 0, 1);
    draw(fx, &layer->bias.value, TERN_UNIFORM, 0, 0);
}

void start_block(fixture *fx, const lm_block *b) {
    start_norm(fx, &b->attention_norm), start_norm(fx, &b->mlp_norm);
    start_linear(fx, &b->attention.qkv), start_linear(fx, &b->attention.out);
    start_linear(fx, &b->mlp.gate), start_linear(fx, &b->mlp.up), start_linear(fx, &b->mlp.down);
}

void start_model(fixture *fx, const lm_model *m, float deviation) {
    if (fx->work.status) return;
    draw(fx, &m->tokens.value, TERN_NORMAL, deviation, 0);
    draw(fx, &m->positions.value, TERN_NORMAL, deviation, 0);
    for (int64_t i = 0; i < m->config.layers; i++) start_block(fx, &m->blocks[i]);
    start_norm(fx, &m->norm);
    if (!m->config.ties_head) start_linear(fx, &m->head);
}
