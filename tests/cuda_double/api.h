/* What the two libraries export, from the backend's own lists. */
#ifndef CUDA_DOUBLE_API_H
#define CUDA_DOUBLE_API_H

#include "backends/cuda/symbols.h"
#include "backends/library.h"

TERN_CUDA_TYPES(TERN_DECLARE_TYPE)
TERN_NVRTC_TYPES(TERN_DECLARE_TYPE)
TERN_CUDA_CONSTANTS(TERN_DECLARE_CONSTANT)
typedef tern_tensor_map CUtensorMap;
typedef tern_cuda_launch CUlaunchConfig;

#define EXPORT(field, result, symbol, parameters) \
    __attribute__((visibility("default"))) result symbol parameters;
TERN_CUDA_DRIVER_FUNCTIONS(EXPORT)
TERN_CUDA_OWN_FUNCTIONS(EXPORT)
TERN_NVRTC_RTC_FUNCTIONS(EXPORT)
TERN_NVRTC_OWN_FUNCTIONS(EXPORT)
#undef EXPORT

#endif
