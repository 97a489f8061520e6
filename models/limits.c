#include "models/limits.h"

#include <inttypes.h>

#include "models/prefill.h"

/* The last token is never an input. */
int64_t lm_positions_needed(lm_sequences prompts, const lm_decoding *how) {
    return lm_final_length(how, lm_longest(prompts)) - 1;
}

void lm_check_prompts(lm_work *work, const lm_config *config, lm_sequences prompts,
                      const lm_decoding *how) {
    if (work->status) return;
    int64_t longest = lm_longest(prompts), shortest = longest;
    int64_t capacity = lm_positions_needed(prompts, how), new_tokens = capacity + 1 - longest;
    if (new_tokens < 1)
        lm_fail(work, TERN_ERROR_INVALID_ARGUMENT,
                "a prompt of %" PRId64
                " tokens leaves no room under the folder's max_length of %" PRId64
                "; give --max-new-tokens",
                longest, how->max_length);
    if (config->learned_positions) {
        if (capacity > config->learned_positions)
            lm_fail(work, TERN_ERROR_INVALID_ARGUMENT,
                    "a prompt of %" PRId64 " tokens and %" PRId64 " new ones need %" PRId64
                    " positions, and the model has %" PRId64,
                    longest, new_tokens, capacity, config->learned_positions);
        return;
    }
    for (int64_t i = 0; i < prompts.count; i++) shortest = lm_min(shortest, prompts.list[i].length);
    int64_t limit = config->rope.max_position_embeddings;
    if (config->rope.scaling == TERN_ROPE_DYNAMIC && capacity > limit && shortest < capacity)
        lm_fail(work, TERN_ERROR_INVALID_ARGUMENT,
                "this model's dynamic RoPE frequencies change beyond %" PRId64 " tokens, and these "
                "sequences would have from %" PRId64 " to %" PRId64
                "; generating through a change is not implemented",
                limit, shortest, capacity);
}

/* Of passes of every size, and of a step's logits in two forms. */
static double pass_bytes(const lm_config *c, tern_dtype dtype, int64_t rows) {
    lm_work counting = {0};
    lm_setting s = {.config = c, .dtype = dtype, .batch = 1, .length = 2 * LM_LARGEST_CHUNK + rows};
    lm_create_block_state(&counting, &s);
    lm_rows(&counting, &s, c->width);
    double bytes = (double)counting.device_bytes;
    lm_free(&counting);
    return bytes + 2 * (double)rows * (double)c->vocabulary * sizeof(float);
}

int64_t lm_cache_room(lm_work *work, const lm_config *c, tern_dtype dtype, int64_t rows,
                      int64_t least) {
    tern_device_info info = lm_describe_device(work);
    if (work->status) return 0;
    /* The driver, scratch, and a pool while it moves. */
    double spare = (double)info.memory / 32 + pass_bytes(c, dtype, rows);
    double weights = (double)lm_model_bytes(c, dtype, 0), each = (double)lm_token_bytes(c, dtype);
    double in_all = ((double)info.memory - weights - spare) / each;
    double in_one = (double)info.largest_buffer / (each / 2 / (double)c->layers);
    int64_t pages = (int64_t)((in_all < in_one ? in_all : in_one) / LM_PAGE) - 1;
    if (pages * LM_PAGE < least)
        lm_fail(work, TERN_ERROR_OUT_OF_MEMORY,
                "%s too large for the device: the weights need %.2f GB, a cache of %" PRId64
                " tokens %.2f GB and the work %.2f GB, and %s has %.2f GB, with room for %" PRId64
                " tokens",
                pages > 0 ? "the sequence is" : "the model is", weights / 1e9, least,
                (double)least * each / 1e9, spare / 1e9, info.name, (double)info.memory / 1e9,
                lm_max(pages, 0) * LM_PAGE);
    return pages * LM_PAGE;
}
