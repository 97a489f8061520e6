/* Hugging Face's tensors, as views of a model's parameters. Loading and saving share them. */
#ifndef MODELS_FILES_NAMES_H
#define MODELS_FILES_NAMES_H

#include "models/files/checkpoint.h"

#define LM_HEAD_NAME "lm_head.weight"

typedef struct lm_named_tensor {
    const char *name;
    const char *bare_name; /* as a model without a head has it: no `model.` or `transformer.` */
    int rank;
    int64_t shape[2];
    int part_count;
    tern_tensor parts[2]; /* joined along their first axis */
} lm_named_tensor;

typedef struct lm_named_tensors {
    lm_named_tensor *list; /* the table of tokens is first; a tied head is left out */
    int64_t count;
} lm_named_tensors;

/* Views of the values, or else of `stand_ins`: a tensor like each parameter, as its gradient is. */
lm_named_tensors lm_name_tensors(lm_work *work, lm_family family, const lm_model *model,
                                 const tern_tensor *stand_ins);

/* Whether it is a constant that older versions of transformers saved with the weights. */
bool lm_is_buffer_name(lm_family family, const char *name);

#endif
