#ifndef TERN_BACKENDS_HIP_HIPRTC_H
#define TERN_BACKENDS_HIP_HIPRTC_H

#include "backends/backend.h"

/* Followed by the chip's architecture. The dialect uses the compiler's built-ins alone, and
 * leaving out hipRTC's header makes a compile ten times shorter. */
#define TERN_HIPRTC_OPTIONS "-O3 -std=c++17 --hiprtc-no-builtin-header --offload-arch="

#define TERN_ROCM_ROOTS ((const char *const[]){"ROCM_PATH", "CONDA_PREFIX", NULL})
#define TERN_ROCM_FOLDERS ((const char *const[]){"/opt/rocm", NULL})

/* Loads hipRTC on first use; it needs no GPU. */
tern_result tern_hiprtc_compile(const tern_setup *setup, const char *arch, tern_source source,
                                tern_binary *binary);

#endif
