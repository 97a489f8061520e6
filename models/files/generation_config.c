#include "models/files/generation_config.h"

#include "common/python_json.h"
#include "models/files/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_LENGTH = 1 << 30 };

typedef struct lacking {
    const char *key, *what;
    double neutral;
} lacking;

static void refuse_lacking(const lm_json *file, const lacking *settings, int64_t count) {
    for (int i = 0; i < count; i++) {
        const json_t *value = lm_json_value(file, settings[i].key);
        bool is_off = !value || json_is_false(value) ||
                      (json_is_array(value) && !json_array_size(value)) ||
                      (json_is_number(value) && json_number_value(value) == settings[i].neutral);
        if (!is_off)
            lm_json_refuse(file, settings[i].key,
                           lm_format(file->work, "%s is not implemented; remove it to go without",
                                     settings[i].what));
    }
}

static void refuse_unimplemented(const lm_json *file) {
    static const lacking settings[] = {{"num_beams", "beam search", 1},
                                       {"constraints", "beam search", NAN},
                                       {"force_words_ids", "beam search", NAN},
                                       {"penalty_alpha", "contrastive search", 0},
                                       {"dola_layers", "DoLa", NAN},
                                       {"guidance_scale", "guidance", 1},
                                       {"assistant_ensemble_weight", "an ensemble", NAN},
                                       {"watermarking_config", "watermarking", NAN},
                                       {"token_healing", "what needs a tokenizer", NAN},
                                       {"stop_strings", "what needs a tokenizer", NAN},
                                       {"max_time", "a limit of time", NAN}};
    refuse_lacking(file, settings, LM_COUNT(settings));
    if (!strcmp(lm_json_text(file, "cache_implementation", ""), "quantized"))
        lm_json_refuse(file, "cache_implementation", "that is not implemented");
}

static bool is_whole(const json_t *value) {
    return json_is_number(value) && json_number_value(value) == floor(json_number_value(value));
}

/* An id, or a list of them, that is under `key`. Those outside the vocabulary are left out if
 * `skips_foreign`, and otherwise refused. */
static lm_sequence read_ids(const lm_json *file, const char *key, const json_t *value,
                            int64_t vocabulary, bool skips_foreign) {
    bool is_list = json_is_array(value);
    int64_t count = is_list ? (int64_t)json_array_size(value) : value != NULL;
    lm_sequence ids = {lm_allocate(file->work, count, sizeof *ids.ids), 0};
    for (int64_t i = 0; i < count && !file->work->status; i++) {
        const json_t *item = is_list ? json_array_get(value, i) : value;
        double id = json_number_value(item);
        if (is_whole(item) && id >= 0 && id < (double)vocabulary)
            ids.ids[ids.length++] = (int32_t)id;
        else if (!is_whole(item) || !skips_foreign)
            lm_json_refuse(
                file, key,
                lm_format(file->work, "expected token ids from 0 to %" PRId64, vocabulary - 1));
    }
    return ids;
}

static lm_sequence read_set(const lm_json *file, const char *key, int64_t vocabulary,
                            bool skips_foreign) {
    return read_ids(file, key, lm_json_value(file, key), vocabulary, skips_foreign);
}

static lm_sequence without_repeats(lm_sequence all) {
    lm_sequence kept = {all.ids, 0};
    for (int64_t i = 0; i < all.length; i++)
        if (!lm_contains(kept, all.ids[i])) kept.ids[kept.length++] = all.ids[i];
    return kept;
}

static lm_sequence read_phrase(const lm_json *file, const char *key, const json_t *value,
                               int64_t vocabulary) {
    if (!json_array_size(value)) lm_json_refuse(file, key, "expected lists of token ids");
    return read_ids(file, key, value, vocabulary, false);
}

static const json_t *read_list(const lm_json *file, const char *key) {
    const json_t *list = lm_json_value(file, key);
    if (list && !json_is_array(list)) lm_json_refuse(file, key, "expected a list");
    return list;
}

static bool are_equal(lm_sequence a, lm_sequence b) {
    return a.length == b.length && !memcmp(a.ids, b.ids, a.length * sizeof *a.ids);
}

static void read_biases(const lm_json *file, lm_decoding *how, int64_t vocabulary) {
    const json_t *pairs = read_list(file, "sequence_bias"), *item;
    const json_t *bad_words = read_list(file, "bad_words_ids");
    lm_bias *list = lm_allocate(
        file->work, (int64_t)(json_array_size(pairs) + json_array_size(bad_words)), sizeof *list);
    size_t i;
    json_array_foreach(pairs, i, item) {
        const json_t *bias = json_array_get(item, 1);
        if (!json_is_number(bias))
            lm_json_refuse(file, "sequence_bias", "expected pairs of token ids and a number");
        lm_bias pair = {read_phrase(file, "sequence_bias", json_array_get(item, 0), vocabulary),
                        (float)json_number_value(bias)};
        int64_t at = 0; /* a later bias of the same ids wins */
        while (at < how->bias_count && !are_equal(list[at].ids, pair.ids)) at++;
        list[at] = pair;
        how->bias_count += at == how->bias_count;
    }
    json_array_foreach(bad_words, i, item) {
        lm_sequence ids = read_phrase(file, "bad_words_ids", item, vocabulary);
        if (ids.length != 1 || !lm_contains(how->eos_token_id, *ids.ids))
            list[how->bias_count++] = (lm_bias){ids, -INFINITY};
    }
    how->sequence_bias = list;
}

