/* The stored tensors of the products that end up quantised: those of a quantised checkpoint, or
 * floats that are quantised as they load. */
#ifndef MODELS_FILES_QUANTIZED_H
#define MODELS_FILES_QUANTIZED_H

#include "models/files/names.h"
#include "models/files/safetensors.h"

typedef enum lm_array { LM_VALUES, LM_SCALE, LM_ZERO_POINT, LM_ARRAYS } lm_array;

/* What one module gives to a product. */
typedef struct lm_piece {
    const lm_stored_tensor *arrays[LM_ARRAYS], *group_index; /* floats have only values */
    int64_t outputs, first, count; /* the module's, and which of those are the product's */
    int64_t block;                 /* outputs that share a row of scales */
    bool is_transposed;            /* floats of [inputs, outputs] */
} lm_piece;

/* One product, or one expert's. */
typedef struct lm_stored_product {
    int64_t layer, expert;
    lm_product product;
    tern_weight_layout layout;
    lm_piece pieces[3];
    int piece_count;
} lm_stored_product;

typedef struct lm_stored_products {
    lm_stored_product *list;
    int64_t count;
} lm_stored_products;

/* An array has two axes. Along one, each element serves `outputs_each` outputs. */
typedef struct lm_array_shape {
    int64_t sizes[2];
    int outputs_axis, outputs_each;
} lm_array_shape;

lm_array_shape lm_array_shape_of(lm_array array, tern_weight_layout layout, lm_packing packing,
                                 int64_t outputs, int64_t inputs);

/* Checks and claims their tensors, and notes each one's packing in `config`. */
lm_stored_products lm_find_products(lm_work *work, const char *folder,
                                    const lm_stored_tensors *stored, const lm_checkpoint_info *info,
                                    lm_config *config, lm_packing asked);

/* Fills those products' weights, and waits. */
void lm_read_products(lm_work *work, const lm_stored_products *products, const lm_model *model);

#endif
