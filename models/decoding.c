#include "models/decoding.h"

#include <float.h>
#include <math.h>
#include <string.h>

bool lm_suits_device(const lm_decoding *how) {
    bool moves_eos = how->min_length || how->min_new_tokens || how->decay_factor;
    return !how->bias_count && !how->encoder_repetition_penalty && !how->no_repeat_ngram_size &&
           !how->encoder_no_repeat_ngram_size && !(moves_eos && how->eos_token_id.length) &&
           !how->forced_bos_token_id.length && !how->forced_eos_token_id.length &&
           !how->suppress_tokens.length && !how->begin_suppress_tokens.length;
}

static bool ends_with(lm_sequence whole, const int32_t *ids, int64_t count) {
    return count <= whole.length &&
           !memcmp(whole.ids + whole.length - count, ids, count * sizeof *ids);
}

static void add_bias(lm_scores scores, lm_sequence so_far, lm_bias b) {
    if (ends_with(so_far, b.ids.ids, b.ids.length - 1))
        scores.values[b.ids.ids[b.ids.length - 1]] += b.bias;
}

/* Once for a token, however often it was seen. */
static void penalise(lm_scores scores, lm_sequence seen, float penalty) {
    for (int64_t i = 0; i < seen.length; i++) {
        float score = scores.values[seen.ids[i]];
        scores.room[i] = score < 0 ? score * penalty : score / penalty;
    }
    for (int64_t i = 0; i < seen.length; i++) scores.values[seen.ids[i]] = scores.room[i];
}

/* Bans each token that would complete an n-gram of `seen`. */
static void ban_ngrams(lm_scores scores, lm_sequence so_far, lm_sequence seen, int64_t n) {
    for (int64_t start = 0; n && start + n <= seen.length; start++)
        if (ends_with(so_far, seen.ids + start, n - 1))
            scores.values[seen.ids[start + n - 1]] = -INFINITY;
}

static void set_scores(lm_scores scores, lm_sequence tokens, float value) {
    for (int64_t i = 0; i < tokens.length; i++) scores.values[tokens.ids[i]] = value;
}

static void force(lm_scores scores, lm_sequence tokens) {
    for (int64_t i = 0; tokens.length && i < scores.count; i++) scores.values[i] = -INFINITY;
    set_scores(scores, tokens, 0);
}

static void raise_scores(lm_scores scores, lm_sequence tokens, float share) {
    for (int64_t i = 0; i < tokens.length; i++) {
        float *score = &scores.values[tokens.ids[i]];
        if (isfinite(*score)) *score += fabsf(*score) * share;
    }
}

/* In the order of transformers' logits processors. */
int32_t lm_choose_token(const lm_decoding *how, lm_sequence so_far, int64_t prompt_length,
                        lm_scores scores) {
    lm_sequence prompt = {so_far.ids, prompt_length};
    int64_t new_tokens = so_far.length - prompt_length;
    for (int64_t i = 0; i < how->bias_count; i++) add_bias(scores, so_far, how->sequence_bias[i]);
    if (how->encoder_repetition_penalty)
        penalise(scores, prompt, (float)(1 / how->encoder_repetition_penalty));
    if (how->repetition_penalty) penalise(scores, so_far, (float)how->repetition_penalty);
    ban_ngrams(scores, so_far, so_far, how->no_repeat_ngram_size);
    ban_ngrams(scores, so_far, prompt, how->encoder_no_repeat_ngram_size);
    if (so_far.length < how->min_length || new_tokens < how->min_new_tokens)
        set_scores(scores, how->eos_token_id, -INFINITY);
    if (so_far.length == 1) force(scores, how->forced_bos_token_id);
    if (so_far.length + 1 == lm_final_length(how, prompt_length))
        force(scores, how->forced_eos_token_id);
    for (int64_t i = 0; how->remove_invalid_values && i < scores.count; i++)
        scores.values[i] = fminf(fmaxf(scores.values[i], -FLT_MAX), FLT_MAX);
    if (how->decay_factor && new_tokens > how->decay_start)
        raise_scores(scores, how->eos_token_id,
                     (float)(pow(how->decay_factor, (double)(new_tokens - how->decay_start)) - 1));
    set_scores(scores, how->suppress_tokens, -INFINITY);
    bool had_forced_bos = prompt_length == 1 && how->forced_bos_token_id.length;
    if (new_tokens == had_forced_bos) set_scores(scores, how->begin_suppress_tokens, -INFINITY);

    int32_t best = 0;
    for (int32_t id = 1; id < scores.count; id++)
        if (scores.values[id] > scores.values[best]) best = id;
    return best;
}
