/* Work goes in rounds. The host gives out rows and pages, and fills the cache with all but the last
 * token of each new sequence. Then the device runs a burst of steps, always one ahead of the host.
 */
#include "models/generation.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "models/limits.h"
#include "models/prefill.h"
#include "models/step.h"

enum { LONGEST_BURST = LM_PAGE };

typedef struct request {
    lm_sequence whole; /* it starts with the prompt, whose ids it shares until it grows */
    int64_t capacity, prompt_length, final_length, index;
    bool has_ended;
    struct request *next; /* in its queue */
} request;

typedef struct row {
    request *request; /* or NULL */
    lm_sequence kept; /* the tokens whose keys it has */
} row;

struct lm_generator {
    lm_generator_options options;
    const lm_config *config;
    lm_cache *cache;
    lm_prefill *prefill;
    lm_step *step;
    lm_listener listener;
    int64_t earlier_prompts, positions;

    /* Longrope has other frequencies for sequences past its threshold, and a step has one set. So
     * the short sequences go first, and the long ones wait in a queue of their own. */
    int64_t threshold;
    bool runs_long;
    request *queues[2];

    row *rows;
    int64_t running;
    lm_span *spans;
    int32_t *tokens, *key_counts; /* the host's copies of the step's inputs */
    int64_t *seeds;
    bool *seen;
    float *scores, *room; /* if the host applies the settings */
    int64_t room_capacity;
};

/* The tokens that a sequence may have in the cache after one more burst. */
static int64_t reach_of(const request *r) {
    return lm_min(r->whole.length + LONGEST_BURST, r->final_length) - 1;
}

static request request_for(const lm_generator *g, lm_sequences prompts, int64_t index) {
    lm_sequence prompt = prompts.list[index];
    return (request){prompt, prompt.length, prompt.length,
                     lm_final_length(g->options.how, prompt.length), .index = index};
}

lm_generator *lm_create_generator(lm_work *work, const lm_model *model,
                                  lm_generator_options options, lm_sequences first) {
    lm_generator *g = lm_allocate(work, 1, sizeof *g);
    if (work->status) return g;
    const lm_config *c = g->config = &model->config;
    int64_t rows = options.rows, pages = 0;
    g->options = options;
    g->threshold = c->rope.scaling == TERN_ROPE_LONGROPE ? c->rope.original_max_position_embeddings
                                                         : INT32_MAX;
    for (int64_t i = 0; i < lm_min(rows, first.count); i++) {
        request r = request_for(g, first, i);
        pages += lm_divide_up(reach_of(&r), LM_PAGE);
    }
    g->cache = lm_create_cache(work, model, rows, lm_max(pages, 1), options.cache_tokens);
    g->prefill = lm_create_prefill(work, g->cache);
    g->step = lm_create_step(work, g->cache, options.how);
    if (work->status) return g;

    g->rows = lm_allocate(work, rows, sizeof *g->rows);
    g->spans = lm_allocate(work, rows, sizeof *g->spans);
    g->tokens = lm_allocate(work, rows, sizeof *g->tokens);
    g->key_counts = lm_allocate(work, rows, sizeof *g->key_counts);
    g->seeds = lm_allocate(work, rows, sizeof *g->seeds);
    if (g->step->seen.dtype) g->seen = lm_allocate(work, c->vocabulary, sizeof *g->seen);
    if (g->step->scores.dtype) g->scores = lm_allocate(work, rows * c->vocabulary, sizeof(float));
    return g;
}

static void rehearse_step(lm_work *work, const lm_generator *g, int table_size) {
    g->step->paging.table = lm_upload_table(work, g->cache, table_size);
    lm_enqueue_step(work, g->step);
    if (g->scores && g->step->seeds.dtype) lm_draw_from_scores(work, g->step);
}

