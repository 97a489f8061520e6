/* A buffer. Its handle, and each graph or stream that keeps it, hold one reference. Launches hold
 * none: see retire.h. */
#ifndef TERN_API_RUNTIME_BUFFER_H
#define TERN_API_RUNTIME_BUFFER_H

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

tern_status tern_buffer_allocate(tern_device *device, size_t size, bool pinned,
                                 tern_buffer **buffer);
/* Device memory of `most` bytes, or of `least` if there is no room for that. */
tern_status tern_buffer_allocate_up_to(tern_device *device, size_t least, size_t most,
                                       tern_buffer **buffer);
tern_status tern_buffer_adopt(tern_device *device, void *native, size_t size, tern_buffer **buffer);
tern_buffer *tern_buffer_retain(tern_buffer *buffer);

/* Frees a retired buffer now. */
void tern_buffer_free(tern_buffer *buffer);

static inline bool tern_buffers_meet(const tern_buffer *a, const tern_buffer *b) {
    return a->space == b->space && a->address < b->address + b->size &&
           b->address < a->address + a->size;
}

#endif
