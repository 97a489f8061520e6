/* The RoPE settings of a config.json, in the old layout or the new. */
#ifndef MODELS_FILES_ROPE_CONFIG_H
#define MODELS_FILES_ROPE_CONFIG_H

#include "models/files/checkpoint.h"
#include "models/files/json.h"

tern_rope_frequencies_args lm_read_rope_config(const lm_json *file, const lm_checkpoint_info *info,
                                               int64_t head);

#endif
