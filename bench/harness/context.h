/* A context is a stream, with the helper kernels that fill, scan, read and copy memory on it. */
#ifndef BENCH_CONTEXT_H
#define BENCH_CONTEXT_H

#include <tern/tern.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { RUN_BYTES = 16, COPY_SHAPES = 3, HELPER_COUNT = 4 + COPY_SHAPES };

typedef struct context {
    tern_device *device;
    tern_device_info info;
    tern_stream *stream;
    tern_kernel *helpers[HELPER_COUNT]; /* compiled on first use */
} context;

/* The device stays the caller's, and must outlive the context. Close a context even if this fails.
 */
tern_status context_open(context *ctx, tern_device *device);
void context_close(context *ctx);

/* These two take a dense float tensor that starts where its buffer does. */
tern_status context_fill_normal(context *ctx, const tern_tensor *tensor, uint32_t seed,
                                float deviation);
/* Waits, and gives the index of a NaN, or -1. */
tern_status context_find_nan(context *ctx, const tern_tensor *tensor, int64_t *index);

/* Copies some adjacent columns of a dense matrix into a buffer, densely. */
tern_status context_gather(context *ctx, tern_buffer *to, const tern_tensor *columns);

/* Reads a whole buffer of finite f32 values. */
tern_status context_read(context *ctx, tern_buffer *from);

/* Copies a whole buffer, a multiple of RUN_BYTES long, with one of COPY_SHAPES plain kernels. */
tern_status context_copy(context *ctx, int shape, tern_buffer *to, tern_buffer *from);

int64_t count_elements(const tern_tensor *tensor);

#endif
