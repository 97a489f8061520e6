/* Structs that start with their size. Each is a multiple of 8 bytes with no padding at its end, so
 * that a later field never lands inside an older caller's size. */
#ifndef TERN_API_CORE_ARGS_H
#define TERN_API_CORE_ARGS_H

#include "api/core/error.h"

#include <math.h>

/* Checks the size of the caller's struct against ours. */
tern_status tern_check_size(const char *name, const void *theirs, size_t our_size);

/* Copies the caller's struct over ours, which holds the defaults. */
tern_status tern_take_args(const char *name, const void *theirs, void *ours, size_t our_size);
#define TERN_TAKE_ARGS(name, theirs, ours) \
    TERN_TRY(tern_take_args(name, theirs, &(ours), sizeof(ours)))

/* Declares `a`, the caller's `args` with its defaults. */
#define TERN_ARGS(type, defaults) \
    type a = defaults;            \
    TERN_TAKE_ARGS("args", args, a)

/* For each field whose default isn't 0, and for which 0 is valid. */
#define TERN_REQUIRE_MEANT(args, field)                                                         \
    TERN_REQUIRE((args).has_defaults || (args).field != 0,                                      \
                 #field " is 0, which is not its default, in a struct that wasn't made by its " \
                        "INIT macro. Start from that macro, and then set any field to 0")

#define TERN_REQUIRE_UNUSED(field) TERN_REQUIRE(!a.field, #field " is %d; expected 0", (int)a.field)
#define TERN_REQUIRE_FINITE(field) \
    TERN_REQUIRE(isfinite(a.field), #field " is %g; expected a finite number", (double)a.field)
#define TERN_REQUIRE_WITHIN(field, low, high)                                        \
    TERN_REQUIRE((double)a.field >= (low) && (double)a.field <= (high),              \
                 #field " is %g; expected %g to %g", (double)a.field, (double)(low), \
                 (double)(high))

#endif
