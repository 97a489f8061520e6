#ifndef TERN_BACKENDS_CUDA_NVRTC_H
#define TERN_BACKENDS_CUDA_NVRTC_H

#include "backends/backend.h"

/* Followed by the chip's architecture. The report from ptxas shows registers and spills. */
#define TERN_NVRTC_OPTIONS "-std=c++17 --diag-suppress=177,550 --ptxas-options=-v -arch="

/* Loads NVRTC on first use; it needs no driver. `newest` is the last major version that will do. */
tern_result tern_nvrtc_compile(const tern_setup *setup, int newest, const char *arch,
                               tern_source source, tern_binary *binary);

/* Fills in what follows from a compute capability. */
void tern_describe_architecture(int major, int minor, tern_chip *chip);

#endif
