/* LayerNorm and RMSNorm as one op with a switch. */
#ifndef TERN_TESTS_SUPPORT_NORMS_H
#define TERN_TESTS_SUPPORT_NORMS_H

#include "tests/support/exact.h"

typedef enum { LAYER_NORM, RMS_NORM } norm_kind;

extern const test_op norm_ops[2], norm_backward_ops[2];

/* Now and then a very narrow row has next to no variance. Its huge rstd would make the whole check
 * turn on the luck of one rounding, so such rows get a large epsilon. */
float epsilon_for(int64_t width);

/* A call on x with a weight, a bias and the statistics for backward. */
tern_norm_args norm_of(test_context *t, norm_kind kind, const tern_tensor *x);

/* Its backward, with dx, dweight and dbias. The reference writes the forward call's outputs. */
tern_norm_backward_args norm_backward_of(test_context *t, norm_kind kind,
                                         const tern_norm_args *forward);

#endif
