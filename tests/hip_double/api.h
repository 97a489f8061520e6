/* What the three libraries export. It is declared from the backend's own lists, which tests/vendor
 * checks against the real headers. */
#ifndef HIP_DOUBLE_API_H
#define HIP_DOUBLE_API_H

#include "backends/hip/symbols.h"
#include "backends/library.h"
#include "tests/hip_double/constants.h"

TERN_HIP_TYPES(TERN_DECLARE_TYPE)
TERN_HIPRTC_TYPES(TERN_DECLARE_TYPE)
TERN_COMGR_TYPES(TERN_DECLARE_TYPE)
TERN_HIP_CONSTANTS(TERN_DECLARE_CONSTANT)
TERN_HIP_6_CONSTANTS(TERN_DECLARE_CONSTANT)
typedef tern_hip_properties hipDeviceProp_tR0600;
typedef tern_hip_pointer hipPointerAttribute_t;
typedef const char *const *hiprtc_strings;

HIP_DOUBLE_ERRORS(TERN_DECLARE_CONSTANT)
HIP_DOUBLE_CONSTANTS(TERN_DECLARE_CONSTANT)
HIP_DOUBLE_MEMORY_TYPES(TERN_DECLARE_CONSTANT)

#define EXPORT(field, result, symbol, parameters) \
    __attribute__((visibility("default"))) result symbol parameters;
TERN_HIP_DRIVER_FUNCTIONS(EXPORT)
TERN_HIP_OWN_FUNCTIONS(EXPORT)
TERN_HIP_6_FUNCTIONS(EXPORT)
HIP_DOUBLE_FUNCTIONS(EXPORT)
TERN_HIPRTC_FUNCTIONS(EXPORT)
TERN_COMGR_FUNCTIONS(EXPORT)
#undef EXPORT

#endif
