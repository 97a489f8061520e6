/* RoPE inside another op. */
#ifndef TERN_REFERENCE_ROPE_ROPE_H
#define TERN_REFERENCE_ROPE_ROPE_H

#include "reference/expectation.h"

/* The values of a tensor of heads, rotated; or with `is_gradient`, taken back through that. */
double *ref_rotated(ref_pass *pass, const tern_rope_args *args, const tern_tensor *x,
                    const double *values, bool is_gradient);

#endif
