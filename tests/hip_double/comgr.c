/* libamd_comgr: the chips that the compiler knows. */
#include "tests/hip_double/api.h"
#include "tests/hip_double/chips.h"

enum { INVALID_ARGUMENT = 2 };

amd_comgr_status_t amd_comgr_get_isa_count(size_t *count) {
    *count = MODELLED_CHIPS;
    return 0;
}

amd_comgr_status_t amd_comgr_get_isa_name(size_t index, const char **name) {
    if (index >= MODELLED_CHIPS) return INVALID_ARGUMENT;
    *name = modelled_chips[index].isa;
    return 0;
}
