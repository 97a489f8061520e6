/* A folder's settings for generation. */
#ifndef MODELS_FILES_GENERATION_CONFIG_H
#define MODELS_FILES_GENERATION_CONFIG_H

#include "models/decoding.h"
#include "models/work.h"

/* As transformers does, it reads generation_config.json alone, or config.json if there is none. A
 * setting that would change the greedy tokens and isn't implemented is refused. The result may have
 * no limit of length, and lasts as long as `work`. */
lm_decoding lm_read_generation_config(lm_work *work, const char *folder, int64_t vocabulary);

/* From the same file. Unless `must_sample`, it gives zeros for a folder without do_sample. */
lm_sampling lm_read_sampling(lm_work *work, const char *folder, bool must_sample);

#endif
