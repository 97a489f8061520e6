#include "models/generation.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static float *frequencies_at(lm_work *work, tern_rope_frequencies_args rope, int64_t length) {
    float *frequencies = lm_allocate(work, rope.head_dim / 2, sizeof *frequencies);
    int64_t rotated;
    float scale;
    rope.length = length;
    lm_ok(work, tern_rope_frequencies(&rope, frequencies, &rotated, &scale));
    return frequencies;
}

/* The last token is never an input. */
static int64_t positions_needed(lm_sequences prompts, int64_t max_new_tokens) {
    return lm_longest(prompts) + max_new_tokens - 1;
}

void lm_check_prompts(lm_work *work, const lm_config *config, lm_sequences prompts,
                      int64_t max_new_tokens) {
    if (work->status) return;
    int64_t longest = lm_longest(prompts), shortest = longest;
    int64_t capacity = positions_needed(prompts, max_new_tokens);
    if (config->learned_positions) {
        if (capacity > config->learned_positions)
            lm_fail(work, TERN_ERROR_INVALID_ARGUMENT,
                    "a prompt of %" PRId64 " tokens and %" PRId64 " new ones need %" PRId64
                    " positions, and the model has %" PRId64,
                    longest, max_new_tokens, capacity, config->learned_positions);
        return;
    }
    for (int64_t i = 0; i < prompts.count; i++)
        if (prompts.list[i].length < shortest) shortest = prompts.list[i].length;
    const float *first = frequencies_at(work, config->rope, shortest);
    const float *last = frequencies_at(work, config->rope, capacity);
    bool is_steady = true;
    for (int64_t i = 0; i < config->rope.head_dim / 2; i++) is_steady &= first[i] == last[i];
    if (is_steady) return;

    bool is_dynamic = config->rope.scaling == TERN_ROPE_DYNAMIC;
    int64_t limit = config->rope.original_max_position_embeddings;
    if (is_dynamic || limit == TERN_ROPE_UNSET) limit = config->rope.max_position_embeddings;
    lm_fail(work, TERN_ERROR_INVALID_ARGUMENT,
            "this model's %s RoPE frequencies change beyond %" PRId64 " tokens, and these "
            "sequences would have from %" PRId64 " to %" PRId64 "; generating through a change is "
            "not implemented",
            is_dynamic ? "dynamic" : "longrope", limit, shortest, capacity);
}

/* Makes the tokens that `from` predicts the next input of `step`. Argmax picks one even among NaNs,
 * so `squares` sums over all logits, for check_finite. */
static void choose_tokens(lm_work *work, const lm_pass *from, const lm_pass *step,
                          const tern_tensor *squares) {
    tern_tensor ids = lm_reshaped(work, step->ids, LM_SHAPE(step->options.batch));
    tern_argmax_args argmax = TERN_ARGMAX_ARGS_INIT;
    argmax.x = &from->logits;
    argmax.out = &ids;
    LM_CALL(work, argmax, &argmax);
    tern_sum_of_squares_args sum = TERN_SUM_OF_SQUARES_ARGS_INIT;
    sum.tensors = &from->logits;
    sum.count = 1;
    sum.out = squares;
    sum.accumulate = from == step;
    LM_CALL(work, sum_of_squares, &sum);
}

/* Padding on the right is invisible to the tokens before it. Its keys in the cache are beyond the
 * key counts until new tokens overwrite them. */
static void prefill(lm_work *work, lm_sequences prompts, const lm_pass *step,
                    const tern_tensor *squares) {
    int64_t batch = prompts.count, length = lm_longest(prompts);
    lm_pass *pass = lm_create_pass(
        work, step->model,
        (lm_pass_options){
            .batch = batch, .length = length, .cache = step->options.cache, .picks_rows = true});
    if (work->status) return;
    int32_t *ids = lm_allocate(work, batch * length, sizeof *ids);
    int32_t *picks = lm_allocate(work, batch, sizeof *picks);
    int32_t *positions = lm_allocate(work, batch, sizeof *positions);
    int32_t *key_counts = lm_allocate(work, batch, sizeof *key_counts);
    for (int64_t i = 0; i < batch; i++) {
        lm_sequence prompt = prompts.list[i];
        memcpy(ids + i * length, prompt.ids, prompt.length * sizeof *ids);
        picks[i] = (int32_t)(i * length + prompt.length - 1);
        positions[i] = (int32_t)prompt.length;
        key_counts[i] = positions[i] + 1;
    }
    lm_upload(work, &pass->ids, ids);
    lm_upload(work, &pass->picks, picks);
    lm_upload(work, &step->positions, positions);
    lm_upload(work, &step->key_counts, key_counts);
    lm_forward(work, pass);
    choose_tokens(work, pass, step, squares);
}

