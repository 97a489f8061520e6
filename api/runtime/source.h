/* Joins a variant's definitions, the dialect and a kernel into the text that a backend compiles. */
#ifndef TERN_API_RUNTIME_SOURCE_H
#define TERN_API_RUNTIME_SOURCE_H

#include "backends/backend.h"

#include <tern/base.h>

typedef struct {
    const char *name; /* under kernels/ */
    const char *text;
} tern_embedded_file;

/* Written by cmake/embed.cmake. Ends in NULL. */
extern const tern_embedded_file tern_embedded_files[];

enum { TERN_MAX_DEFINITIONS = 48 };

typedef struct {
    const char *name;
    int64_t value; /* integers alone, so that no locale can change the text */
} tern_definition;

/* All that one compilation depends on. It has no padding: its bytes are the key to its kernel. */
typedef struct {
    const char *entry;
    int threads, shared_bytes;
    int64_t count;
    tern_definition defines[TERN_MAX_DEFINITIONS];
} tern_variant;

static inline void tern_define_in(tern_variant *variant, const char *name, int64_t value) {
    variant->defines[variant->count++] = (tern_definition){name, value};
}

/* `kernel` NULL means the embedded file named after the entry. The text is from malloc. */
tern_status tern_join_source(const char *backend, tern_target target, const tern_variant *variant,
                             const tern_embedded_file *kernel, char **text);

#endif
