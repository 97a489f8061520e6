#ifndef TERN_REFERENCE_GEMM_PACKED_H
#define TERN_REFERENCE_GEMM_PACKED_H

#include "reference/expectation.h"

/* What tern_unpack_weight gives in f32, since only the library can read its own form. */
const double *ref_unpacked(ref_pass *pass, const tern_packed_weight *weight);

#endif
