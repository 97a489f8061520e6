#include "api/runtime/kernel_table.h"

#include "api/runtime/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct tern_loaded_kernel {
    struct tern_loaded_kernel *next;
    tern_loaded loaded;
    char compiler[sizeof((tern_binary *)0)->compiler];
    size_t key_size;
    char key[];
} loaded_kernel;

/* A kernel that is being compiled. It lasts while some batch has it. */
typedef struct tern_kernel_order {
    tern_compile_job job; /* first, and owns its source */
    struct tern_kernel_order *next;
    loaded_kernel *kernel; /* with only its key. NULL once the job has been dealt with */
    tern_cache_key hash;
    int shared_bytes, batches;
} order;

typedef struct {
    const void *bytes;
    size_t size;
} table_key;

/* Every launch pays for this, and a collision costs only a comparison. Keys are pairs of words. */
static loaded_kernel *_Atomic *bucket_of(tern_kernel_table *table, table_key key) {
    uint64_t sum = 0, words[2];
    for (size_t at = 0; at < key.size; at += sizeof words)
        memcpy(words, (const char *)key.bytes + at, sizeof words),
            sum = sum * 9 + (words[0] + words[1]);
    return &table->buckets[(sum * 0x9e3779b97f4a7c15 >> 40) % TERN_COUNT(table->buckets)];
}

static bool has_key(const loaded_kernel *kernel, table_key key) {
    return kernel->key_size == key.size && !memcmp(kernel->key, key.bytes, key.size);
}

static const tern_loaded *look_up(tern_kernel_table *table, table_key key) {
    for (const loaded_kernel *k = *bucket_of(table, key); k; k = k->next)
        if (has_key(k, key)) return &k->loaded;
    return NULL;
}

/* The table takes over the order's kernel, unless this fails. */
static tern_result load(tern_kernel_table *table, order *o, const tern_binary *binary) {
    const tern_compiler *c = &table->compiler;
    loaded_kernel *k = o->kernel;
    memcpy(k->compiler, binary->compiler, sizeof k->compiler);
    k->loaded.signature = tern_read_signature(binary);
    TERN_TRY(c->backend->calls->load(c->native, binary, o->job.source.entry, o->shared_bytes,
                                     &k->loaded.native));
    loaded_kernel *_Atomic *bucket = bucket_of(table, (table_key){k->key, k->key_size});
    k->next = *bucket;
    *bucket = k;
    table->last_compiler = k->compiler;
    o->kernel = NULL;
    return TERN_RESULT_OK;
}

static bool load_from(tern_kernel_table *table, const tern_disk_cache *from, order *o) {
    const tern_logger *log = &table->compiler.setup->log;
    const char *entry = o->job.source.entry;
    tern_binary binary = {0};
    if (!tern_cache_read(from, o->hash, log, &binary)) return false;
    tern_result result = load(table, o, &binary);
    free(binary.code);
    if (result)
        tern_log(log, TERN_SAY_INFO, "ignoring the cached %s: %s", entry, tern_result_message());
    else
        tern_log(log, TERN_SAY_INFO, "found %s in the %s, from %s", entry,
                 from == &table->pack ? "pack" : "cache", binary.compiler);
    return !result;
}

/* A pack gets all its kernels from the compiler at hand, and none from the cache. */
static bool load_from_disk(tern_kernel_table *table, order *o) {
    return load_from(table, &table->pack, o) ||
           (!table->fills_pack && load_from(table, &table->cache, o));
}

static tern_result store_and_load(tern_kernel_table *table, order *o) {
    const tern_logger *log = &table->compiler.setup->log;
    const tern_binary *binary = &o->job.binary;
    int fault = table->fills_pack ? tern_cache_write(&table->pack, o->hash, log, binary) : 0;
    if (fault)
        return tern_result_fail(TERN_RESULT_INVALID, "cannot write to the pack %s: %s",
                                table->pack.folder, strerror(fault));
    TERN_TRY(load(table, o, binary));
    if (!table->fills_pack) tern_cache_write(&table->cache, o->hash, log, binary);
    return TERN_RESULT_OK;
}

