/* A device's loaded kernels. They stay until it closes, so launches and graphs hold no references,
 * and finding one takes no lock. */
#ifndef TERN_API_RUNTIME_KERNEL_TABLE_H
#define TERN_API_RUNTIME_KERNEL_TABLE_H

#include "api/runtime/disk_cache.h"
#include "api/runtime/signature.h"
#include "api/runtime/source.h"

#include <pthread.h>

typedef struct {
    /* The device's. */
    const tern_backend *backend;
    void *native;
    const tern_chip *chip;
    const tern_setup *setup;

    tern_disk_cache cache; /* owns its folder */
    struct tern_loaded_kernel *_Atomic buckets[1024];
    const char *_Atomic last_compiler;
    pthread_mutex_t lock; /* held to compile and insert */
} tern_kernel_table;

typedef struct {
    void *native; /* the backend's */
    tern_signature signature;
} tern_loaded;

/* Both look in memory, then on disk, then compile. */
tern_status tern_find_kernel(tern_kernel_table *table, const tern_variant *variant,
                             const tern_loaded **kernel);
tern_status tern_find_user_kernel(tern_kernel_table *table, const tern_variant *variant,
                                  const tern_embedded_file *file, const tern_loaded **kernel);

void tern_unload_kernels(tern_kernel_table *table);

#endif
