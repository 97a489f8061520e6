#include "models/cache.h"

/* Attention would copy the whole pool at each call, if its rows weren't aligned. */
static int64_t padded_head(const lm_config *c) { return lm_divide_up(c->head, 8) * 8; }

int64_t lm_token_bytes(const lm_config *c, tern_dtype dtype) {
    return 2 * c->layers * c->kv_heads * padded_head(c) * (int64_t)tern_dtype_size(dtype);
}

static void push(lm_work *work, lm_page_list *list, int32_t page) {
    if (list->count == list->capacity)
        list->pages = lm_grow(work, list->pages, &list->capacity, sizeof page);
    list->pages[list->count++] = page;
}

/* Moves what the pool has into a larger one. Only one is ever held twice. */
static tern_status enlarge(lm_work *work, const lm_model *model, int64_t pages, tern_tensor *pool) {
    const lm_config *c = &model->config;
    tern_tensor larger;
    tern_status status =
        tern_tensor_create(work->device, model->weights.dtype,
                           LM_SHAPE(pages, c->kv_heads, LM_PAGE, padded_head(c)), &larger);
    if (status) return status;
    size_t kept = tern_buffer_size(pool->buffer);
    if (kept) status = tern_buffer_copy(work->stream, larger.buffer, 0, pool->buffer, 0, kept);
    tern_buffer_destroy(pool->buffer);
    *pool = larger;
    work->device_bytes += tern_buffer_size(larger.buffer) - kept;
    if (!status) status = tern_tensor_slice(pool, 3, 0, c->head, pool);
    return status || !kept ? status : tern_stream_wait(work->stream);
}

static tern_status set_pages(lm_work *work, lm_cache *cache, int64_t pages) {
    for (int64_t i = 0; i < cache->model->config.layers; i++) {
        tern_status status = enlarge(work, cache->model, pages, &cache->layers[i].k);
        if (!status) status = enlarge(work, cache->model, pages, &cache->layers[i].v);
        if (status) return status;
    }
    for (int64_t page = pages - 1; page >= lm_max(cache->pages, 1); page--)
        push(work, &cache->unused, (int32_t)page);
    cache->pages = pages;
    return TERN_OK;
}

static void destroy_pools(void *thing) {
    const lm_cache *cache = thing;
    for (int64_t i = 0; i < cache->model->config.layers; i++)
        tern_buffer_destroy(cache->layers[i].k.buffer),
            tern_buffer_destroy(cache->layers[i].v.buffer);
}

lm_cache *lm_create_cache(lm_work *work, const lm_model *model, int64_t rows, int64_t pages,
                          int64_t most_tokens) {
    lm_cache *cache = lm_allocate(work, 1, sizeof *cache);
    if (work->status) return cache;
    *cache = (lm_cache){.model = model,
                        .layers = lm_allocate(work, model->config.layers, sizeof *cache->layers),
                        .rows = rows,
                        .most_pages = 1 + lm_divide_up(most_tokens, LM_PAGE)};
    cache->taken = lm_allocate(work, rows, sizeof *cache->taken);
    lm_own(work, destroy_pools, cache);
    lm_ok(work, set_pages(work, cache, lm_min(1 + pages, cache->most_pages)));
    return cache;
}

void lm_grow_cache(lm_work *work, lm_cache *cache) {
    if (work->status) return;
    tern_status status = set_pages(work, cache, lm_min(2 * cache->pages, cache->most_pages));
    /* Other programs may have the memory that we counted on. Sequences then take turns. */
    if (status == TERN_ERROR_OUT_OF_MEMORY)
        cache->most_pages = cache->pages;
    else
        lm_ok(work, status);
}

bool lm_reserve_pages(lm_work *work, lm_cache *cache, int64_t row, int64_t tokens) {
    int64_t lacking = lm_divide_up(tokens, LM_PAGE) - cache->taken[row].count;
    if (lacking > cache->unused.count) return false;
    for (; lacking > 0; lacking--)
        push(work, &cache->taken[row], cache->unused.pages[--cache->unused.count]);
    return true;
}

void lm_release_pages(lm_work *work, lm_cache *cache, int64_t row, int64_t tokens) {
    lm_page_list *taken = &cache->taken[row];
    while (taken->count > lm_divide_up(tokens, LM_PAGE))
        push(work, &cache->unused, taken->pages[--taken->count]);
}

int lm_table_size(int64_t tokens) {
    int size = 0;
    while (size < LM_TABLE_SIZES - 1 && (int64_t)LM_SMALLEST_TABLE << size < tokens) size++;
    return size;
}

tern_tensor lm_upload_table(lm_work *work, lm_cache *cache, int size) {
    int64_t width = (int64_t)LM_SMALLEST_TABLE / LM_PAGE << size;
    tern_tensor *table = &cache->tables[size];
    if (!table->dtype) *table = lm_tensor(work, TERN_I32, LM_SHAPE(cache->rows, width));
    if (work->status) return *table;
    if (!cache->host_tables[size])
        cache->host_tables[size] = lm_allocate(work, cache->rows * width, sizeof(int32_t));
    int32_t *entry = cache->host_tables[size];
    for (const lm_page_list *taken = cache->taken; taken < cache->taken + cache->rows; taken++)
        for (int64_t i = 0; i < width; i++) *entry++ = i < taken->count ? taken->pages[i] : 0;
    lm_start_upload(work, table, cache->host_tables[size]);
    return *table;
}
