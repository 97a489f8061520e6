/* The families of Hugging Face models, as data: transformers' defaults, the keys that each one's
 * config.json may have, and the names of its tensors. */
#ifndef MODELS_FILES_FAMILY_H
#define MODELS_FILES_FAMILY_H

#include "models/config.h"

typedef enum lm_role {
    LM_NO_ROLE,
    LM_TOKENS,
    LM_POSITIONS,
    LM_FINAL_NORM,
    LM_HEAD_ROWS,
    /* The rest are in each block. */
    LM_ATTENTION_NORM,
    LM_QUERY_NORM,
    LM_KEY_NORM,
    LM_ATTENTION_POST_NORM,
    LM_MLP_NORM,
    LM_MLP_POST_NORM,
    LM_QKV_ROWS,
    LM_QUERY_ROWS,
    LM_KEY_ROWS,
    LM_VALUE_ROWS,
    LM_OUT_ROWS,
    LM_GATE_ROWS,
    LM_UP_ROWS,
    LM_DOWN_ROWS,
    LM_ROUTER_ROWS
} lm_role;

/* It has a `.weight`, and a `.bias`, where the model has those. */
typedef struct lm_module {
    const char *name;
    lm_role parts[2];
    bool is_transposed; /* its weight is [inputs, outputs] */
    bool is_experts;    /* each expert has one, under the naming's `experts` and its number */
} lm_module;

typedef struct lm_naming {
    /* A model that was saved without its head has the other prefix. The head has neither. */
    const char *prefix, *other_prefix, *head_prefix, *blocks, *experts;
    const lm_module *modules[2]; /* each list ends with one that has no name */
    const char *skipped[3];      /* patterns, of tensors that are no part of the model */
} lm_naming;

typedef struct lm_family {
    const char *model_type, *with_head, *without_head;
    const lm_naming *naming;
    const char *inner; /* the object that has the keys, in a model of text and more */

    /* Separated by blanks: the keys that it reads beyond those that all do, and the keys whose null
     * means what leaving them out does. */
    const char *keys, *nullable;
    const char *activation_key, *activation;

    /* Defaults. With 0, kv_heads is heads, and the head's size is the width over those. */
    lm_config config;
    int64_t max_positions, original_max_positions, query_scalar;
    double theta, window_theta;

    /* Unless layer_types says otherwise, each layer has the window, or all from this one on, or all
     * but the last of each period. */
    int64_t max_window_layers, window_period;
    bool ignores_window;      /* in transformers' masks, though not in its cache */
    bool calls_longrope_yarn; /* or su */
    bool rotates_parts;       /* of heads, by partial_rotary_factor */
} lm_family;

/* Ends with one that has no model_type. */
extern const lm_family lm_families[];

bool lm_has_word(const char *words, const char *word);

#endif
