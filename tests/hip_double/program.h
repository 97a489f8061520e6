/* What the doubles of hipRTC and NVRTC share: a kernel's text becomes a shared library, by the
 * host's g++. A program's name must be that of its kernel. */
#ifndef HIP_DOUBLE_PROGRAM_H
#define HIP_DOUBLE_PROGRAM_H

#include "tests/hip_double/base.h"

typedef struct {
    char *bytes;
    size_t size;
} blob;

typedef struct {
    char *text, *entry;
    blob log, code;
} program;

program *program_create(const char *text, const char *name);
void program_destroy(program *p);

/* Between model.hpp and export.hpp, which lie beside the library, and after `definitions`. */
bool program_compile(program *p, const char *definitions);

static inline int blob_size(const blob *b, size_t *size) { return *size = b->size, 0; }
int blob_read(const blob *b, char *to);

#endif
