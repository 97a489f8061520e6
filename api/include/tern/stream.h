/* A stream runs its work in order. Calls that take one enqueue and return at once. */
#ifndef TERN_STREAM_H
#define TERN_STREAM_H

#include <tern/base.h>

TERN_API tern_status tern_stream_create(tern_device *device, tern_stream **stream);

/* Waits for the stream's work first. */
TERN_API void tern_stream_destroy(tern_stream *stream);

TERN_API tern_device *tern_stream_device(const tern_stream *stream);

/* Blocks until the stream is idle. If an op met bad data on the device, such as a position out of
 * range, the rows that it affected are NaN and this returns TERN_ERROR_DEVICE_DATA, once. The
 * stream stays usable. */
TERN_API tern_status tern_stream_wait(tern_stream *stream);

/* Doesn't block. If the stream is idle, it reports bad data as tern_stream_wait does. */
TERN_API tern_status tern_stream_poll(tern_stream *stream, bool *idle);

/* While a stream prepares, calls on it check their arguments and size the stream's scratch, but
 * enqueue nothing. They don't wait for their kernels, which compile side by side. Ending it does,
 * and gives any failure to compile; the stream has stopped preparing even then. */
TERN_API tern_status tern_stream_set_preparing(tern_stream *stream, bool preparing);

/* The most scratch that a call on this stream has needed so far, in bytes. */
TERN_API size_t tern_stream_scratch_needed(const tern_stream *stream);

/* Some ops need scratch memory. A stream grows its own and reuses it. This makes it use all of
 * `buffer` instead, which must start at a multiple of 256 bytes; a call that needs more is
 * refused. NULL goes back to the stream's own. The stream keeps the buffer alive. */
TERN_API tern_status tern_stream_set_scratch(tern_stream *stream, tern_buffer *buffer);

/* Gives `size` bytes as tern_buffer_wrap takes them, at a multiple of 256; or NULL for no room. */
typedef void *(*tern_allocate_callback)(void *context, size_t size);
/* Work that uses the memory has been enqueued, and may not have run. Reuse it in the stream's
 * order, as cudaFreeAsync does. */
typedef void (*tern_release_callback)(void *context, void *memory);

/* Makes a stream that was given no buffer take each call's scratch from `allocate`, and pass it to
 * `release`, which may be NULL, before the call returns. Both run on the calling thread, and must
 * not use the stream's handle. Neither runs while the stream prepares or records. A NULL `allocate`
 * goes back to the stream's own scratch. */
TERN_API tern_status tern_stream_set_scratch_allocator(tern_stream *stream,
                                                       tern_allocate_callback allocate,
                                                       tern_release_callback release,
                                                       void *context);

/* For tuning. tern_gemm and attention rank the schedules that fit a call, and take the first. With
 * a `rank` from 1 on, calls on this stream take that one, and name it; 0 ends this. Any gives a
 * right result, but the order of sums, and so the last bits, may differ. */
TERN_API tern_status tern_stream_set_candidate(tern_stream *stream, int rank);

/* The name of the last call's schedule, valid until the next call. It is empty if no rank is set,
 * or the call had fewer candidates and so took its first. */
TERN_API const char *tern_stream_candidate_name(const tern_stream *stream);

/* Stores the rank beside the kernel cache, for the shapes of the calls made since it was set: at
 * most 8. Devices that open later, on this chip and with this version, take it for such calls. */
TERN_API tern_status tern_stream_save_candidate(tern_stream *stream);

#endif
