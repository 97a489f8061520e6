#include "models/prefill.h"

#include <string.h>

struct lm_prefill {
    lm_cache *cache;
    lm_paging paging;
    lm_pass *passes[LM_CHUNK_SIZES];
    bool is_compiled[LM_CHUNK_SIZES][LM_TABLE_SIZES];
    int32_t ids[LM_LARGEST_CHUNK], positions[LM_LARGEST_CHUNK], *key_counts, *query_starts;
};

lm_prefill *lm_create_prefill(lm_work *work, lm_cache *cache) {
    lm_prefill *p = lm_allocate(work, 1, sizeof *p);
    p->cache = cache, p->paging.layers = cache->layers;
    p->paging.key_counts = lm_tensor(work, TERN_I32, LM_SHAPE(cache->rows));
    p->paging.query_starts = lm_tensor(work, TERN_I32, LM_SHAPE(cache->rows + 1));
    p->key_counts = lm_allocate(work, cache->rows, sizeof *p->key_counts);
    p->query_starts = lm_allocate(work, cache->rows + 1, sizeof *p->query_starts);
    return p;
}

/* A small pass costs what reading the weights does, so there padding is free. A large one that
 * would be much padding gives way to two. */
static int choose_size(int64_t tokens) {
    enum { BOUND_BY_WEIGHTS = 256 };
    int size = 0;
    while (size < LM_CHUNK_SIZES - 1 && LM_SMALLEST_CHUNK << size < tokens) size++;
    int64_t chunk = LM_SMALLEST_CHUNK << size;
    return size - (chunk > BOUND_BY_WEIGHTS && 4 * tokens <= 3 * chunk);
}

/* Takes up to `chunk` tokens from the spans, and gives how many. */
static int64_t pack_tokens(lm_prefill *p, lm_span *spans, int64_t chunk) {
    memset(p->ids, 0, sizeof p->ids), memset(p->positions, 0, sizeof p->positions);
    int32_t used = 0;
    for (int64_t row = 0; row < p->cache->rows; row++) {
        lm_span *span = &spans[row];
        p->key_counts[row] = span->start < span->stop ? (int32_t)span->start : 0;
        for (; span->start < span->stop && used < chunk; span->start++, used++)
            p->ids[used] = span->ids[span->start], p->positions[used] = (int32_t)span->start;
        p->query_starts[row + 1] = used;
    }
    return used;
}

void lm_fill_cache(lm_work *work, lm_prefill *p, lm_span *spans, int table_size,
                   int64_t rope_length) {
    int64_t left = 0;
    for (int64_t row = 0; row < p->cache->rows; row++)
        left += lm_max(spans[row].stop - spans[row].start, 0);
    if (left) p->paging.table = lm_upload_table(work, p->cache, table_size);
    while (left && !work->status) {
        int size = choose_size(left);
        lm_pass_options options = {1, LM_SMALLEST_CHUNK << size, .paging = &p->paging};
        if (!p->passes[size]) p->passes[size] = lm_create_pass(work, p->cache->model, options);
        lm_pass *pass = p->passes[size];
        left -= pack_tokens(p, spans, options.length);
        lm_set_rope_length(work, pass, rope_length);
        lm_start_upload(work, &pass->ids, p->ids);
        lm_start_upload(work, &pass->positions, p->positions);
        lm_start_upload(work, &p->paging.key_counts, p->key_counts);
        lm_upload(work, &p->paging.query_starts, p->query_starts);
        if (!p->is_compiled[size][table_size] && !work->is_preparing) {
            lm_set_preparing(work, true);
            lm_forward(work, pass);
            lm_set_preparing(work, false);
        }
        p->is_compiled[size][table_size] = true;
        lm_forward(work, pass);
    }
}