void lm_rehearse(lm_work *work, lm_generator *g, lm_sequences prompts) {
    if (work->status) return;
    int64_t reach = 0;
    for (int64_t i = 0; i < lm_min(g->options.rows, prompts.count); i++) {
        request r = request_for(g, prompts, i);
        g->spans[i] = (lm_span){r.whole.ids, 0, r.whole.length - 1};
        reach = lm_max(reach, reach_of(&r));
    }
    lm_fill_cache(work, g->prefill, g->spans, lm_table_size(reach), 1);
    rehearse_step(work, g, lm_table_size(reach));
}

void lm_rehearse_all(lm_work *work, lm_generator *g, int64_t longest) {
    static const int32_t ids[LM_LARGEST_CHUNK];
    for (int table = 0; table <= lm_table_size(longest) && !work->status; table++) {
        int64_t most = g->options.rows * lm_min((int64_t)LM_SMALLEST_TABLE << table, longest);
        for (int64_t chunk = LM_SMALLEST_CHUNK; chunk <= LM_LARGEST_CHUNK; chunk *= 2) {
            g->spans[0] = (lm_span){ids, 0, chunk};
            lm_fill_cache(work, g->prefill, g->spans, table, 1);
            if (chunk >= most) break;
        }
        rehearse_step(work, g, table);
    }
}

static bool is_long(const lm_generator *g, const request *r) {
    return r->whole.length > g->threshold;
}

static int64_t rope_length(const lm_generator *g, bool is_for_long) {
    return g->threshold == INT32_MAX ? g->positions : g->threshold + is_for_long;
}

/* At the front. */
static void enqueue(lm_generator *g, request *r) {
    request **queue = &g->queues[is_long(g, r)];
    r->next = *queue, *queue = r;
}

/* A sequence that hasn't ended waits for another turn, and its keys are then made anew. */
static void vacate(lm_work *work, lm_generator *g, int64_t i) {
    row *at = &g->rows[i];
    request *r = at->request;
    if (!r->has_ended) enqueue(g, r);
    if (!g->options.remembers || !r->has_ended || is_long(g, r)) at->kept.length = 0;
    lm_release_pages(work, g->cache, i, at->kept.length);
    at->request = NULL, g->running--;
}

static bool reserve(lm_work *work, const lm_generator *g, int64_t i, int64_t tokens) {
    while (!lm_reserve_pages(work, g->cache, i, tokens)) {
        if (g->cache->pages == g->cache->most_pages || work->status) return false;
        lm_forget_graphs(g->step);
        lm_grow_cache(work, g->cache);
    }
    return true;
}

static void fail_for_room(lm_work *work, const lm_generator *g, const request *r) {
    lm_fail(work, TERN_ERROR_OUT_OF_MEMORY,
            "a sequence has %" PRId64 " tokens, and the cache has room for %" PRId64,
            r->whole.length, (g->cache->pages - 1) * LM_PAGE);
}

static int64_t youngest_row(const lm_generator *g) {
    int64_t youngest = 0, index = -1;
    for (int64_t i = 0; i < g->options.rows; i++)
        if (g->rows[i].request && g->rows[i].request->index > index)
            youngest = i, index = g->rows[i].request->index;
    return youngest;
}

/* Each must have room for a step, and the youngest give way for that. */
static void provide_for_running(lm_work *work, lm_generator *g) {
    for (int64_t i = 0; i < g->options.rows; i++) {
        const request *r = g->rows[i].request;
        while (g->rows[i].request && !work->status && !reserve(work, g, i, r->whole.length))
            if (g->running > 1)
                vacate(work, g, youngest_row(g));
            else
                fail_for_room(work, g, r);
    }
    for (int64_t i = 0; i < g->options.rows; i++)
        if (g->rows[i].request) reserve(work, g, i, reach_of(g->rows[i].request));
}

static void mark_seen(lm_work *work, const lm_generator *g, int64_t i, lm_sequence tokens) {
    memset(g->seen, 0, (size_t)g->config->vocabulary);
    for (int64_t t = 0; t < tokens.length; t++) g->seen[tokens.ids[t]] = true;
    tern_tensor seen = lm_selected(work, g->step->seen, 0, i);
    lm_upload(work, &seen, g->seen);
}

static int64_t shared_start(lm_sequence a, lm_sequence b) {
    int64_t count = 0;
    while (count < a.length && count < b.length && a.ids[count] == b.ids[count]) count++;
    return count;
}

