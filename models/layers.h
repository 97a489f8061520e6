/* The layers of GPT-2 and Llama, forward and backward. Tokens are one axis: x is [B * T, width].
 * Weights are apart from activations, so that one model serves passes of several sizes. */
#ifndef MODELS_LAYERS_H
#define MODELS_LAYERS_H

#include "models/config.h"
#include "models/work.h"

/* `value` has no dtype if the layer lacks it, and `gradient` none if the model has no backward. */
typedef struct lm_parameter {
    tern_tensor value, gradient;
} lm_parameter;

typedef struct lm_linear {
    lm_parameter weight, bias; /* [outputs, inputs] and [outputs] */
} lm_linear;

typedef struct lm_norm {
    lm_parameter weight, bias;
} lm_norm;

typedef struct lm_attention {
    lm_linear qkv, out; /* qkv's outputs are all Q, all K, and then all V */
} lm_attention;

typedef struct lm_mlp {
    lm_linear gate, up, down;
} lm_mlp;

typedef struct lm_block {
    lm_norm attention_norm, mlp_norm;
    lm_attention attention;
    lm_mlp mlp;
} lm_block;

/* All the parameters that were made with it, each once, for optimisers and the like. */
typedef struct lm_weights {
    tern_dtype dtype;          /* of values, and of activations */
    tern_dtype gradient_dtype; /* or 0 */
    lm_parameter *list;
    int64_t count, capacity;
} lm_weights;

#endif
