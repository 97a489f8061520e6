/* The layout of DLPack 1.x's DLManagedTensorVersioned. Distributions still ship 0.x headers, so it
 * is declared here, and tests/vendor checks it against the real one. */
#ifndef TERN_API_RUNTIME_DLPACK_ABI_H
#define TERN_API_RUNTIME_DLPACK_ABI_H

#include <stdint.h>

enum { TERN_DL_CPU = 1, TERN_DL_CUDA = 2, TERN_DL_OPENCL = 4, TERN_DL_ROCM = 10 };
enum { TERN_DL_INT = 0, TERN_DL_UINT = 1, TERN_DL_FLOAT = 2, TERN_DL_BFLOAT = 4, TERN_DL_BOOL = 6 };
enum { TERN_DL_E4M3 = 10, TERN_DL_E5M2 = 12 };

enum { TERN_DL_READ_ONLY = 1 };

typedef struct tern_dl_tensor {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct tern_dl_tensor *self);
    uint64_t flags;
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* strides in elements; NULL means dense */
    uint64_t byte_offset;
} tern_dl_tensor;

#endif
