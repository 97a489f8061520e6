#include "models/config.h"

lm_product_shape lm_shape_of(const lm_config *c, int64_t layer, lm_product product) {
    if (product == LM_HEAD)
        return (lm_product_shape){c->ties_head ? 0 : c->vocabulary, c->width,
                                  .packing = c->head_packing};
    lm_layer_config own = lm_layer_of(c, layer);
    int64_t experts = own.has_experts ? c->experts : 0;
    int64_t hidden = experts ? c->expert_hidden : c->hidden;
    lm_product_shape shapes[] = {
        [LM_QKV] = {lm_qkv_width(c), c->width, .has_bias = c->has_qkv_bias},
        [LM_OUT] = {c->width, c->heads * c->head, .has_bias = c->has_out_bias},
        [LM_GATE] = {c->is_gated ? hidden : 0, c->width, experts, .has_bias = c->has_mlp_bias},
        [LM_UP] = {hidden, c->width, experts, .has_bias = c->has_mlp_bias},
        [LM_DOWN] = {c->width, hidden, experts, .has_bias = c->has_mlp_bias},
        [LM_ROUTER] = {experts, c->width, .has_bias = false}};
    shapes[product].packing = own.packings[product];
    return shapes[product];
}
