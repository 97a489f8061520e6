#include "models/tool/starting.h"

#include <inttypes.h>

#include "models/files/generation_config.h"
#include "models/limits.h"

lm_decoding read_decoding(lm_work *work, const options *o, const inputs *in) {
    lm_decoding how = lm_read_generation_config(work, in->folder, in->config.vocabulary);
    how.ignores_eos = o->ignores_eos;
    if (o->max_new_tokens) how.max_new_tokens = o->max_new_tokens;
    if (!o->temperature) return how;
    lm_sampling *s = &how.sampling;
    *s = lm_read_sampling(work, in->folder, o->temperature > 0);
    if (o->temperature > 0) s->temperature = o->temperature;
    if (o->top_k >= 0) s->top_k = (int32_t)o->top_k;
    if (o->top_p >= 0) s->top_p = o->top_p;
    if (o->min_p >= 0) s->min_p = o->min_p;
    s->seed = (uint64_t)o->seed;
    return how;
}

int64_t rows_for(const options *o, int64_t prompts) {
    int64_t rows = 1;
    while (rows < prompts) rows *= 2;
    return lm_min(rows, o->batch);
}

int64_t find_cache_room(lm_work *work, const options *o, const stored_model *stored, int64_t rows,
                        int64_t least) {
    if (o->cache_tokens && least > o->cache_tokens)
        lm_fail(work, TERN_ERROR_INVALID_ARGUMENT,
                "a sequence needs a cache of %" PRId64 " tokens, and --cache-tokens is %" PRId64,
                least, o->cache_tokens);
    int64_t room = lm_cache_room(work, &stored->config, stored->dtype, rows, least);
    return o->cache_tokens ? lm_min(room, o->cache_tokens) : room;
}

lm_generator *start_generator(lm_work *work, const stored_model *stored,
                              lm_generator_options options, lm_sequences first) {
    lm_generator *generator =
        lm_create_generator(work, place_model(work, stored, 0), options, first);
    tern_stream *own = work->stream, *aside = NULL;
    if (work->status || !lm_ok(work, tern_stream_create(work->device, &aside))) return generator;

    /* A stream compiles until it stops preparing, and meanwhile another can work. */
    work->stream = aside;
    lm_set_preparing(work, true);
    lm_read_weights(work, stored->checkpoint);
    lm_rehearse(work, generator, first);
    work->stream = own, work->is_preparing = false;
    lm_read_weights(work, stored->checkpoint);
    lm_ok(work, tern_stream_set_preparing(aside, false));
    tern_stream_destroy(aside);
    return generator;
}
