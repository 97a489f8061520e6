/* A rig is a stream, with the helper kernels that fill, scan, read and copy memory on it. */
#ifndef BENCH_RIG_H
#define BENCH_RIG_H

#include <tern/tern.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { RUN_BYTES = 16, COPY_SHAPES = 3, HELPER_COUNT = 4 + COPY_SHAPES };

typedef struct rig {
    tern_device *device;
    tern_device_info info;
    tern_stream *stream;
    tern_kernel *helpers[HELPER_COUNT]; /* compiled on first use */
} rig;

/* The device stays the caller's, and must outlive the rig. Close a rig even if this fails. */
tern_status rig_open(rig *r, tern_device *device);
void rig_close(rig *r);

/* These two take a dense float tensor that starts where its buffer does. */
tern_status rig_fill_normal(rig *r, const tern_tensor *tensor, uint32_t seed, float deviation);
/* Waits, and gives the index of a NaN, or -1. */
tern_status rig_find_nan(rig *r, const tern_tensor *tensor, int64_t *index);

/* Copies some adjacent columns of a dense matrix into a buffer, densely. */
tern_status rig_gather(rig *r, tern_buffer *to, const tern_tensor *columns);

/* Reads a whole buffer of finite f32 values. */
tern_status rig_read(rig *r, tern_buffer *from);

/* Copies a whole buffer, a multiple of RUN_BYTES long, with one of COPY_SHAPES plain kernels. */
tern_status rig_copy(rig *r, int shape, tern_buffer *to, tern_buffer *from);

int64_t count_elements(const tern_tensor *tensor);

#endif
