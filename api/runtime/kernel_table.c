#include "api/runtime/kernel_table.h"

#include "api/runtime/target.h"

#include <stdlib.h>
#include <string.h>

typedef struct tern_loaded_kernel {
    struct tern_loaded_kernel *next;
    tern_loaded loaded;
    char compiler[sizeof((tern_binary *)0)->compiler];
    size_t key_size;
    char key[];
} loaded_kernel;

typedef struct {
    const void *bytes;
    size_t size;
} table_key;

/* Every launch pays for this, and a collision costs only a comparison. Keys are whole words. */
static loaded_kernel *_Atomic *bucket_of(tern_kernel_table *table, table_key key) {
    uint64_t sum = 0, word;
    for (size_t at = 0; at < key.size; at += sizeof word)
        memcpy(&word, (const char *)key.bytes + at, sizeof word), sum = sum * 9 + word;
    return &table->buckets[(sum * 0x9e3779b97f4a7c15 >> 40) % TERN_COUNT(table->buckets)];
}

static bool look_up(tern_kernel_table *table, table_key key, const tern_loaded **kernel) {
    for (const loaded_kernel *k = *bucket_of(table, key); k; k = k->next)
        if (k->key_size == key.size && !memcmp(k->key, key.bytes, key.size))
            return *kernel = &k->loaded, true;
    return false;
}

static tern_result load(tern_kernel_table *table, const tern_binary *binary, const char *entry,
                        int shared_bytes, loaded_kernel *into) {
    memcpy(into->compiler, binary->compiler, sizeof into->compiler);
    into->loaded.signature = tern_read_signature(binary);
    return table->backend->calls->load(table->native, binary, entry, shared_bytes,
                                       &into->loaded.native);
}

static tern_status load_or_compile(tern_kernel_table *table, tern_source source, int shared_bytes,
                                   loaded_kernel *loaded) {
    const tern_logger *log = &table->setup->log;
    tern_cache_key key = tern_cache_key_of(table->backend->name, table->chip, source);
    tern_binary binary = {0};
    if (tern_cache_read(&table->cache, key, log, &binary)) {
        tern_result result = load(table, &binary, source.entry, shared_bytes, loaded);
        free(binary.code);
        if (!result)
            return tern_log(log, TERN_SAY_INFO, "found %s in the cache, from %s", source.entry,
                            binary.compiler),
                   TERN_OK;
        tern_log(log, TERN_SAY_INFO, "ignoring the cached %s: %s", source.entry,
                 tern_result_message());
        binary = (tern_binary){0};
    }
    tern_result result =
        table->backend->compile(table->native, table->chip, table->setup, source, &binary);
    if (!result) {
        tern_log(log, TERN_SAY_INFO, "compiled %s with %s", source.entry, binary.compiler);
        tern_log(log, TERN_SAY_DEBUG, "%.*s%s", (int)(strstr(source.text, "#line") - source.text),
                 source.text, binary.log ? binary.log : "");
        result = load(table, &binary, source.entry, shared_bytes, loaded);
    }
    if (!result) tern_cache_write(&table->cache, key, log, &binary);
    free(binary.code);
    free(binary.log);
    return tern_from_backend(result);
}

static tern_status insert(tern_kernel_table *table, table_key key, tern_source source,
                          int shared_bytes, const tern_loaded **kernel) {
    if (look_up(table, key, kernel)) return TERN_OK; /* another thread was first */
    loaded_kernel *loaded = malloc(sizeof *loaded + key.size);
    tern_status status =
        loaded ? load_or_compile(table, source, shared_bytes, loaded) : tern_no_host_memory();
    if (status) return free(loaded), status;
    loaded_kernel *_Atomic *bucket = bucket_of(table, key);
    loaded->next = *bucket;
    *kernel = &loaded->loaded;
    loaded->key_size = key.size;
    memcpy(loaded->key, key.bytes, key.size);
    *bucket = loaded;
    table->last_compiler = loaded->compiler;
    return TERN_OK;
}

/* With no key, the source's hash is the key. */
static tern_status build(tern_kernel_table *table, table_key key, const tern_variant *variant,
                         const tern_embedded_file *file, const tern_loaded **kernel) {
    char *text = NULL;
    TERN_TRY(
        tern_join_source(table->backend->name, table->chip->limits.target, variant, file, &text));
    tern_source source = {variant->entry, text};
    tern_cache_key hash = tern_cache_key_of(table->backend->name, table->chip, source);
    pthread_mutex_lock(&table->lock);
    tern_status status = insert(table, key.bytes ? key : (table_key){&hash, sizeof hash}, source,
                                variant->shared_bytes, kernel);
    pthread_mutex_unlock(&table->lock);
    free(text);
    return status;
}

tern_status tern_find_kernel(tern_kernel_table *table, const tern_variant *variant,
                             const tern_loaded **kernel) {
    TERN_TRY(tern_check_variant(variant));
    table_key key = {&variant->entry, offsetof(tern_variant, defines) -
                                          offsetof(tern_variant, entry) +
                                          (size_t)variant->count * sizeof *variant->defines};
    return look_up(table, key, kernel) ? TERN_OK : build(table, key, variant, NULL, kernel);
}

tern_status tern_find_user_kernel(tern_kernel_table *table, const tern_variant *variant,
                                  const tern_embedded_file *file, const tern_loaded **kernel) {
    TERN_TRY(tern_check_variant(variant));
    return build(table, (table_key){0}, variant, file, kernel);
}

void tern_unload_kernels(tern_kernel_table *table) {
    for (int i = 0; i < TERN_COUNT(table->buckets); i++)
        for (loaded_kernel *k = table->buckets[i], *next; k; k = next) {
            next = k->next;
            table->backend->calls->unload(table->native, k->loaded.native);
            free(k);
        }
}
