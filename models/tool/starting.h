/* What the commands that generate do before their first token. */
#ifndef MODELS_TOOL_STARTING_H
#define MODELS_TOOL_STARTING_H

#include "models/generation.h"
#include "models/tool/inputs.h"

/* The folder's settings, under the options. It may have no limit of length. */
lm_decoding read_decoding(lm_work *work, const options *o, const inputs *in);

/* Batches come in few sizes, so that a pack can hold the kernels of all. */
int64_t rows_for(const options *o, int64_t prompts);

/* The tokens that the cache may hold. Fails if those are fewer than `least`. */
int64_t find_cache_room(lm_work *work, const options *o, const stored_model *stored, int64_t rows,
                        int64_t least);

/* Reads the weights while the kernels compile that lead to the first tokens of `first`. */
lm_generator *start_generator(lm_work *work, const stored_model *stored,
                              lm_generator_options options, lm_sequences first);

#endif
