/* Continues prompts, a batch at a time. A sequence that ends leaves its row to the next prompt. */
#ifndef MODELS_GENERATION_H
#define MODELS_GENERATION_H

#include "models/decoding.h"
#include "models/model.h"

typedef struct lm_generator_options {
    const lm_decoding *how; /* it must last, and only its limits of length may change */
    int64_t rows;           /* of the batch */
    int64_t cache_tokens;   /* the most, in all rows together. Beyond that, sequences take turns */
    /* It has one row, and keeps the last sequence's keys for a prompt that starts alike. */
    bool remembers;
} lm_generator_options;

typedef struct lm_generator lm_generator;

/* The cache starts with room for `first`, which may have no prompts. */
lm_generator *lm_create_generator(lm_work *work, const lm_model *model,
                                  lm_generator_options options, lm_sequences first);

/* For a stream that prepares. The first makes the calls that lead to the first tokens of `prompts`,
 * and the second all that sequences of up to `longest` tokens can need. */
void lm_rehearse(lm_work *work, lm_generator *generator, lm_sequences prompts);
void lm_rehearse_all(lm_work *work, lm_generator *generator, int64_t longest);

/* Hears of each new token, with the prompt's index and its whole answer so far, which lasts as long
 * as the work. It may end that sequence, by giving false. */
typedef struct lm_listener {
    bool (*hear)(void *context, int64_t prompt, lm_sequence answer, bool has_ended);
    void *context;
} lm_listener;

/* Each prompt gets the tokens that it would get alone, up to rounding. They have passed
 * lm_check_prompts, and none is empty. It waits. */
void lm_generate(lm_work *work, lm_generator *generator, lm_sequences prompts,
                 lm_listener listener);

#endif
