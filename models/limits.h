/* What generation needs of a model and of a device, found before any long work. */
#ifndef MODELS_LIMITS_H
#define MODELS_LIMITS_H

#include "models/decoding.h"
#include "models/model.h"

/* The positions that the longest sequence may take up. */
int64_t lm_positions_needed(lm_sequences prompts, const lm_decoding *how);

/* Fails if a prompt leaves no room under max_length or would outgrow the learned positions, or if
 * dynamic frequencies would differ between prompts or change on the way. It needs no device. */
void lm_check_prompts(lm_work *work, const lm_config *config, lm_sequences prompts,
                      const lm_decoding *how);

/* The tokens that a cache could hold on the work's device, beside a model and its passes. Fails,
 * with the sizes, if that is fewer than `least`. */
int64_t lm_cache_room(lm_work *work, const lm_config *config, tern_dtype dtype, int64_t rows,
                      int64_t least);

#endif
