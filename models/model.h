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

/* What that would take of a device. */
uint64_t lm_model_bytes(const lm_config *config, tern_dtype dtype, tern_dtype gradient_dtype);

const lm_linear *lm_linear_of(const lm_model *model, int64_t layer, lm_product product);

/* After its weights have changed: brings up to date what follows from them. */
void lm_offset_norms(lm_work *work, const lm_model *model);

typedef struct lm_pass_options {
    int64_t batch, length;
    bool has_backward;
    /* Optional, and without it nothing is dropped. The pass numbers the sites itself, and
     * takes sample_offset to count sequences. */
    const tern_randomness *randomness;
    /* Optional, and not with a backward. The tokens then continue the sequences of a cache, and
     * join them there. It is read at each lm_forward. Packed tokens only fill the cache, and get no
     * logits; the others are one for each sequence. */
    const lm_paging *paging;
} lm_pass_options;

typedef struct lm_pass {
    const lm_model *model;
    lm_pass_options options;
    /* Inputs, all i32 and dense. */
    tern_tensor ids; /* [batch, length] */
    /* [batch, length]; they start as 0, 1, 2 ... in each sequence. With a cache, only packed tokens
     * with learned positions need them. */
    tern_tensor positions;
    tern_tensor logits; /* [batch * length, vocabulary]. Rows may be padded */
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
