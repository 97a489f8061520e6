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

typedef struct generation {
    const lm_decoding *how;
    lm_sequences prompts, wholes;          /* each whole starts with its prompt */
    lm_pass *step;                         /* of one token for each */
    int32_t *ids, *positions, *key_counts; /* the host's copies of its inputs */
    tern_tensor squares; /* of all logits, since argmax picks a token even among NaNs */

    /* Unless the decoding is plain: the logits in f32, on the device and on the host. */
    tern_tensor logits;
    float *scores, *room;
} generation;

static bool has_ended(const generation *g, int64_t row) {
    lm_sequence whole = g->wholes.list[row];
    int64_t prompt_length = g->prompts.list[row].length;
    bool has_eos = whole.length > prompt_length && !g->how->ignores_eos &&
                   lm_contains(g->how->eos_token_id, whole.ids[whole.length - 1]);
    return has_eos || whole.length == lm_final_length(g->how, prompt_length);
}

/* Makes the largest of the logits of `from` the step's next input, or copies them for the host. */
static void enqueue_choice(lm_work *work, const generation *g, const lm_pass *from) {
    tern_tensor ids = lm_reshaped(work, g->step->ids, LM_SHAPE(g->prompts.count));
    tern_argmax_args argmax = TERN_ARGMAX_ARGS_INIT;
    argmax.x = &from->logits;
    argmax.out = &ids;
    if (g->scores)
        lm_copy(work, &from->logits, &g->logits);
    else
        LM_CALL(work, argmax, &argmax);
    tern_sum_of_squares_args sum = TERN_SUM_OF_SQUARES_ARGS_INIT;
    sum.tensors = &from->logits;
    sum.count = 1;
    sum.out = &g->squares;
    sum.accumulate = from == g->step;
    LM_CALL(work, sum_of_squares, &sum);
}

/* Waits for the tokens that were chosen, or chooses them here. */
static void fetch_choice(lm_work *work, const generation *g) {
    if (!g->scores) {
        lm_download(work, g->ids, &g->step->ids);
        return;
    }
    lm_download(work, g->scores, &g->logits);
    int64_t vocabulary = g->step->model->config.vocabulary;
    for (int64_t row = 0; row < g->prompts.count; row++)
        if (!has_ended(g, row))
            g->ids[row] =
                lm_choose_token(g->how, g->wholes.list[row], g->prompts.list[row].length,
                                (lm_scores){g->scores + row * vocabulary, vocabulary, g->room});
    lm_upload(work, &g->step->ids, g->ids);
}

/* Padding on the right is invisible to the tokens before it. Its keys in the cache are beyond the
 * key counts until new tokens overwrite them. */
static void prefill(lm_work *work, const generation *g) {
    int64_t batch = g->prompts.count, length = lm_longest(g->prompts);
    lm_pass *pass = lm_create_pass(
        work, g->step->model,
        (lm_pass_options){
            .batch = batch, .length = length, .cache = g->step->options.cache, .picks_rows = true});
    if (work->status) return;
    int32_t *ids = lm_allocate(work, batch * length, sizeof *ids);
    int32_t *picks = lm_allocate(work, batch, sizeof *picks);
    for (int64_t i = 0; i < batch; i++) {
        lm_sequence prompt = g->prompts.list[i];
        memcpy(ids + i * length, prompt.ids, prompt.length * sizeof *ids);
        picks[i] = (int32_t)(i * length + prompt.length - 1);
    }
    lm_upload(work, &pass->ids, ids);
    lm_upload(work, &pass->picks, picks);
    lm_forward(work, pass);
    enqueue_choice(work, g, pass);
}

static tern_graph *record_step(lm_work *work, const generation *g) {
    if (work->status || !lm_ok(work, tern_graph_begin(work->stream))) return NULL;
    lm_forward(work, g->step);
    enqueue_choice(work, g, g->step);
    tern_increment_args advance = TERN_INCREMENT_ARGS_INIT;
    advance.counter = &g->step->positions;
    LM_CALL(work, increment, &advance);
    advance.counter = &g->step->key_counts;
    LM_CALL(work, increment, &advance);
    tern_graph *graph = NULL;
    lm_ok(work, tern_graph_end(work->stream, &graph));
    return graph;
}

