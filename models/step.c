#include "models/step.h"

void lm_forget_graphs(lm_step *step) {
    for (int size = 0; size < LM_TABLE_SIZES; size++)
        tern_graph_destroy(step->graphs[size]), step->graphs[size] = NULL;
}

static void destroy_graphs(void *step) { lm_forget_graphs(step); }

lm_step *lm_create_step(lm_work *work, lm_cache *cache, const lm_decoding *how) {
    lm_step *s = lm_allocate(work, 1, sizeof *s);
    if (work->status) return s;
    int64_t rows = cache->rows, vocabulary = cache->model->config.vocabulary;
    *s = (lm_step){.cache = cache, .how = how, .paging.layers = cache->layers, .advance = 1};
    lm_own(work, destroy_graphs, s);
    s->paging.key_counts = lm_tensor(work, TERN_I32, LM_SHAPE(rows));
    s->pass = lm_create_pass(work, cache->model, (lm_pass_options){rows, 1, .paging = &s->paging});
    s->tokens = lm_reshaped(work, s->pass->ids, LM_SHAPE(rows));
    if (how->sampling.temperature) s->seeds = lm_tensor(work, TERN_I64, LM_SHAPE(rows));
    if (!lm_suits_device(how))
        s->scores = lm_tensor(work, TERN_F32, LM_SHAPE(rows, vocabulary));
    else if (how->repetition_penalty)
        s->seen = lm_tensor(work, TERN_BOOL, LM_SHAPE(rows, vocabulary));
    s->results = lm_pinned(work, LM_STEPS_IN_FLIGHT * lm_byte_count(&s->tokens));
    for (int i = 0; i < LM_STEPS_IN_FLIGHT; i++) s->events[i] = lm_event(work);
    return s;
}

/* A draw follows from the seed, the prompt's number and the position, and so not from the row. */
static void draw(lm_work *work, const lm_step *s, const tern_tensor *logits, float softcap) {
    lm_sampling settings = s->how->sampling;
    tern_randomness randomness = TERN_RANDOMNESS_INIT;
    randomness.seed = settings.seed;
    tern_sample_args args = TERN_SAMPLE_ARGS_INIT;
    args.logits = logits, args.tokens = &s->tokens, args.softcap = softcap;
    args.temperature = settings.temperature;
    if (settings.temperature) {
        args.randomness = &randomness, args.seeds = &s->seeds;
        args.positions = &s->paging.key_counts;
        args.top_k = settings.top_k, args.top_p = settings.top_p, args.min_p = settings.min_p;
    }
    if (s->seen.dtype)
        args.seen = &s->seen, args.repetition_penalty = (float)s->how->repetition_penalty;
    LM_CALL(work, sample, &args);
}

void lm_draw_from_scores(lm_work *work, const lm_step *s) { draw(work, s, &s->scores, 0); }

void lm_enqueue_step(lm_work *work, const lm_step *s) {
    if (work->status) return;
    lm_forward(work, s->pass);
    if (s->scores.dtype)
        lm_copy(work, &s->pass->logits, &s->scores);
    else
        draw(work, s, &s->pass->logits, s->pass->model->config.logit_softcap);
    tern_increment_args advance = TERN_INCREMENT_ARGS_INIT;
    advance.counter = &s->paging.key_counts, advance.by = s->advance;
    LM_CALL(work, increment, &advance);
}

static tern_graph *record(lm_work *work, const lm_step *s) {
    lm_set_preparing(work, true);
    lm_enqueue_step(work, s);
    lm_set_preparing(work, false);
    if (work->status || !lm_ok(work, tern_graph_begin(work->stream))) return NULL;
    lm_enqueue_step(work, s);
    tern_graph *graph = NULL;
    lm_ok(work, tern_graph_end(work->stream, &graph));
    return graph;
}

static int32_t *results_of(const lm_step *s, int64_t number) {
    return s->results + number % LM_STEPS_IN_FLIGHT * s->cache->rows;
}

void lm_launch_step(lm_work *work, lm_step *s, int table_size, int64_t number) {
    if (!s->graphs[table_size]) s->graphs[table_size] = record(work, s);
    if (!work->status && lm_ok(work, tern_graph_launch(work->stream, s->graphs[table_size])) &&
        lm_ok(work, tern_download(work->stream, results_of(s, number), s->tokens.buffer,
                                  s->tokens.offset, lm_byte_count(&s->tokens))))
        lm_ok(work, tern_event_record(work->stream, s->events[number % LM_STEPS_IN_FLIGHT]));
}

const int32_t *lm_await_tokens(lm_work *work, const lm_step *s, int64_t number) {
    bool has_them =
        !work->status && lm_ok(work, tern_event_wait(s->events[number % LM_STEPS_IN_FLIGHT]));
    return has_them ? results_of(s, number) : NULL;
}
