/* What a buffer is, as far as the checks of tensors go. api/runtime/buffer.h makes them. */
#ifndef TERN_API_CORE_MEMORY_H
#define TERN_API_CORE_MEMORY_H

#include "backends/backend.h"

#include <stdatomic.h>
#include <tern/buffer.h>

struct tern_buffer {
    tern_device *device;
    tern_memory memory;
    size_t size;
    /* Where it lies. With pointers there is one space; a cl_mem and its sub-buffers are another. */
    const void *space;
    uint64_t address;

    atomic_int references;
    bool is_wrapped, is_read_only;
    void (*give_back)(void *owner); /* called after the memory's last use, or NULL */
    void *owner;
    uint64_t retirement; /* its number among the device's */
    tern_buffer *next_retired;
};

static inline bool tern_buffers_meet(const tern_buffer *a, const tern_buffer *b) {
    return a->space == b->space && a->address < b->address + b->size &&
           b->address < a->address + a->size;
}

#endif
