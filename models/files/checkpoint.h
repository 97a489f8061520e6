/* Hugging Face folders: config.json, and safetensors whole or sharded. */
#ifndef MODELS_FILES_CHECKPOINT_H
#define MODELS_FILES_CHECKPOINT_H

#include "common/text.h"
#include "models/files/family.h"
#include "models/model.h"

/* What quantization_config says. Each module's tensors say the rest, and whether it is quantised.
 */
enum { LM_MOST_SCHEMES = 8 };
typedef struct lm_quantization {
    tern_weight_kind kind; /* 0 if there is none. Modules may have another */
    tern_weight_layout layout;
    struct {
        int64_t outputs, inputs; /* that share a scale; 0 ends the list */
    } blocks[LM_MOST_SCHEMES];
} lm_quantization;

/* What a folder says that is no part of the model's arithmetic. */
typedef struct lm_checkpoint_info {
    const lm_family *family;
    tern_dtype dtype; /* the config's, or 0 */
    int64_t max_positions;
    lm_quantization quantization;
} lm_checkpoint_info;

/* The arrays in `config` and `info` last as long as `work`. It needs no device. */
void lm_read_config(lm_work *work, const char *folder, lm_config *config, lm_checkpoint_info *info);

/* Loading has three steps, so that mistakes show before the long one. */
typedef struct lm_checkpoint lm_checkpoint;

/* Reads the headers, and notes in `config` how each product is quantised: as it is stored, or in a
 * folder of floats as `asked`, which the head and routers are spared. It needs no device. */
lm_checkpoint *lm_open_checkpoint(lm_work *work, const char *folder, const lm_checkpoint_info *info,
                                  lm_config *config, lm_packing asked);

/* Fails unless its tensors are those of a model that was made from that config. */
void lm_match_weights(lm_work *work, lm_checkpoint *checkpoint, const lm_model *model);

/* Fills that model's parameters, converting dtypes, and waits. While the work prepares, it reads
 * nothing. */
void lm_read_weights(lm_work *work, const lm_checkpoint *checkpoint);

/* The files that go with a model unchanged: its tokenizer's, and its settings for generation. */
enum { LM_COMPANION_COUNT = 11 };
extern const char *const lm_companion_names[LM_COMPANION_COUNT];

/* All of a folder but its weights. It is read before training, which the folder may not outlast. */
typedef struct lm_source {
    const lm_family *family;
    contents config, companions[LM_COMPANION_COUNT]; /* one that is absent has NULL bytes */
} lm_source;

lm_source lm_read_source(lm_work *work, const char *folder, const lm_family *family);

/* Fills an empty folder, so that transformers loads it. With `stand_ins`, a tensor like each
 * parameter, those take the place of the values. */
void lm_write_model(lm_work *work, const char *folder, const lm_source *source,
                    const lm_model *model, const tern_tensor *stand_ins);

#endif
