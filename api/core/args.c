#include "api/core/args.h"

#include <string.h>

tern_status tern_check_size(const char *name, const void *theirs, size_t our_size) {
    TERN_REQUIRE(theirs, "%s is NULL", name);
    size_t size = *(const size_t *)theirs;
    TERN_REQUIRE(size >= sizeof size && size % sizeof size == 0 && size <= our_size,
                 "%s has size %zu; expected %zu. Initialise it with its INIT macro, from headers "
                 "no newer than Tern %s",
                 name, size, our_size, tern_version());
    return TERN_OK;
}

tern_status tern_take_args(const char *name, const void *theirs, void *ours, size_t our_size) {
    TERN_TRY(tern_check_size(name, theirs, our_size));
    memcpy(ours, theirs, *(const size_t *)theirs);
    return TERN_OK;
}