static void admit(lm_work *work, lm_generator *g) {
    if (!g->running) {
        g->runs_long = !g->queues[0];
        lm_set_rope_length(work, g->step->pass, rope_length(g, g->runs_long));
    }
    request **queue = &g->queues[g->runs_long];
    for (int64_t i = 0; i < g->options.rows && *queue; i++) {
        row *at = &g->rows[i];
        request *r = *queue;
        if (at->request) continue;
        int64_t known = g->runs_long ? 0 : shared_start(at->kept, r->whole);
        at->kept = (lm_sequence){r->whole.ids, lm_min(known, r->whole.length - 1)};
        lm_release_pages(work, g->cache, i, at->kept.length);
        if (!reserve(work, g, i, reach_of(r))) {
            if (g->running) return;
            if (!reserve(work, g, i, r->whole.length)) fail_for_room(work, g, r);
        }
        at->request = r, *queue = r->next, g->running++;
        /* Apart from those that other seeds lead to. */
        g->seeds[i] = (g->earlier_prompts + r->index) << 32;
        if (g->seen) mark_seen(work, g, i, r->whole);
    }
}

/* How many of its first keys have longrope's short frequencies. */
static int64_t short_keys(const lm_generator *g, const request *r) {
    if (!is_long(g, r)) return r->whole.length - 1;
    return g->config->recomputes_keys || r->prompt_length > g->threshold ? 0 : g->threshold;
}

static void prefill(lm_work *work, const lm_generator *g, int table_size, bool is_for_long) {
    for (int64_t i = 0; i < g->options.rows; i++) {
        row *at = &g->rows[i];
        const request *r = at->request;
        int64_t stop = !r ? 0 : is_for_long ? r->whole.length - 1 : short_keys(g, r);
        g->spans[i] = (lm_span){at->kept.ids, at->kept.length, stop};
        at->kept.length = lm_max(at->kept.length, stop);
    }
    lm_fill_cache(work, g->prefill, g->spans, table_size, rope_length(g, is_for_long));
}

/* A row with no sequence runs too, unheeded, on the page that is no row's. Gives the most steps
 * that all can take. */
static int64_t upload_rows(lm_work *work, const lm_generator *g, int table_size) {
    int64_t steps = g->scores ? 1 : LONGEST_BURST;
    for (int64_t i = 0; i < g->options.rows; i++) {
        const request *r = g->rows[i].request;
        g->tokens[i] = g->key_counts[i] = 0;
        if (!r) continue;
        int64_t keys = r->whole.length - 1;
        g->tokens[i] = r->whole.ids[keys], g->key_counts[i] = (int32_t)keys;
        steps = lm_min(steps, lm_min(lm_reserved_tokens(g->cache, i), reach_of(r)) - keys);
        if (!g->runs_long) steps = lm_min(steps, g->threshold - keys);
    }
    lm_step *s = g->step;
    s->paging.table = lm_upload_table(work, g->cache, table_size);
    lm_start_upload(work, &s->tokens, g->tokens);
    lm_start_upload(work, &s->paging.key_counts, g->key_counts);
    if (s->seeds.dtype) lm_start_upload(work, &s->seeds, g->seeds);
    return steps;
}

/* -1 if a logit isn't finite. */
static int32_t choose_on_host(lm_work *work, lm_generator *g, const request *r, float *logits) {
    float cap = g->config->logit_softcap;
    for (int64_t id = 0; id < g->config->vocabulary; id++) {
        if (!isfinite(logits[id])) return -1;
        if (cap) logits[id] = cap * tanhf(logits[id] / cap);
    }
    while (g->room_capacity < r->whole.length)
        g->room = lm_grow(work, g->room, &g->room_capacity, sizeof *g->room);
    return lm_choose_token(g->options.how, r->whole, r->prompt_length,
                           (lm_scores){logits, g->config->vocabulary, g->room});
}

