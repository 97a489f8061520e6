#include "models/layers.h"

static lm_parameter add_tensor(lm_work *work, lm_weights *weights, tern_dtype dtype, int rank,
                               const int64_t *shape) {
    lm_parameter made = {.value = lm_tensor(work, dtype, rank, shape), .index = weights->count};
    if (weights->gradient_dtype)
        made.gradient = lm_tensor(work, weights->gradient_dtype, rank, shape);
    if (work->status) return made;
    if (weights->count == weights->capacity)
        weights->list = lm_grow(work, weights->list, &weights->capacity, sizeof made);
    return weights->list[weights->count++] = made;
}

lm_parameter lm_add_parameter(lm_work *work, lm_weights *weights, int rank, const int64_t *shape) {
    return add_tensor(work, weights, weights->dtype, rank, shape);
}

/* Its bytes are a parameter like any other, so that they are counted and found. */
static lm_linear add_packed(lm_work *work, lm_weights *weights, lm_product_shape s) {
    lm_linear layer = {.packed = TERN_PACKED_WEIGHT_INIT};
    tern_packed_weight *p = &layer.packed;
    p->outputs = s.outputs, p->inputs = s.inputs, p->dtype = weights->dtype;
    p->kind = s.packing.kind, p->group = s.packing.group;
    p->has_zero_points = s.packing.has_zero_points, p->is_reordered = s.packing.is_reordered;
    int64_t bytes = 0;
    lm_ok(work, tern_packed_bytes(p, &bytes));
    layer.weight = s.experts ? add_tensor(work, weights, TERN_U8, LM_SHAPE(s.experts, bytes))
                             : add_tensor(work, weights, TERN_U8, LM_SHAPE(bytes));
    return layer;
}

lm_linear lm_add_linear(lm_work *work, lm_weights *weights, lm_product_shape s) {
    lm_linear layer = {0};
    if (!s.outputs) return layer;
    if (s.packing.kind)
        layer = add_packed(work, weights, s);
    else if (s.experts)
        layer.weight = lm_add_parameter(work, weights, LM_SHAPE(s.experts, s.outputs, s.inputs));
    else
        layer.weight = lm_add_parameter(work, weights, LM_SHAPE(s.outputs, s.inputs));
    if (s.has_bias) layer.bias = lm_add_parameter(work, weights, LM_SHAPE(s.outputs));
    return layer;
}

lm_norm lm_add_norm(lm_work *work, lm_weights *weights, const lm_config *c, int64_t width) {
    lm_norm layer = {.weight = lm_add_parameter(work, weights, LM_SHAPE(width))};
    if (c->has_layer_norm) layer.bias = lm_add_parameter(work, weights, LM_SHAPE(width));
    layer.factor =
        c->offsets_norms ? lm_tensor(work, TERN_F32, LM_SHAPE(width)) : layer.weight.value;
    return layer;
}

void lm_offset_norm(lm_work *work, const lm_config *c, const lm_norm *layer) {
    if (!c->offsets_norms || !layer->factor.dtype) return;
    lm_fill(work, &layer->factor, 1);
    lm_add(work, &layer->factor, &layer->weight.value, &layer->factor);
}

lm_attention lm_add_attention(lm_work *work, lm_weights *weights, const lm_config *c, int layer) {
    lm_attention made = {.qkv = lm_add_linear(work, weights, lm_shape_of(c, layer, LM_QKV))};
    made.out = lm_add_linear(work, weights, lm_shape_of(c, layer, LM_OUT));
    if (c->has_qk_norms) {
        made.q_norm = lm_add_norm(work, weights, c, c->head);
        made.k_norm = lm_add_norm(work, weights, c, c->head);
    }
    if (c->has_post_norms) made.post_norm = lm_add_norm(work, weights, c, c->width);
    return made;
}

lm_mlp lm_add_mlp(lm_work *work, lm_weights *weights, const lm_config *c, int layer) {
    lm_mlp made = {.router = lm_add_linear(work, weights, lm_shape_of(c, layer, LM_ROUTER))};
    made.gate = lm_add_linear(work, weights, lm_shape_of(c, layer, LM_GATE));
    made.up = lm_add_linear(work, weights, lm_shape_of(c, layer, LM_UP));
    made.down = lm_add_linear(work, weights, lm_shape_of(c, layer, LM_DOWN));
    if (c->has_post_norms) made.post_norm = lm_add_norm(work, weights, c, c->width);
    return made;
}

lm_block lm_add_block(lm_work *work, lm_weights *weights, const lm_config *c, int layer) {
    lm_block block;
    block.attention_norm = lm_add_norm(work, weights, c, c->width);
    block.attention = lm_add_attention(work, weights, c, layer);
    block.mlp_norm = lm_add_norm(work, weights, c, c->width);
    block.mlp = lm_add_mlp(work, weights, c, layer);
    return block;
}
