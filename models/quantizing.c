#include "models/quantizing.h"

lm_packing lm_usual_packing(tern_weight_kind kind) {
    return kind == TERN_INT4_WEIGHT ? (lm_packing){kind, 128, .has_zero_points = true}
                                    : (lm_packing){.kind = kind};
}

void lm_pack_layers(lm_config *config, lm_packing packing) {
    for (int64_t layer = 0; layer < config->layers; layer++)
        for (lm_product product = LM_QKV; product < LM_ROUTER; product++)
            config->layer_configs[layer].packings[product] = packing;
}

tern_tensor lm_temporary(lm_work *work, lm_arena *arena, tern_dtype dtype, int rank,
                         const int64_t *shape) {
    enum { ALIGNMENT = 256 };
    int64_t size = (int64_t)tern_dtype_size(dtype);
    for (int axis = 0; axis < rank; axis++) size *= shape[axis];
    size = lm_divide_up(size, ALIGNMENT) * ALIGNMENT;
    if (arena->used + size > *arena->bytes.shape) {
        int64_t room = lm_max(arena->used + size, *arena->bytes.shape * 3 / 2);
        arena->bytes = lm_tensor(work, TERN_U8, LM_SHAPE(room));
    }
    tern_tensor made = {0};
    if (!work->status)
        lm_ok(work, tern_tensor_dense(arena->bytes.buffer, arena->bytes.offset + arena->used, dtype,
                                      rank, shape, &made));
    arena->used += size;
    return made;
}

void lm_pack(lm_work *work, const lm_linear *layer, int64_t expert, tern_pack_weight_args from) {
    tern_tensor data = layer->weight.value;
    if (data.rank > 1) data = lm_selected(work, data, 0, expert);
    tern_packed_weight packed = layer->packed;
    packed.data = &data, from.packed = &packed;
    LM_CALL(work, pack_weight, &from);
}

void lm_quantize(lm_work *work, lm_arena *arena, const lm_linear *layer, int64_t expert,
                 const tern_tensor *weight) {
    const tern_packed_weight *p = &layer->packed;
    int64_t groups = p->group ? lm_divide_up(p->inputs, p->group) : 1;
    tern_dtype dtype = p->kind == TERN_FP8_WEIGHT ? TERN_E4M3 : TERN_I8;
    tern_tensor values = lm_temporary(work, arena, dtype, LM_SHAPE(p->outputs, p->inputs));
    tern_tensor scale = lm_temporary(work, arena, p->dtype, LM_SHAPE(p->outputs, groups));
    tern_tensor zero_point = lm_temporary(work, arena, TERN_I8, LM_SHAPE(p->outputs, groups));

    tern_quantized quantized = TERN_QUANTIZED_INIT;
    tern_pack_weight_args pack = TERN_PACK_WEIGHT_ARGS_INIT;
    quantized.values = pack.values = &values, quantized.scale = pack.scale = &scale;
    if (p->has_zero_points) quantized.zero_point = pack.zero_point = &zero_point;
    quantized.group = p->group, quantized.is_int4 = p->kind == TERN_INT4_WEIGHT;
    tern_quantize_args args = TERN_QUANTIZE_ARGS_INIT;
    args.x = weight, args.quantized = &quantized;
    LM_CALL(work, quantize, &args);
    lm_pack(work, layer, expert, pack);
}
