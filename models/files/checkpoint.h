/* Hugging Face folders: config.json, and safetensors whole or sharded. */
#ifndef MODELS_FILES_CHECKPOINT_H
#define MODELS_FILES_CHECKPOINT_H

#include "common/text.h"
#include "models/model.h"

typedef enum lm_family { LM_GPT2, LM_LLAMA, LM_QWEN2, LM_MISTRAL, LM_PHI3 } lm_family;

/* What a folder says that is no part of the model's arithmetic. */
typedef struct lm_checkpoint_info {
    lm_family family;
    tern_dtype dtype; /* the config's, or 0 */
    int64_t max_positions;
} lm_checkpoint_info;

/* The arrays in `config` and `info` last as long as `work`. It needs no device. */
void lm_read_config(lm_work *work, const char *folder, lm_config *config, lm_checkpoint_info *info);

/* Fills every parameter's value, converting dtypes, and waits. */
void lm_load_weights(lm_work *work, const char *folder, const lm_checkpoint_info *info,
                     lm_model *model);

/* The files that go with a model unchanged: its tokenizer's, and its settings for generation. */
enum { LM_COMPANION_COUNT = 11 };
extern const char *const lm_companion_names[LM_COMPANION_COUNT];

/* All of a folder but its weights. It is read before training, which the folder may not outlast. */
typedef struct lm_source {
    lm_family family;
    contents config, companions[LM_COMPANION_COUNT]; /* one that is absent has NULL bytes */
} lm_source;

lm_source lm_read_source(lm_work *work, const char *folder, lm_family family);

/* Fills an empty folder, so that transformers loads it. With `stand_ins`, a tensor like each
 * parameter, those take the place of the values. */
void lm_write_model(lm_work *work, const char *folder, const lm_source *source,
                    const lm_model *model, const tern_tensor *stand_ins);

#endif
