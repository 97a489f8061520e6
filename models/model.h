/* A whole model, and passes through it. A pass has all its memory from the start, and its calls
 * only enqueue work, so they can be recorded in a graph. Its inputs and results are device tensors.
 */
#ifndef MODELS_MODEL_H
#define MODELS_MODEL_H

#include "models/layers.h"

typedef struct lm_model {
    lm_config config;
    lm_weights weights;
    lm_parameter tokens, positions; /* [vocabulary, width] and [learned_positions, width] */
    lm_block *blocks;
    lm_norm norm;
    lm_linear head; /* if it is tied, its weight is `tokens` */
} lm_model;

/* Its weights are not initialised. With a `gradient_dtype` of 0 it has no backward. */
lm_model *lm_create_model(lm_work *work, const lm_config *config, tern_dtype dtype,
                          tern_dtype gradient_dtype);

/* Each layer's keys and values, for `batch` sequences of up to `capacity` tokens. */
typedef struct lm_cache lm_cache;
lm_cache *lm_create_cache(lm_work *work, const lm_model *model, int64_t batch, int64_t capacity);

typedef struct lm_pass_options {
    int64_t batch, length;
    bool has_backward;
    /* Optional, and without it nothing is dropped. The pass numbers the sites itself, and
     * takes sample_offset to count sequences. */
    const tern_randomness *randomness;
    /* Optional. The pass puts each token's keys and values there, at its position. */
    lm_cache *cache;
    /* It attends to the cache, up to `key_counts`. Otherwise its tokens are all there are. */
    bool continues;
    /* It finds logits only for the rows in `picks`. Not with a backward. */
    bool picks_rows;
} lm_pass_options;

typedef struct lm_pass {
    const lm_model *model;
    lm_pass_options options;
    /* Inputs, all i32 and dense. */
    tern_tensor ids;        /* [batch, length] */
    tern_tensor positions;  /* [batch, length]; they start as 0, 1, 2 ... in each sequence */
    tern_tensor key_counts; /* [batch], if it continues: this pass's tokens included */
    tern_tensor picks;      /* [batch], if it picks rows: indices among the batch * length tokens */
    /* [batch * length, vocabulary], or [batch, vocabulary] if it picks rows. Rows may be padded. */
    tern_tensor logits;
    struct lm_activations *activations;
} lm_pass;

lm_pass *lm_create_pass(lm_work *work, const lm_model *model, lm_pass_options options);

/* Dynamic and longrope frequencies depend on the largest position + 1, which a new pass takes to be
 * its length. This sets another, and waits. */
void lm_set_rope_length(lm_work *work, lm_pass *pass, int64_t length);

/* From ids to logits. */
void lm_forward(lm_work *work, const lm_pass *pass);

/* Overwrites every gradient. `dlogits` may be pass->logits, as tern_cross_entropy leaves it. */
void lm_backward(lm_work *work, const lm_pass *pass, const tern_tensor *dlogits);

#endif