static double read_penalty(const lm_json *file, const char *key) {
    double penalty = lm_json_number(file, key, 1);
    if (!penalty) lm_json_refuse(file, key, "expected a positive number");
    return penalty == 1 ? 0 : penalty;
}

static void read_decay(const lm_json *file, lm_decoding *how) {
    const char *key = "exponential_decay_length_penalty";
    const json_t *pair = lm_json_value(file, key), *start = json_array_get(pair, 0);
    how->decay_factor = json_number_value(json_array_get(pair, 1));
    if (is_whole(start) && fabs(json_number_value(start)) <= MOST_LENGTH && how->decay_factor > 0)
        how->decay_start = (int64_t)json_number_value(start);
    else if (pair)
        lm_json_refuse(file, key, "expected a count of tokens and a positive factor");
}

static lm_decoding read_settings(const lm_json *file, int64_t vocabulary) {
    lm_decoding how = {0};
#define READ_COUNT(key, least) how.key = lm_json_integer(file, #key, 0, least, MOST_LENGTH)
#define READ_SET(key, skips_foreign) how.key = read_set(file, #key, vocabulary, skips_foreign)
    READ_COUNT(max_new_tokens, 1);
    READ_COUNT(max_length, 1);
    READ_COUNT(min_new_tokens, 0);
    if (!lm_json_value(file, "min_new_tokens")) READ_COUNT(min_length, 0);
    READ_COUNT(no_repeat_ngram_size, 0);
    READ_COUNT(encoder_no_repeat_ngram_size, 0);
    READ_SET(eos_token_id, true);
    READ_SET(suppress_tokens, true);
    READ_SET(begin_suppress_tokens, true);
    READ_SET(forced_bos_token_id, false);
    READ_SET(forced_eos_token_id, false);
#undef READ_COUNT
#undef READ_SET
    how.eos_token_id = without_repeats(how.eos_token_id);
    how.repetition_penalty = read_penalty(file, "repetition_penalty");
    how.encoder_repetition_penalty = read_penalty(file, "encoder_repetition_penalty");
    how.remove_invalid_values = lm_json_flag(file, "remove_invalid_values", false);
    read_biases(file, &how, vocabulary);
    read_decay(file, &how);
    return how;
}

/* Without its nulls. */
static lm_json read_file(lm_work *work, const char *folder, bool *is_own_file) {
    const char *path = lm_path_in(work, folder, "generation_config.json");
    *is_own_file = lm_path_exists(path);
    if (!*is_own_file) path = lm_path_in(work, folder, "config.json");
    char *text = lm_read_text(work, path).bytes;
    respell_non_finite(text); /* a bias may be -Infinity */
    lm_json file = lm_parse_json(work, path, text);
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(file.object, next, key, value) { lm_json_nullable(&file, key); }
    return file;
}

lm_decoding lm_read_generation_config(lm_work *work, const char *folder, int64_t vocabulary) {
    bool is_own_file;
    lm_json file = read_file(work, folder, &is_own_file);
    refuse_unimplemented(&file);
    lm_decoding how = read_settings(&file, vocabulary);
    if ((!is_own_file || lm_json_flag(&file, "_from_model_config", false)) &&
        lm_json_flag(&file, "force_bos_token_to_be_generated", false))
        how.forced_bos_token_id = read_set(&file, "bos_token_id", vocabulary, false);
    json_decref(file.object);
    return how;
}

static float read_share(const lm_json *file, const char *key, float fallback) {
    double share = lm_json_number(file, key, fallback);
    if (share > 1) lm_json_refuse(file, key, "expected 0 to 1");
    return (float)share;
}

lm_sampling lm_read_sampling(lm_work *work, const char *folder, bool must_sample) {
    static const lacking settings[] = {{"typical_p", "typical sampling", 1},
                                       {"epsilon_cutoff", "epsilon sampling", 0},
                                       {"eta_cutoff", "eta sampling", 0},
                                       {"top_h", "top-h sampling", NAN}};
    lm_json file = read_file(work, folder, &(bool){0});
    lm_sampling s = {0};
    if (must_sample || lm_json_flag(&file, "do_sample", false)) {
        refuse_lacking(&file, settings, LM_COUNT(settings));
        s.temperature = (float)lm_json_number(&file, "temperature", 1);
        /* vLLM's folders say -1 for all. */
        s.top_k = (int32_t)lm_max(lm_json_integer(&file, "top_k", 50, -1, MOST_LENGTH), 0);
        s.top_p = read_share(&file, "top_p", 1), s.min_p = read_share(&file, "min_p", 0);
    }
    json_decref(file.object);
    return s;
}
