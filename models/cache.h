/* The keys and values of the sequences in a batch, in pages. The pool of pages grows as they do. */
#ifndef MODELS_CACHE_H
#define MODELS_CACHE_H

#include "models/model.h"

enum { LM_PAGE = 64 }; /* tokens */

/* Attention plans for all that a table of pages spans, so tables come in sizes: the first spans
 * this many tokens, and each of the others twice as many as the last. */
enum { LM_SMALLEST_TABLE = 256, LM_TABLE_SIZES = 21 };

typedef struct lm_page_list {
    int32_t *pages;
    int64_t count, capacity;
} lm_page_list;

typedef struct lm_cache {
    const lm_model *model;
    lm_layer_cache *layers;
    int64_t rows;
    /* Page 0 belongs to no row, and takes what is written past a row's own. */
    int64_t pages, most_pages;
    lm_page_list *taken, unused; /* the first has one for each row */
    tern_tensor tables[LM_TABLE_SIZES];
    int32_t *host_tables[LM_TABLE_SIZES];
} lm_cache;

/* What a token takes, in all layers. */
int64_t lm_token_bytes(const lm_config *config, tern_dtype dtype);

/* It starts with `pages`, and may grow to hold `most_tokens`. */
lm_cache *lm_create_cache(lm_work *work, const lm_model *model, int64_t rows, int64_t pages,
                          int64_t most_tokens);

/* Gives a row pages for `tokens` in all. False, with nothing changed, if too few are unused. */
bool lm_reserve_pages(lm_work *work, lm_cache *cache, int64_t row, int64_t tokens);

/* Takes back those that a row's first `tokens` don't need. */
void lm_release_pages(lm_work *work, lm_cache *cache, int64_t row, int64_t tokens);

static inline int64_t lm_reserved_tokens(const lm_cache *cache, int64_t row) {
    return cache->taken[row].count * LM_PAGE;
}

/* Doubles the pool, as far as it may grow. The layers' tensors change, so graphs must be recorded
 * anew, and be destroyed first lest they keep the old ones. It waits. */
void lm_grow_cache(lm_work *work, lm_cache *cache);

/* The smallest size that spans `tokens`. */
int lm_table_size(int64_t tokens);

/* Each row's first pages. The stream must pass this upload before the next. */
tern_tensor lm_upload_table(lm_work *work, lm_cache *cache, int size);

#endif
