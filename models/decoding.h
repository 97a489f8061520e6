/* The settings that decide transformers' tokens, and the choice of a token under them. */
#ifndef MODELS_DECODING_H
#define MODELS_DECODING_H

#include <stdbool.h>

#include "models/sequence.h"

/* It is added to the last id's score, wherever the others have just been. */
typedef struct lm_bias {
    lm_sequence ids;
    float bias;
} lm_bias;

/* As tern_sample takes them. With a temperature of 0 the largest score wins. */
typedef struct lm_sampling {
    float temperature, top_p, min_p;
    int32_t top_k;
    uint64_t seed;
} lm_sampling;

/* The names are transformers'. Zeros change nothing, and every id is within the vocabulary. */
typedef struct lm_decoding {
    int64_t max_new_tokens, max_length; /* the first wins, and one is needed */
    lm_sequence eos_token_id;           /* each ends a sequence, as its last token; none is twice */
    bool ignores_eos;                   /* then none does */

    const lm_bias *sequence_bias; /* bad_words_ids too, with a bias of -inf */
    int64_t bias_count;
    double repetition_penalty, encoder_repetition_penalty; /* the "encoder" is the prompt */
    int64_t no_repeat_ngram_size, encoder_no_repeat_ngram_size;
    int64_t min_length, min_new_tokens;
    lm_sequence forced_bos_token_id, forced_eos_token_id;
    bool remove_invalid_values;
    int64_t decay_start; /* these two are exponential_decay_length_penalty */
    double decay_factor;
    lm_sequence suppress_tokens, begin_suppress_tokens;
    lm_sampling sampling;
} lm_decoding;

/* The length at which a sequence ends, its prompt included. */
static inline int64_t lm_final_length(const lm_decoding *how, int64_t prompt_length) {
    return how->max_new_tokens ? prompt_length + how->max_new_tokens : how->max_length;
}

/* Whether tern_sample can apply them all. */
bool lm_suits_device(const lm_decoding *how);

typedef struct lm_scores {
    float *values;
    int64_t count;
    float *room; /* for one float a token of the sequence */
} lm_scores;

/* Changes the logits that follow `so_far` into scores, and gives the first of the largest. */
int32_t lm_choose_token(const lm_decoding *how, lm_sequence so_far, int64_t prompt_length,
                        lm_scores scores);

#endif
