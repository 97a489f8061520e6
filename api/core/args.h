/* Structs that start with their size. Each is a multiple of 8 bytes with no padding at its end, so
 * that a later field never lands inside an older caller's size. */
#ifndef TERN_API_CORE_ARGS_H
#define TERN_API_CORE_ARGS_H

#include "api/core/error.h"

/* Checks the size of the caller's struct against ours. */
tern_status tern_check_size(const char *name, const void *theirs, size_t our_size);

/* Copies the caller's struct over ours, which holds the defaults. */
tern_status tern_take_args(const char *name, const void *theirs, void *ours, size_t our_size);
#define TERN_TAKE_ARGS(name, theirs, ours) \
    TERN_TRY(tern_take_args(name, theirs, &(ours), sizeof(ours)))

#endif
