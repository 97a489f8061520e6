/* Finds a vendor's shared library and binds its functions.
 *
 * Each vendor's `symbols.h` lists what we use, in the vendor's own type names:
 *   TYPES:      X(vendor's type, the type that stands for it here)
 *   CONSTANTS:  X(name, value)
 *   FUNCTIONS:  X(our field, result type, symbol, (parameters))
 * The macros below declare and load from those lists, and tests/vendor checks the same lists
 * against the vendors' headers. */
#ifndef TERN_BACKENDS_LIBRARY_H
#define TERN_BACKENDS_LIBRARY_H

#include "backends/backend.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations. */
#define TERN_DECLARE_TYPE(name, type) typedef type name;
#define TERN_DECLARE_CONSTANT(name, value) enum { name = value };
#define TERN_DECLARE_FUNCTION(field, result, symbol, parameters) result(*field) parameters;
/* Expects `api`, the struct of function pointers, and `library` in scope. */
#define TERN_BIND_FUNCTION(field, result, symbol, parameters) \
    api->field = (result(*) parameters)tern_library_function(library, #symbol);
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct {
    const char *const *names;   /* in order of preference; this and the next two end in NULL */
    const char *const *roots;   /* environment variables that name an installation */
    const char *const *folders; /* the usual installations */
    const char *advice;         /* what to install */
} tern_library_search;

typedef struct {
    void *handle;
    const char *name;    /* which of the names was found */
    const char *missing; /* a function that was asked for and isn't there */
    char folder[1024];
} tern_library;

/* Looks in the setup's path, the loader's path, the roots and the folders, in that order. */
tern_result tern_library_open(const tern_library_search *search, const tern_setup *setup,
                              tern_library *library);

typedef void (*tern_function)(void);
tern_function tern_library_function(tern_library *library, const char *symbol);

/* Fails if any function was missing. */
tern_result tern_library_check(const tern_library *library);

#endif
