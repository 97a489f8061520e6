/* Hugging Face folders: config.json, and safetensors whole or sharded. */
#ifndef MODELS_FILES_CHECKPOINT_H
#define MODELS_FILES_CHECKPOINT_H

#include "models/model.h"

typedef enum lm_family { LM_GPT2, LM_LLAMA, LM_QWEN2, LM_MISTRAL, LM_PHI3 } lm_family;

/* What a folder says that is no part of the model's arithmetic. */
typedef struct lm_checkpoint_info {
    lm_family family;
    tern_dtype dtype; /* the config's, or 0 */
    int64_t max_positions;
    const int64_t *eos_ids; /* those that end a sequence; generation_config.json's win */
    int64_t eos_count;
    const char *decoding_settings; /* the names of any that would alter greedy tokens, or NULL */
} lm_checkpoint_info;

/* The arrays in `config` and `info` last as long as `work`. It needs no device. */
void lm_read_config(lm_work *work, const char *folder, lm_config *config, lm_checkpoint_info *info);

/* Fills every parameter's value, converting dtypes, and waits. */
void lm_load_weights(lm_work *work, const char *folder, const lm_checkpoint_info *info,
                     lm_model *model);

/* Fails unless lm_save_checkpoint may write `folder`: it is new, empty, or a checkpoint and nothing
 * else, and the folder above it is writable. */
void lm_check_destination(lm_work *work, const char *folder);

/* Fails unless lm_save_checkpoint can read the files that it would copy from `source_folder`. */
void lm_check_source(lm_work *work, const char *source_folder);

/* Saves a folder that transformers loads, with the config, tokenizer and generation files of
 * `source_folder`. It appears whole or not at all, and one that it replaces stays until then. With
 * `gradients`, each parameter's gradient takes the place of its value. */
void lm_save_checkpoint(lm_work *work, const char *source_folder, const char *folder,
                        const lm_checkpoint_info *info, const lm_model *model, bool gradients);

#endif