/* A sequence that has ended keeps its row in the batch, unheeded. It starts over, so that it can't
 * outgrow the cache. */
static void upload_positions(lm_work *work, const generation *g) {
    for (int64_t row = 0; row < g->prompts.count; row++) {
        g->key_counts[row] = has_ended(g, row) ? 1 : (int32_t)g->wholes.list[row].length;
        g->positions[row] = g->key_counts[row] - 1;
    }
    lm_upload(work, &g->step->positions, g->positions);
    lm_upload(work, &g->step->key_counts, g->key_counts);
}

/* Gives the number of sequences that go on. */
static int64_t append_choice(const generation *g) {
    int64_t going = 0;
    for (int64_t row = 0; row < g->prompts.count; row++) {
        lm_sequence *whole = &g->wholes.list[row];
        if (!has_ended(g, row)) whole->ids[whole->length++] = g->ids[row];
        going += !has_ended(g, row);
    }
    return going;
}

static void decode(lm_work *work, const generation *g) {
    tern_graph *graph = NULL;
    for (int64_t going, went = 0; !work->status; went = going) {
        fetch_choice(work, g);
        if (work->status || !(going = append_choice(g))) break;
        if (going != went) upload_positions(work, g);
        if (!graph) graph = record_step(work, g);
        if (!work->status) lm_ok(work, tern_graph_launch(work->stream, graph));
    }
    tern_graph_destroy(graph);
}

static void check_finite(lm_work *work, const generation *g) {
    float value = 0;
    lm_download(work, &value, &g->squares);
    if (!isfinite(value))
        lm_fail(work, TERN_ERROR_DEVICE_DATA,
                "the logits aren't finite: the weights are damaged, or the model overflows %s",
                tern_dtype_name(g->step->model->weights.dtype));
}

static generation prepare(lm_work *work, const lm_model *model, lm_sequences prompts,
                          const lm_decoding *how) {
    int64_t batch = prompts.count, capacity = lm_positions_needed(prompts, how);
    generation g = {.how = how, .prompts = prompts};
    lm_cache *cache = lm_create_cache(work, model, batch, capacity);
    g.step = lm_create_pass(
        work, model,
        (lm_pass_options){.batch = batch, .length = 1, .cache = cache, .continues = true});
    lm_set_rope_length(work, g.step, capacity);
    g.squares = lm_tensor(work, TERN_F32, LM_SHAPE(1));
    if (!lm_is_plain(how))
        g.logits = lm_tensor(work, TERN_F32, LM_SHAPE(batch, model->config.vocabulary));
    if (work->status) return g;

    g.wholes = (lm_sequences){lm_allocate(work, batch, sizeof *g.wholes.list), batch};
    for (int64_t i = 0; i < batch; i++) {
        lm_sequence prompt = prompts.list[i];
        int32_t *ids = lm_allocate(work, capacity + 1, sizeof *ids);
        g.wholes.list[i] =
            (lm_sequence){memcpy(ids, prompt.ids, prompt.length * sizeof *ids), prompt.length};
    }
    g.ids = lm_allocate(work, batch, sizeof *g.ids);
    g.positions = lm_allocate(work, batch, sizeof *g.positions);
    g.key_counts = lm_allocate(work, batch, sizeof *g.key_counts);
    if (lm_is_plain(how)) return g;
    g.scores = lm_allocate(work, lm_element_count(&g.logits), sizeof *g.scores);
    g.room = lm_allocate(work, capacity, sizeof *g.room);
    return g;
}

lm_sequences lm_generate(lm_work *work, const lm_model *model, lm_sequences prompts,
                         const lm_decoding *how) {
    lm_check_prompts(work, &model->config, prompts, how);
    if (work->status) return (lm_sequences){0};
    generation g = prepare(work, model, prompts, how);
    prefill(work, &g);
    decode(work, &g);
    check_finite(work, &g);
    if (work->status) return (lm_sequences){0};
    for (int64_t i = 0; i < g.wholes.count; i++) {
        g.wholes.list[i].ids += prompts.list[i].length;
        g.wholes.list[i].length -= prompts.list[i].length;
    }
    return g.wholes;
}
