/* NVIDIA, from Ampere on. Plain C and inline PTX, so NVIDIA's OpenCL compiles it too. */
#define TK_SUBGROUP 32

#include "targets/ptx/sm80.h"

#define TK_PAIRS_KEEP_SUBNORMALS 1
