/* Compiled kernels on disk, one file each. docs/runtime.md gives the format. The cache is only
 * ever a saving: whatever goes wrong here costs a compile, and is logged. */
#ifndef TERN_API_RUNTIME_DISK_CACHE_H
#define TERN_API_RUNTIME_DISK_CACHE_H

#include "api/runtime/hash.h"
#include "backends/backend.h"

typedef tern_hash tern_cache_key;

typedef struct {
    char *folder;   /* or NULL, for no cache */
    uint64_t limit; /* bytes */
    /* For a file that is no kernel. Such a one is never trimmed, and its loss is an error. */
    const char *suffix;
} tern_disk_cache;

tern_cache_key tern_cache_key_of(const char *backend, const tern_chip *chip, tern_source source);

bool tern_cache_read(const tern_disk_cache *cache, tern_cache_key key, const tern_logger *log,
                     tern_binary *binary);
/* Gives 0, or the errno of a failure. */
int tern_cache_write(const tern_disk_cache *cache, tern_cache_key key, const tern_logger *log,
                     const tern_binary *binary);

#endif
