/* What a model is, apart from its weights. */
#ifndef MODELS_CONFIG_H
#define MODELS_CONFIG_H

#include <stdbool.h>
#include <tern/tern.h>

/* How a product's weight is quantised. With no kind, it isn't. */
typedef struct lm_packing {
    tern_weight_kind kind;
    int64_t group;
    bool has_zero_points, is_reordered;
} lm_packing;

/* The products of a layer, and then the model's head. */
typedef enum lm_product { LM_QKV, LM_OUT, LM_GATE, LM_UP, LM_DOWN, LM_ROUTER, LM_HEAD } lm_product;

/* Where layers may differ. */
typedef struct lm_layer_config {
    bool is_windowed;
    bool has_experts; /* in place of the one MLP */
    lm_packing packings[LM_HEAD];
} lm_layer_config;

typedef struct lm_config {
    int64_t vocabulary, width, layers;
    int64_t heads, kv_heads, head;  /* `head` is the size of one */
    int64_t hidden;                 /* the MLP's inner width */
    lm_layer_config *layer_configs; /* or NULL, for zeros */

    int64_t learned_positions; /* rows of GPT-2's table; with 0, the model has RoPE */
    /* Their `length` is unused. The second is for windowed layers, if it has a head_dim. */
    tern_rope_frequencies_args rope, window_rope;
    /* When a sequence grows past longrope's threshold, its earlier keys are made anew. */
    bool recomputes_keys;

    bool has_layer_norm; /* with a bias; otherwise RMSNorm, without */
    bool offsets_norms;  /* they multiply by 1 + weight */
    bool has_qk_norms;   /* of each head, before RoPE */
    bool has_post_norms; /* of the results of attention and the MLP, before the residual */
    float epsilon;
    tern_activation_kind activation;
    bool is_gated; /* the MLP is down(activation(gate x) * up x) */
    bool has_qkv_bias, has_out_bias, has_mlp_bias;
    bool interleaves_qkv;  /* each head's Q, K and V lie together; needs kv_heads == heads */
    bool scales_embedding; /* by the root of the width */
    bool ties_head;        /* the head's weight is the table of tokens */
    lm_packing head_packing;

    bool has_padding; /* a token whose row of the table gets no gradient from being looked up */
    int64_t padding_id;

    int64_t window;              /* keys that a windowed layer's query sees, its own included */
    float scale;                 /* of the scores, or TERN_ATTENTION_DEFAULT_SCALE */
    bool divides_scale_by_layer; /* by its number, from 1 */
    /* 0 for none. A pass leaves the cap of its logits to whatever reads them. */
    float attention_softcap, logit_softcap;

    int64_t experts, experts_per_token, expert_hidden;
    bool renormalizes_experts; /* a token's shares add up to 1 */

    double embedding_dropout, attention_dropout, residual_dropout;
} lm_config;

static inline int64_t lm_qkv_width(const lm_config *config) {
    return (config->heads + 2 * config->kv_heads) * config->head;
}

static inline lm_layer_config lm_layer_of(const lm_config *config, int64_t layer) {
    return config->layer_configs ? config->layer_configs[layer] : (lm_layer_config){0};
}

/* `experts` is 0 for a single weight, and `outputs` 0 if the layer has no such product. */
typedef struct lm_product_shape {
    int64_t outputs, inputs, experts;
    bool has_bias;
    lm_packing packing;
} lm_product_shape;

lm_product_shape lm_shape_of(const lm_config *config, int64_t layer, lm_product product);

#endif
