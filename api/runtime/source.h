/* Joins a variant's definitions, the dialect and a kernel into the text that a backend compiles. */
#ifndef TERN_API_RUNTIME_SOURCE_H
#define TERN_API_RUNTIME_SOURCE_H

#include "api/core/error.h"
#include "backends/backend.h"

typedef struct {
    const char *name; /* under kernels/ */
    const char *text;
} tern_embedded_file;

/* Written by cmake/embed.cmake, which checks their number. Ends in NULL. */
enum { TERN_MAX_EMBEDDED_FILES = 256 };
extern const tern_embedded_file tern_embedded_files[];

enum { TERN_MAX_DEFINITIONS = 80, TERN_MAX_FRAGMENTS = 3 };

typedef struct {
    const char *name;
    int64_t value; /* integers alone, so that no locale can change the text */
} tern_definition;

/* All that one compilation depends on. It has no padding: its bytes from `entry` on are the key to
 * its kernel. */
typedef struct {
    /* The user's text, which the kernel includes by name. It need last only as long as the call. */
    tern_embedded_file fragments[TERN_MAX_FRAGMENTS];
    int64_t fragment_count;
    const char *entry;
    const char *datapath; /* the file under kernels/targets that tile.h builds on, or NULL */
    int threads, shared_bytes;
    int64_t count;
    tern_definition defines[TERN_MAX_DEFINITIONS];
} tern_variant;

/* One too many is only counted, and tern_check_variant refuses it. */
static inline void tern_define_in(tern_variant *variant, const char *name, int64_t value) {
    if (variant->count++ < TERN_MAX_DEFINITIONS)
        variant->defines[variant->count - 1] = (tern_definition){name, value};
}

/* The text's hash joins the definitions. */
void tern_add_fragment(tern_variant *variant, const char *name, const char *text);

static inline tern_status tern_check_variant(const tern_variant *variant) {
    TERN_REQUIRE(variant->count <= TERN_MAX_DEFINITIONS,
                 "the kernel %s has %" PRId64 " definitions, and there is room for %d",
                 variant->entry, variant->count, TERN_MAX_DEFINITIONS);
    return TERN_OK;
}

/* `kernel` NULL means the embedded file named after the entry. The text is from malloc. */
tern_status tern_join_source(const char *backend, const tern_target *target,
                             const tern_variant *variant, const tern_embedded_file *kernel,
                             char **text);

#define TERN_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

#endif
