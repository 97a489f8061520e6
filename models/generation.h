/* Greedy continuation of several prompts at once, from a K/V cache. */
#ifndef MODELS_GENERATION_H
#define MODELS_GENERATION_H

#include "models/model.h"
#include "models/sequence.h"

typedef struct lm_generation_options {
    int64_t max_new_tokens;  /* at least 1 */
    const int64_t *stop_ids; /* each ends a sequence, as its last token */
    int64_t stop_count;
} lm_generation_options;

/* Fails if the prompts would outgrow the learned positions, or if dynamic or longrope frequencies
 * would differ between prompts or change on the way, which would leave the cache stale. It needs no
 * device. */
void lm_check_prompts(lm_work *work, const lm_config *config, lm_sequences prompts,
                      int64_t max_new_tokens);

/* Makes that check, and gives each prompt's new tokens, which are those that it would get alone.
 * There is at least one prompt, and none is empty. It waits. */
lm_sequences lm_generate(lm_work *work, const lm_model *model, lm_sequences prompts,
                         lm_generation_options options);

#endif
