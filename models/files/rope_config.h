/* The RoPE settings of a config.json, in the old layout or the new. */
#ifndef MODELS_FILES_ROPE_CONFIG_H
#define MODELS_FILES_ROPE_CONFIG_H

#include "models/files/checkpoint.h"
#include "models/files/json.h"

/* Sets the config's `rope` and `window_rope`, for its `head`. */
void lm_read_rope_config(const lm_json *file, const lm_checkpoint_info *info, lm_config *config);

#endif
