/* Hugging Face's modules, and their tensors as views of a model's parameters. Loading and saving
 * share them. */
#ifndef MODELS_FILES_NAMES_H
#define MODELS_FILES_NAMES_H

#include "models/files/checkpoint.h"

/* Some outputs of a product. There are none if the role is no product's. */
typedef struct lm_rows_of_product {
    lm_product product;
    int64_t first, count;
} lm_rows_of_product;

lm_rows_of_product lm_rows_in_role(const lm_config *config, int64_t layer, lm_role role);

/* The other name is the one under the naming's other prefix. */
typedef struct lm_named_module {
    const char *name, *other_name;
    const lm_module *module;
    int64_t layer, expert;
} lm_named_module;

typedef struct lm_named_modules {
    lm_named_module *list; /* those that share a product follow each other */
    int64_t count;
} lm_named_modules;

/* All that a model of that config may have. */
lm_named_modules lm_name_modules(lm_work *work, const lm_family *family, const lm_config *config);

typedef struct lm_named_tensor {
    const char *name, *other_name;
    int rank;
    int64_t shape[2];
    int part_count;
    tern_tensor parts[2]; /* joined along their first axis */
} lm_named_tensor;

typedef struct lm_named_tensors {
    /* The table of tokens is first. A tied head is left out, as are quantised weights. */
    lm_named_tensor *list;
    int64_t count;
} lm_named_tensors;

/* Views of the values, or else of `stand_ins`: a tensor like each parameter, as its gradient is. */
lm_named_tensors lm_name_tensors(lm_work *work, const lm_family *family, const lm_model *model,
                                 const tern_tensor *stand_ins);

/* Whether a stored tensor is no part of the model. */
bool lm_is_skipped(const lm_family *family, const char *name);

#endif
