/* A transformer's layers, forward and backward. Tokens are one axis: x is [B * T, width].
 * Weights are apart from activations, so that one model serves passes of several sizes. */
#ifndef MODELS_LAYERS_H
#define MODELS_LAYERS_H

#include "models/config.h"
#include "models/work.h"

/* `value` has no dtype if the layer lacks it, and `gradient` none if the model has no backward. */
typedef struct lm_parameter {
    tern_tensor value, gradient;
    int64_t index; /* in the list of lm_weights */
} lm_parameter;

typedef struct lm_linear {
    lm_parameter weight, bias; /* [outputs, inputs], or one such for each expert, and [outputs] */
    tern_packed_weight packed; /* if it has a size. The weight is then its data */
} lm_linear;

typedef struct lm_norm {
    lm_parameter weight, bias;
    tern_tensor factor; /* the weight, or else 1 + weight in f32, as lm_offset_norm left it */
} lm_norm;

typedef struct lm_attention {
    lm_linear qkv, out; /* qkv's outputs are all Q, all K and all V, unless interleaved */
    lm_norm q_norm, k_norm, post_norm;
} lm_attention;

typedef struct lm_mlp {
    lm_linear gate, up, down, router;
    lm_norm post_norm;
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

lm_parameter lm_add_parameter(lm_work *work, lm_weights *weights, int rank, const int64_t *shape);
lm_linear lm_add_linear(lm_work *work, lm_weights *weights, lm_product_shape shape);
lm_norm lm_add_norm(lm_work *work, lm_weights *weights, const lm_config *config, int64_t width);
lm_attention lm_add_attention(lm_work *work, lm_weights *weights, const lm_config *config,
                              int layer);
lm_mlp lm_add_mlp(lm_work *work, lm_weights *weights, const lm_config *config, int layer);
lm_block lm_add_block(lm_work *work, lm_weights *weights, const lm_config *config, int layer);

/* Brings the factor of an offset norm up to date with its weight. */
void lm_offset_norm(lm_work *work, const lm_config *config, const lm_norm *layer);

/* One layer's keys and values: pools of [pages, kv_heads, page, head]. */
typedef struct lm_layer_cache {
    tern_tensor k, v;
} lm_layer_cache;

/* Where attention finds the earlier keys of some sequences, and puts its own. */
typedef struct lm_paging {
    const lm_layer_cache *layers;
    tern_tensor table, key_counts;
    tern_tensor query_starts; /* if the sequences are packed into one sample */
} lm_paging;

typedef struct lm_rotation {
    tern_tensor frequencies;
    float *host_frequencies;
    int64_t rotated;
    float scale;
} lm_rotation;

/* What the layers of one pass share. */
typedef struct lm_setting {
    const lm_config *config;
    tern_dtype dtype;
    int64_t batch, length;
    bool has_backward;
    bool drops;
    tern_randomness randomness; /* its site is that of the embeddings, and the layers' follow */

    const lm_paging *paging; /* or NULL */
    bool fuses_norms;        /* into the products that follow them, which suits a few rows */

    tern_tensor positions; /* [batch, length] */
    lm_rotation rotation, window_rotation;

    /* Backward's temporaries. A layer is done with them when it returns. */
    tern_tensor dprojected, dnormed, dmixed, dqkv, dup, dgate;
} lm_setting;

/* `randomness` may be NULL. Positions start as 0, 1, 2 ... in each sequence. */
lm_setting lm_create_setting(lm_work *work, const lm_config *config, tern_dtype dtype,
                             int64_t batch, int64_t length, bool has_backward,
                             const tern_randomness *randomness);

/* For a largest position of `length` - 1. It waits. */
void lm_set_frequencies(lm_work *work, lm_setting *setting, int64_t length);

/* A tensor with a row for each token. */
tern_tensor lm_rows(lm_work *work, const lm_setting *setting, int64_t width);

/* Drops from x into out, which may be x. Returns out, or x if there is nothing to drop. */
const tern_tensor *lm_dropout(lm_work *work, const lm_setting *setting, double rate, int site,
                              const tern_tensor *x, const tern_tensor *out);

/* What a layer's forward leaves for its backward. Layers with no backward may share one. */
typedef struct lm_norm_state {
    tern_tensor out, mean, rstd;
} lm_norm_state;

/* `projected` is the input of a post-norm. */
typedef struct lm_attention_state {
    tern_tensor qkv, mixed, lse, projected;
    tern_tensor normed_qk, q_rstd, k_rstd; /* the first is like qkv, which it is if it may be */
    lm_norm_state post_norm;
} lm_attention_state;

/* A token has a row in the last three for each of its experts. */
typedef struct lm_experts_state {
    tern_tensor logits, indices, shares, places, group_ends;
    tern_tensor rows, gate, hidden;
} lm_experts_state;

typedef struct lm_mlp_state {
    tern_tensor gate, up, hidden, projected;
    lm_norm_state post_norm;
    lm_experts_state experts;
} lm_mlp_state;

typedef struct lm_block_state {
    lm_norm_state attention_norm, mlp_norm;
    lm_attention_state attention;
    lm_mlp_state mlp;
    tern_tensor middle;
} lm_block_state;

lm_norm_state lm_create_norm_state(lm_work *work, const lm_setting *setting, int64_t rows);
lm_attention_state lm_create_attention_state(lm_work *work, const lm_setting *setting);
lm_mlp_state lm_create_mlp_state(lm_work *work, const lm_setting *setting);
lm_block_state lm_create_block_state(lm_work *work, const lm_setting *setting);

/* A layer in a pass. Its number picks its dropout sites, its window, its scale and its cache. */
typedef struct lm_place {
    const lm_setting *setting;
    int layer;
    const lm_norm *norm; /* if the layer's first products are to apply one to x */
} lm_place;

/* `gemm` has the output and whatever is fused with it. Backward overwrites the layer's gradients,
 * and its `gemm` is for dx. */
void lm_linear_forward(lm_work *work, const lm_linear *layer, const tern_tensor *x,
                       tern_gemm_args gemm);
void lm_linear_backward(lm_work *work, const lm_linear *layer, const tern_tensor *x,
                        const tern_tensor *dout, tern_gemm_args gemm);

static inline tern_gemm_args lm_into(const tern_tensor *out) {
    tern_gemm_args gemm = TERN_GEMM_ARGS_INIT;
    gemm.out = out;
    return gemm;
}

/* The same, for a product that first applies `norm`, which may be NULL, to x. */
tern_gemm_args lm_normed_into(const lm_config *config, const lm_norm *norm, const tern_tensor *out);

/* The output is the state's. dx gets `dresidual` too, which may be NULL or dx itself. */
void lm_norm_forward(lm_work *work, const lm_config *config, const lm_norm *layer,
                     const lm_norm_state *state, const tern_tensor *x);
void lm_norm_backward(lm_work *work, const lm_config *config, const lm_norm *layer,
                      const lm_norm_state *state, const tern_tensor *x, const tern_tensor *dout,
                      const tern_tensor *dresidual, const tern_tensor *dx);

/* out = dropout(layer(x)) + residual, which may be out itself, or NULL if there is no post-norm. */
void lm_attention_forward(lm_work *work, lm_place place, const lm_attention *layer,
                          const lm_attention_state *state, const tern_tensor *x,
                          const tern_tensor *residual, const tern_tensor *out);
void lm_attention_backward(lm_work *work, lm_place place, const lm_attention *layer,
                           const lm_attention_state *state, const tern_tensor *x,
                           const tern_tensor *dout, const tern_tensor *dx);
void lm_mlp_forward(lm_work *work, lm_place place, const lm_mlp *layer, const lm_mlp_state *state,
                    const tern_tensor *x, const tern_tensor *residual, const tern_tensor *out);
void lm_mlp_backward(lm_work *work, lm_place place, const lm_mlp *layer, const lm_mlp_state *state,
                     const tern_tensor *x, const tern_tensor *dout, const tern_tensor *dx);

/* The MLP of a layer that has experts. It has no backward. */
void lm_experts_forward(lm_work *work, const lm_config *config, const lm_mlp *layer,
                        const lm_experts_state *state, const tern_tensor *x,
                        const tern_tensor *residual, const tern_tensor *out);

/* out may be x if there is no backward, and dx may be dout. */
void lm_block_forward(lm_work *work, lm_place place, const lm_block *block,
                      const lm_block_state *state, const tern_tensor *x, const tern_tensor *out);
void lm_block_backward(lm_work *work, lm_place place, const lm_block *block,
                       const lm_block_state *state, const tern_tensor *x, const tern_tensor *dout,
                       const tern_tensor *dx);

#endif
