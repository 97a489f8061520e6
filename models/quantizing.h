/* Fills the quantised weights of a model. */
#ifndef MODELS_QUANTIZING_H
#define MODELS_QUANTIZING_H

#include "models/layers.h"

/* The way to quantise to `kind` with no data to guide it. */
lm_packing lm_usual_packing(tern_weight_kind kind);

/* Gives that packing to every layer's products, but for routers. The config has layer_configs. */
void lm_pack_layers(lm_config *config, lm_packing packing);

/* Room for one weight's temporaries after another's. It starts as zeros, and lasts as long as the
 * work that it grows in. */
typedef struct lm_arena {
    tern_tensor bytes;
    int64_t used; /* set it to 0 for the next weight */
} lm_arena;

tern_tensor lm_temporary(lm_work *work, lm_arena *arena, tern_dtype dtype, int rank,
                         const int64_t *shape);

/* `expert` counts only if the layer has several. `from` has all but the packed weight. */
void lm_pack(lm_work *work, const lm_linear *layer, int64_t expert, tern_pack_weight_args from);

/* From floats of [outputs, inputs], each rounded to the nearest value. */
void lm_quantize(lm_work *work, lm_arena *arena, const lm_linear *layer, int64_t expert,
                 const tern_tensor *weight);

#endif
