/* The sizes of a user's kernel's parameters, as kernels/dialect/signature.h leaves them. */
#ifndef TERN_API_RUNTIME_SIGNATURE_H
#define TERN_API_RUNTIME_SIGNATURE_H

#include "backends/backend.h"

#define TERN_SIGNATURE_MARK UINT64_C(0x8b5f1ce7d2a94063)

typedef struct {
    int count; /* -1 if the binary doesn't say: then the driver checks */
    uint32_t sizes[TERN_MAX_ARGUMENTS];
} tern_signature;

tern_signature tern_read_signature(const tern_binary *binary);

#endif