/* On a host with no compiler, what went wrong is that the pack lacks the kernel. */
static tern_result fail_as(const tern_kernel_table *table, const tern_compile_job *job) {
    if (job->result != TERN_RESULT_UNAVAILABLE || !table->pack.folder || table->fills_pack)
        return tern_result_fail(job->result, "%s", job->message);
    const tern_chip *chip = table->compiler.chip;
    return tern_result_fail(
        job->result,
        "the pack %s has no usable kernel %s for this call on %s (%s, %d multiprocessors). Pack "
        "again with this build of Tern, for this chip and for these sizes, dtypes and options; "
        "TERN_LOG=info tells of entries that were ignored. It can't be compiled here: %s",
        table->pack.folder, job->source.entry, chip->name, chip->arch, chip->limits.units,
        job->message);
}

static void load_compiled(tern_kernel_table *table, order *o) {
    const tern_logger *log = &table->compiler.setup->log;
    tern_compile_job *job = &o->job;
    const char *text = job->source.text;
    tern_log(log, TERN_SAY_INFO, "compiled %s with %s", job->source.entry, job->binary.compiler);
    tern_log(log, TERN_SAY_DEBUG, "%.*s%s", (int)(strstr(text, "#line") - text), text,
             job->binary.log ? job->binary.log : "");
    if ((job->result = store_and_load(table, o)))
        snprintf(job->message, sizeof job->message, "%s", tern_result_message());
}

static void free_order(order *o) {
    free(o->kernel);
    free((char *)o->job.source.text);
    free(o->job.binary.code);
    free(o->job.binary.log);
    free(o);
}

/* With no key, the source's hash is the key. */
static tern_status make_order(const tern_kernel_table *table, table_key key,
                              const tern_variant *variant, const tern_embedded_file *file,
                              order **made) {
    const tern_compiler *c = &table->compiler;
    char *text = NULL;
    TERN_TRY(tern_join_source(c->backend->name, c->chip->limits.target, variant, file, &text));
    size_t name_size = strlen(variant->entry) + 1;
    order *o = calloc(1, sizeof *o + name_size);
    if (!o) return free(text), tern_no_host_memory();
    /* An exact division is a call on NVIDIA, and one in a user's fragment would stall the products.
     */
    o->job.source =
        (tern_source){memcpy(o + 1, variant->entry, name_size), text, variant->fragment_count > 0};
    o->hash = tern_cache_key_of(c->backend->name, c->chip, o->job.source);
    o->shared_bytes = variant->shared_bytes;
    if (!key.bytes) key = (table_key){&o->hash, sizeof o->hash};
    if (!(o->kernel = malloc(sizeof *o->kernel + key.size)))
        return free_order(o), tern_no_host_memory();
    o->kernel->key_size = key.size;
    memcpy(o->kernel->key, key.bytes, key.size);
    return *made = o, TERN_OK;
}

static tern_status join_batch(tern_kernel_table *table, order *o, tern_batch *batch) {
    if (tern_has_job(batch, &o->job)) return TERN_OK;
    if (!tern_add_job(&table->compiler, batch, &o->job)) return tern_no_host_memory();
    if (!o->batches++) o->next = table->orders, table->orders = o;
    return TERN_OK;
}

static order *find_order(const tern_kernel_table *table, table_key key) {
    order *o = table->orders;
    while (o && !has_key(o->kernel, key)) o = o->next;
    return o;
}