static const int32_t *apply_settings(lm_work *work, lm_generator *g) {
    const lm_step *s = g->step;
    lm_download(work, g->scores, &s->scores);
    for (int64_t i = 0; i < g->options.rows && !work->status; i++) {
        const request *r = g->rows[i].request;
        if (r) g->tokens[i] = choose_on_host(work, g, r, g->scores + i * g->config->vocabulary);
        if (g->tokens[i] < 0) return g->tokens;
    }
    if (s->seeds.dtype) {
        lm_start_upload(work, &s->scores, g->scores);
        lm_draw_from_scores(work, s);
        lm_download(work, g->tokens, &s->tokens);
    }
    return g->tokens;
}

static void append(lm_work *work, const lm_generator *g, row *at, int32_t token) {
    request *r = at->request;
    const lm_decoding *how = g->options.how;
    if (r->whole.length == r->capacity)
        r->whole.ids = lm_grow(work, r->whole.ids, &r->capacity, sizeof token);
    at->kept = r->whole;
    r->whole.ids[r->whole.length++] = token;
    r->has_ended = r->whole.length == r->final_length ||
                   (!how->ignores_eos && lm_contains(how->eos_token_id, token));
    lm_sequence answer = {r->whole.ids + r->prompt_length, r->whole.length - r->prompt_length};
    if (!g->listener.hear(g->listener.context, r->index, answer, r->has_ended)) r->has_ended = true;
}

/* Tells whether the burst is worth going on with. */
static bool take_tokens(lm_work *work, lm_generator *g, const int32_t *tokens) {
    bool has_vacancy = false;
    for (int64_t i = 0; i < g->options.rows && !work->status; i++) {
        const request *r = g->rows[i].request;
        if (!r) continue;
        if (tokens[i] < 0) {
            lm_fail(work, TERN_ERROR_DEVICE_DATA,
                    "the logits aren't finite: the weights are damaged, or the model overflows %s",
                    tern_dtype_name(g->cache->model->weights.dtype));
            break;
        }
        append(work, g, &g->rows[i], tokens[i]);
        if (r->has_ended || is_long(g, r) != g->runs_long) vacate(work, g, i), has_vacancy = true;
    }
    return g->running && !(has_vacancy && g->queues[g->runs_long]);
}

static void run_burst(lm_work *work, lm_generator *g, int table_size, int64_t steps) {
    for (int64_t launched = 0, taken = 0; taken < steps && !work->status; taken++) {
        while (launched < lm_min(steps, taken + LM_STEPS_IN_FLIGHT))
            lm_launch_step(work, g->step, table_size, launched++);
        const int32_t *tokens = lm_await_tokens(work, g->step, taken);
        if (g->scores) tokens = apply_settings(work, g);
        if (!take_tokens(work, g, tokens)) steps = launched;
    }
    /* A row that nobody heeds may have met bad data. In any other, it has shown as a token of -1.
     */
    tern_status status = tern_stream_wait(work->stream);
    if (status != TERN_ERROR_DEVICE_DATA) lm_ok(work, status);
}

static void run_round(lm_work *work, lm_generator *g) {
    provide_for_running(work, g);
    admit(work, g);
    int64_t reach = 0;
    for (int64_t i = 0; i < g->options.rows; i++)
        if (g->rows[i].request) reach = lm_max(reach, reach_of(g->rows[i].request));
    int table_size = lm_table_size(reach);
    prefill(work, g, table_size, false);
    if (g->runs_long) prefill(work, g, table_size, true);
    if (!work->status) run_burst(work, g, table_size, upload_rows(work, g, table_size));
}

void lm_generate(lm_work *work, lm_generator *g, lm_sequences prompts, lm_listener listener) {
    if (work->status) return;
    g->listener = listener, g->positions = lm_positions_needed(prompts, g->options.how);
    request *requests = lm_allocate(work, prompts.count, sizeof *requests);
    for (int64_t i = prompts.count - 1; i >= 0; i--)
        requests[i] = request_for(g, prompts, i), enqueue(g, &requests[i]);
    while (!work->status && (g->running || g->queues[0] || g->queues[1])) run_round(work, g);
    g->earlier_prompts += prompts.count;
}
