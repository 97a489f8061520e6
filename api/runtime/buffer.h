/* A buffer. Its handle, and each graph or stream that keeps it, hold one reference. Launches hold
 * none: see retire.h. */
#ifndef TERN_API_RUNTIME_BUFFER_H
#define TERN_API_RUNTIME_BUFFER_H

#include "api/core/memory.h"

tern_status tern_buffer_allocate(tern_device *device, size_t size, bool pinned,
                                 tern_buffer **buffer);
/* Device memory of `most` bytes, or of `least` if there is no room for that. */
tern_status tern_buffer_allocate_up_to(tern_device *device, size_t least, size_t most,
                                       tern_buffer **buffer);
tern_status tern_buffer_adopt(tern_device *device, void *native, size_t size, tern_buffer **buffer);
tern_buffer *tern_buffer_retain(tern_buffer *buffer);

#endif
