/* libamd_comgr: the chips that the compiler knows. */
#include "tests/hip_double/api.h"

static const char *const names[] = {"amdgcn-amd-amdhsa--gfx90a", "amdgcn-amd-amdhsa--gfx942"};
enum { COUNT = sizeof names / sizeof *names, INVALID_ARGUMENT = 2 };

amd_comgr_status_t amd_comgr_get_isa_count(size_t *count) {
    *count = COUNT;
    return 0;
}

amd_comgr_status_t amd_comgr_get_isa_name(size_t index, const char **name) {
    if (index >= COUNT) return INVALID_ARGUMENT;
    *name = names[index];
    return 0;
}
