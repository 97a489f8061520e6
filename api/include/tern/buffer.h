/* Memory, and asynchronous copies. */
#ifndef TERN_BUFFER_H
#define TERN_BUFFER_H

#include <tern/base.h>

/* Device memory. Its contents start undefined. */
TERN_API tern_status tern_buffer_create(tern_device *device, size_t size, tern_buffer **buffer);

/* Pinned host memory, at tern_buffer_host(). Copies from and to it overlap with the host's work,
 * which those of ordinary memory may not. It cannot hold a tensor. */
TERN_API tern_status tern_buffer_create_pinned(tern_device *device, size_t size,
                                               tern_buffer **buffer);

/* The memory is freed once the work that is now on the device's streams has finished. Waits for
 * that only if a sixteenth of the device's memory is already waiting to be freed. */
TERN_API void tern_buffer_destroy(tern_buffer *buffer);

TERN_API size_t tern_buffer_size(const tern_buffer *buffer);

/* NULL unless the buffer is pinned. */
TERN_API void *tern_buffer_host(const tern_buffer *buffer);

/* These three enqueue a copy of `size` bytes. Keep host memory valid, and a source unchanged,
 * until the stream has passed the copy. The two ends of a copy may not overlap. */
TERN_API tern_status tern_upload(tern_stream *stream, tern_buffer *to, size_t to_offset,
                                 const void *from, size_t size);
TERN_API tern_status tern_download(tern_stream *stream, void *to, tern_buffer *from,
                                   size_t from_offset, size_t size);
TERN_API tern_status tern_buffer_copy(tern_stream *stream, tern_buffer *to, size_t to_offset,
                                      tern_buffer *from, size_t from_offset, size_t size);

#endif
