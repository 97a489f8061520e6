/* The kernel cache's hash. It guards against accidents, not against attacks. */
#ifndef TERN_API_RUNTIME_HASH_H
#define TERN_API_RUNTIME_HASH_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t low, high;
} tern_hash;

/* The hash of `before`, which may be zeros, and then of the bytes and their number. */
tern_hash tern_hash_bytes(tern_hash before, const void *bytes, size_t size);

#endif
