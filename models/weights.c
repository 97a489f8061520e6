#include "models/layers.h"

lm_parameter lm_add_parameter(lm_work *work, lm_weights *weights, int rank, const int64_t *shape) {
    lm_parameter made = {.value = lm_tensor(work, weights->dtype, rank, shape),
                         .index = weights->count};
    if (weights->gradient_dtype)
        made.gradient = lm_tensor(work, weights->gradient_dtype, rank, shape);
    if (work->status) return made;
    if (weights->count == weights->capacity)
        weights->list = lm_grow(work, weights->list, &weights->capacity, sizeof made);
    return weights->list[weights->count++] = made;
}

lm_linear lm_add_linear(lm_work *work, lm_weights *weights, int64_t inputs, int64_t outputs,
                        bool has_bias) {
    lm_linear layer = {.weight = lm_add_parameter(work, weights, LM_SHAPE(outputs, inputs))};
    if (has_bias) layer.bias = lm_add_parameter(work, weights, LM_SHAPE(outputs));
    return layer;
}

lm_norm lm_add_norm(lm_work *work, lm_weights *weights, const lm_config *c) {
    lm_norm layer = {.weight = lm_add_parameter(work, weights, LM_SHAPE(c->width))};
    if (c->has_layer_norm) layer.bias = lm_add_parameter(work, weights, LM_SHAPE(c->width));
    return layer;
}

lm_attention lm_add_attention(lm_work *work, lm_weights *weights, const lm_config *c) {
    lm_attention layer;
    layer.qkv = lm_add_linear(work, weights, c->width, lm_qkv_width(c), c->has_qkv_bias);
    layer.out = lm_add_linear(work, weights, c->heads * c->head, c->width, c->has_out_bias);
    return layer;
}

lm_mlp lm_add_mlp(lm_work *work, lm_weights *weights, const lm_config *c) {
    lm_mlp layer = {0};
    if (c->is_gated)
        layer.gate = lm_add_linear(work, weights, c->width, c->hidden, c->has_mlp_bias);
    layer.up = lm_add_linear(work, weights, c->width, c->hidden, c->has_mlp_bias);
    layer.down = lm_add_linear(work, weights, c->hidden, c->width, c->has_mlp_bias);
    return layer;
}

lm_block lm_add_block(lm_work *work, lm_weights *weights, const lm_config *c) {
    lm_block block;
    block.attention_norm = lm_add_norm(work, weights, c);
    block.attention = lm_add_attention(work, weights, c);
    block.mlp_norm = lm_add_norm(work, weights, c);
    block.mlp = lm_add_mlp(work, weights, c);
    return block;
}