/* Takes over the order. Another thread may have been first. */
static tern_status place(tern_kernel_table *table, order *o, tern_batch *batch) {
    table_key key = {o->kernel->key, o->kernel->key_size};
    tern_status status = TERN_OK;
    pthread_mutex_lock(&table->compiler.lock);
    order *earlier = find_order(table, key);
    if (earlier || !(look_up(table, key) || load_from_disk(table, o)))
        status = join_batch(table, earlier ? earlier : o, batch);
    if (!o->batches) free_order(o);
    pthread_mutex_unlock(&table->compiler.lock);
    return status;
}

static table_key key_of(const tern_variant *variant) {
    _Static_assert((offsetof(tern_variant, defines) - offsetof(tern_variant, entry)) % 16 == 0,
                   "a key is pairs of words");
    return (table_key){&variant->entry, offsetof(tern_variant, defines) -
                                            offsetof(tern_variant, entry) +
                                            (size_t)variant->count * sizeof *variant->defines};
}

const tern_loaded *tern_find_kernel(tern_kernel_table *table, const tern_variant *variant) {
    return look_up(table, key_of(variant));
}

tern_status tern_order_kernel(tern_kernel_table *table, const tern_variant *variant,
                              tern_batch *batch) {
    /* Each layer of a model asks again, and joining a source takes a millisecond. */
    pthread_mutex_lock(&table->compiler.lock);
    order *o = find_order(table, key_of(variant));
    tern_status status = o ? join_batch(table, o, batch) : TERN_OK;
    pthread_mutex_unlock(&table->compiler.lock);
    if (o) return status;
    TERN_TRY(make_order(table, key_of(variant), variant, NULL, &o));
    return place(table, o, batch);
}

void tern_start_orders(tern_kernel_table *table, tern_batch *batch) {
    if (!batch->count) return;
    pthread_mutex_lock(&table->compiler.lock);
    tern_start_batch(batch, 0);
    pthread_mutex_unlock(&table->compiler.lock);
}

/* By the first batch that has waited for it. After a failure, a new order tries again. */
static void deal_with(tern_kernel_table *table, order *o) {
    order **link = &table->orders;
    while (*link != o) link = &(*link)->next;
    *link = o->next;
    if (!o->job.result) load_compiled(table, o);
    free(o->kernel);
    o->kernel = NULL;
}

tern_status tern_await_orders(tern_kernel_table *table, tern_batch *batch) {
    if (!batch->count) return TERN_OK;
    tern_result result = TERN_RESULT_OK;
    pthread_mutex_lock(&table->compiler.lock);
    tern_start_batch(batch, 1);
    tern_finish_batch(batch);
    for (int i = 0; i < batch->count; i++)
        if (((order *)batch->jobs[i])->kernel) deal_with(table, (order *)batch->jobs[i]);
    for (int i = 0; i < batch->count; i++) {
        order *o = (order *)batch->jobs[i];
        if (!result && o->job.result) result = fail_as(table, &o->job);
        if (!--o->batches) free_order(o);
    }
    free(batch->jobs);
    batch->jobs = NULL, batch->count = batch->capacity = 0;
    pthread_mutex_unlock(&table->compiler.lock);
    return tern_from_backend(result);
}

tern_status tern_find_user_kernel(tern_kernel_table *table, const tern_variant *variant,
                                  const tern_embedded_file *file, const tern_loaded **kernel) {
    order *o;
    TERN_TRY(tern_check_variant(variant));
    TERN_TRY(make_order(table, (table_key){0}, variant, file, &o));
    tern_cache_key hash = o->hash;
    tern_batch batch = {0};
    TERN_TRY(place(table, o, &batch));
    TERN_TRY(tern_await_orders(table, &batch));
    *kernel = look_up(table, (table_key){&hash, sizeof hash});
    return TERN_OK;
}

void tern_unload_kernels(tern_kernel_table *table) {
    for (int i = 0; i < TERN_COUNT(table->buckets); i++)
        for (loaded_kernel *k = table->buckets[i], *next; k; k = next) {
            next = k->next;
            table->compiler.backend->calls->unload(table->compiler.native, k->loaded.native);
            free(k);
        }
}