static tern_graph *record_step(lm_work *work, const lm_pass *step, const tern_tensor *squares) {
    if (work->status || !lm_ok(work, tern_graph_begin(work->stream))) return NULL;
    lm_forward(work, step);
    choose_tokens(work, step, step, squares);
    tern_increment_args advance = TERN_INCREMENT_ARGS_INIT;
    advance.counter = &step->positions;
    LM_CALL(work, increment, &advance);
    advance.counter = &step->key_counts;
    LM_CALL(work, increment, &advance);
    tern_graph *graph = NULL;
    lm_ok(work, tern_graph_end(work->stream, &graph));
    return graph;
}

static void check_finite(lm_work *work, const tern_tensor *squares, tern_dtype dtype) {
    float value = 0;
    lm_download(work, &value, squares);
    if (!isfinite(value))
        lm_fail(work, TERN_ERROR_DEVICE_DATA,
                "the logits aren't finite: the weights are damaged, or the model overflows %s",
                tern_dtype_name(dtype));
}

static bool has_ended(lm_sequence sequence, const lm_generation_options *options) {
    for (int64_t i = 0; sequence.length && i < options->stop_count; i++)
        if (sequence.ids[sequence.length - 1] == options->stop_ids[i]) return true;
    return sequence.length == options->max_new_tokens;
}

/* Tells whether any sequence goes on. One that has ended keeps its row in the batch, unheeded. */
static bool append(lm_sequences results, const int32_t *ids, const lm_generation_options *options) {
    bool goes_on = false;
    for (int64_t i = 0; i < results.count; i++) {
        lm_sequence *result = &results.list[i];
        if (!has_ended(*result, options)) result->ids[result->length++] = ids[i];
        goes_on |= !has_ended(*result, options);
    }
    return goes_on;
}

lm_sequences lm_generate(lm_work *work, const lm_model *model, lm_sequences prompts,
                         lm_generation_options options) {
    int64_t batch = prompts.count, capacity = positions_needed(prompts, options.max_new_tokens);
    lm_check_prompts(work, &model->config, prompts, options.max_new_tokens);
    if (work->status) return (lm_sequences){0};

    lm_cache *cache = lm_create_cache(work, model, batch, capacity);
    lm_pass *step = lm_create_pass(
        work, model,
        (lm_pass_options){.batch = batch, .length = 1, .cache = cache, .continues = true});
    lm_set_rope_length(work, step, capacity);
    if (work->status) return (lm_sequences){0};

    lm_sequences results = {lm_allocate(work, batch, sizeof *results.list), batch};
    for (int64_t i = 0; i < batch; i++)
        results.list[i].ids = lm_allocate(work, options.max_new_tokens, sizeof(int32_t));
    int32_t *ids = lm_allocate(work, batch, sizeof *ids);
    tern_tensor squares = lm_tensor(work, TERN_F32, LM_SHAPE(1));
    prefill(work, prompts, step, &squares);
    tern_graph *graph = options.max_new_tokens > 1 ? record_step(work, step, &squares) : NULL;
    lm_download(work, ids, &step->ids);
    while (!work->status && append(results, ids, &options)) {
        lm_ok(work, tern_graph_launch(work->stream, graph));
        lm_download(work, ids, &step->ids);
    }
    check_finite(work, &squares, model->weights.dtype);
    tern_graph_destroy(graph);
    return work->status ? (lm_sequences){0} : results;
}
