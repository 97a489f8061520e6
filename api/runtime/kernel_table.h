/* A device's loaded kernels. They stay until it closes, so launches and graphs hold no references,
 * and finding one takes no lock. */
#ifndef TERN_API_RUNTIME_KERNEL_TABLE_H
#define TERN_API_RUNTIME_KERNEL_TABLE_H

#include "api/runtime/compiling.h"
#include "api/runtime/signature.h"
#include "api/runtime/source.h"

typedef struct {
    tern_compiler compiler; /* whose lock is also held to load and insert */
    tern_disk_cache cache;  /* owns its folder */
    tern_disk_cache pack;   /* likewise. It is only read, unless the device fills it */
    bool fills_pack;
    struct tern_loaded_kernel *_Atomic buckets[1024];
    struct tern_kernel_order *orders; /* of kernels that are being compiled */
    const char *_Atomic last_compiler;
} tern_kernel_table;

typedef struct {
    void *native; /* the backend's */
    tern_signature signature;
} tern_loaded;

/* NULL if it isn't loaded. The variant must have passed tern_check_variant. */
const tern_loaded *tern_find_kernel(tern_kernel_table *table, const tern_variant *variant);

/* Loads the kernel from the disk, or else adds it to `batch`. The variant need not last. */
tern_status tern_order_kernel(tern_kernel_table *table, const tern_variant *variant,
                              tern_batch *batch);

/* Lets the batch compile while the caller goes on. */
void tern_start_orders(tern_kernel_table *table, tern_batch *batch);

/* Compiles and loads all of the batch, and empties it. Gives the first failure. */
tern_status tern_await_orders(tern_kernel_table *table, tern_batch *batch);

/* Looks in memory, then on disk, then compiles. */
tern_status tern_find_user_kernel(tern_kernel_table *table, const tern_variant *variant,
                                  const tern_embedded_file *file, const tern_loaded **kernel);

void tern_unload_kernels(tern_kernel_table *table);

#endif
