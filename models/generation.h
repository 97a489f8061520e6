/* Greedy continuation of several prompts at once, from a K/V cache. */
#ifndef MODELS_GENERATION_H
#define MODELS_GENERATION_H

#include "models/decoding.h"
#include "models/model.h"

/* The positions that the longest sequence may take up. */
int64_t lm_positions_needed(lm_sequences prompts, const lm_decoding *how);

/* Fails if a prompt leaves no room under max_length or would outgrow the learned positions, or if
 * dynamic or longrope frequencies would differ between prompts or change on the way, which would
 * leave the cache stale. It needs no device. */
void lm_check_prompts(lm_work *work, const lm_config *config, lm_sequences prompts,
                      const lm_decoding *how);

/* Makes that check, and gives each prompt's new tokens, which are those that it would get alone.
 * There is at least one prompt, and none is empty. It waits. */
lm_sequences lm_generate(lm_work *work, const lm_model *model, lm_sequences prompts,
                         const lm_decoding *how);

#endif
