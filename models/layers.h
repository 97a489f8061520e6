/* The layers of GPT-2 and Llama, forward and backward. Tokens are one axis: x is [B * T, width].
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
    lm_parameter weight, bias; /* [outputs, inputs] and [outputs] */
} lm_linear;

typedef struct lm_norm {
    lm_parameter weight, bias;
} lm_norm;

typedef struct lm_attention {
    lm_linear qkv, out; /* qkv's outputs are all Q, all K and all V, unless interleaved */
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

lm_parameter lm_add_parameter(lm_work *work, lm_weights *weights, int rank, const int64_t *shape);
lm_linear lm_add_linear(lm_work *work, lm_weights *weights, int64_t inputs, int64_t outputs,
                        bool has_bias);
lm_norm lm_add_norm(lm_work *work, lm_weights *weights, const lm_config *config);
lm_attention lm_add_attention(lm_work *work, lm_weights *weights, const lm_config *config);
lm_mlp lm_add_mlp(lm_work *work, lm_weights *weights, const lm_config *config);
lm_block lm_add_block(lm_work *work, lm_weights *weights, const lm_config *config);

/* What the layers of one pass share. */
typedef struct lm_setting {
    const lm_config *config;
    tern_dtype dtype;
    int64_t batch, length;
    bool has_backward;
    bool drops;
    tern_randomness randomness; /* its site is that of the embeddings, and the layers' follow */

    tern_tensor positions;   /* [batch, length] */
    tern_tensor key_counts;  /* [batch], if attention reads the cache */
    tern_tensor frequencies; /* these four for RoPE */
    float *host_frequencies;
    int64_t rotated;
    float rope_scale;

    /* Backward's temporaries. A layer is done with them when it returns. */
    tern_tensor ddropped, dnormed, dmixed, dqkv, dup, dgate;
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

typedef struct lm_attention_state {
    tern_tensor qkv, mixed, lse;
} lm_attention_state;

typedef struct lm_mlp_state {
    tern_tensor gate, up, hidden;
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

/* One layer's keys and values, each [batch, kv_heads, capacity, head]. */
typedef struct lm_layer_cache {
    tern_tensor k, v;
} lm_layer_cache;

/* A layer in a pass. Its number picks its dropout sites, its window and its scale. */
typedef struct lm_place {
    const lm_setting *setting;
    int layer;
    const lm_layer_cache *cache; /* or NULL */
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

/* The output is the state's. dx gets `dresidual` too, which may be NULL or dx itself. */
void lm_norm_forward(lm_work *work, const lm_config *config, const lm_norm *layer,
                     const lm_norm_state *state, const tern_tensor *x);
void lm_norm_backward(lm_work *work, const lm_config *config, const lm_norm *layer,
                      const lm_norm_state *state, const tern_tensor *x, const tern_tensor *dout,
                      const tern_tensor *dresidual, const tern_tensor *dx);

/* out = dropout(layer(x)) + residual, which may be NULL or out itself. */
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

/* out may be x if there is no backward, and dx may be dout. */
void lm_block_forward(lm_work *work, lm_place place, const lm_block *block,
                      const lm_block_state *state, const tern_tensor *x, const tern_tensor *out);
void lm_block_backward(lm_work *work, lm_place place, const lm_block *block,
                       const lm_block_state *state, const tern_tensor *x, const tern_tensor *dout,
                       const tern_tensor *dx);

#endif
