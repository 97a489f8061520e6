#ifndef TERN_BACKENDS_HIP_HIPRTC_H
#define TERN_BACKENDS_HIP_HIPRTC_H

#include "backends/backend.h"

/* Followed by the chip's architecture. Vectors made of neighbouring sums would have to be copied
 * to and from the matrix instructions' own, and a long TK_EACH that stayed a loop would put its
 * arrays in memory. */
#define TERN_HIPRTC_OPTIONS \
    "-O3 -fno-slp-vectorize -mllvm -pragma-unroll-threshold=200000 -std=c++17 --offload-arch="

/* Loads hipRTC on first use; it needs no GPU. */
tern_result tern_hiprtc_compile(const tern_setup *setup, const char *arch, tern_source source,
                                tern_binary *binary);

#endif
