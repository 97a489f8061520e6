#ifndef TERN_BACKENDS_HIP_ROCM_H
#define TERN_BACKENDS_HIP_ROCM_H

#include "backends/library.h"

/* Finds one of ROCm's libraries, by its names in ROCm 7 and in ROCm 6. */
tern_result tern_rocm_open(const char *newer, const char *older, const tern_setup *setup,
                           tern_library *library);

#endif
