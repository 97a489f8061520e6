/* What a model is, apart from its weights. */
#ifndef MODELS_CONFIG_H
#define MODELS_CONFIG_H

#include <stdbool.h>
#include <tern/tern.h>

typedef struct lm_config {
    int64_t vocabulary, width, layers;
    int64_t heads, kv_heads, head; /* `head` is the size of one */
    int64_t hidden;                /* the MLP's inner width */

    int64_t learned_positions;       /* rows of GPT-2's table; with 0, the model has RoPE */
    tern_rope_frequencies_args rope; /* its `length` is unused */

    bool has_layer_norm; /* with a bias; otherwise RMSNorm, without */
    float epsilon;
    tern_activation_kind activation;
    bool is_gated; /* the MLP is down(activation(gate x) * up x) */
    bool has_qkv_bias, has_out_bias, has_mlp_bias;
    bool interleaves_qkv; /* each head's Q, K and V lie together; needs kv_heads == heads */
    bool ties_head;       /* the head's weight is the table of tokens */

    bool has_padding; /* a token whose row of the table gets no gradient from being looked up */
    int64_t padding_id;

    int64_t window;               /* keys that a query sees, its own included; 0 for all */
    int64_t first_windowed_layer; /* those before it see all */
    float scale;                  /* of the scores, or TERN_ATTENTION_DEFAULT_SCALE */
    bool divides_scale_by_layer;  /* by its number, from 1 */

    double embedding_dropout, attention_dropout, residual_dropout;
} lm_config;

static inline int64_t lm_qkv_width(const lm_config *config) {
    return (config->heads + 2 * config->kv_heads) * config->head;
}

#endif
