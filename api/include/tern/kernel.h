/* Your own kernels, written in Tern's dialect (docs/dialect.md). They are compiled, cached and
 * launched as Tern's are. */
#ifndef TERN_KERNEL_H
#define TERN_KERNEL_H

#include <tern/base.h>

typedef struct tern_kernel_args {
    size_t size;
    const char *source;
    const char *entry;    /* the name after TK_KERNEL */
    const char *file;     /* what compiler messages call the source; NULL: the entry's name */
    int32_t threads;      /* in a group: TK_THREADS. Default 128 */
    int32_t shared_bytes; /* the size of TK_SHARED_POOL */
} tern_kernel_args;

#define TERN_KERNEL_ARGS_INIT \
    { sizeof(tern_kernel_args), NULL, NULL, NULL, 128, 0 }

/* One argument: a buffer, which the kernel gets as a pointer to its start, or `size` bytes by
 * value. With neither, the kernel gets a null pointer. */
typedef struct tern_argument {
    tern_buffer *buffer;
    const void *value;
    size_t size;
} tern_argument;

/* Compiles the source, or finds it in the cache. A failure's message has the compiler's log. */
TERN_API tern_status tern_kernel_create(tern_device *device, const tern_kernel_args *args,
                                        tern_kernel **kernel);

/* Launches and graphs that use the kernel stay valid. */
TERN_API void tern_kernel_destroy(tern_kernel *kernel);

/* Runs `groups` groups, fewer than 2^31. The arguments must match the kernel's parameters in
 * number and size: at most 64, and 1024 bytes in all. OpenCL, and CUDA from 12.4, check the number;
 * HIP can't. Values are copied before this returns. */
TERN_API tern_status tern_kernel_launch(tern_stream *stream, tern_kernel *kernel, int64_t groups,
                                        const tern_argument *arguments, int count);

#endif
