/* A folder's settings for generation. */
#ifndef MODELS_FILES_GENERATION_CONFIG_H
#define MODELS_FILES_GENERATION_CONFIG_H

#include "models/decoding.h"
#include "models/work.h"

/* As transformers does, it reads generation_config.json alone, or config.json if there is none. A
 * setting that would change the greedy tokens and isn't implemented is refused. The result may have
 * no limit of length, and lasts as long as `work`. */
lm_decoding lm_read_generation_config(lm_work *work, const char *folder, int64_t vocabulary);

#endif
