/* Names that one vendor's language has and the dialect hasn't. A user's kernel that used one would
 * compile on its author's machine and fail on the next. */
#ifndef TERN_API_RUNTIME_VENDOR_NAMES_H
#define TERN_API_RUNTIME_VENDOR_NAMES_H

#include <stdbool.h>
#include <stddef.h>

/* What such a name gets at its end. It is then unknown to the compiler, unless the user has defined
 * it, as a `max` of their own, say. */
#define TERN_VENDOR_SUFFIX "_is_not_in_the_dialect"

/* A function's name counts only where it may be one: `step` is also a fine variable. */
bool tern_is_vendor_name(const char *word, size_t length, bool may_be_function);

#endif
