#include "api/runtime/signature.h"

#include <string.h>

tern_signature tern_read_signature(const tern_binary *binary) {
    const uint64_t mark = TERN_SIGNATURE_MARK;
    const char *at = binary->size ? memmem(binary->code, binary->size, &mark, sizeof mark) : NULL;
    if (!at) return (tern_signature){.count = -1};
    const char *end = (const char *)binary->code + binary->size;
    tern_signature found = {0};
    uint32_t size;
    for (at += sizeof mark; end - at >= (ptrdiff_t)sizeof size; at += sizeof size, found.count++) {
        memcpy(&size, at, sizeof size);
        if (!size) break;
        if (found.count < TERN_MAX_ARGUMENTS) found.sizes[found.count] = size;
    }
    return found;
}
