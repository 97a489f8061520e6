/* Puts prompts into a cache, several in one pass. Passes come in a few sizes, whatever the prompts'
 * lengths, so a few kernels serve them all. */
#ifndef MODELS_PREFILL_H
#define MODELS_PREFILL_H

#include "models/cache.h"

/* In tokens. Each size is twice the last. */
enum { LM_SMALLEST_CHUNK = 16, LM_CHUNK_SIZES = 8 };
enum { LM_LARGEST_CHUNK = LM_SMALLEST_CHUNK << (LM_CHUNK_SIZES - 1) };

/* A row's tokens, of which the cache has those before `start`, and is to get those before `stop`.
 */
typedef struct lm_span {
    const int32_t *ids;
    int64_t start, stop;
} lm_span;

typedef struct lm_prefill lm_prefill;

lm_prefill *lm_create_prefill(lm_work *work, lm_cache *cache);

/* `spans` has one for each row, and their starts move to their stops. The rows have their pages,
 * within a table of `table_size`. RoPE's frequencies are those for `rope_length`. */
void lm_fill_cache(lm_work *work, lm_prefill *prefill, lm_span *spans, int table_size,
                   int64_t rope_length);

#endif
