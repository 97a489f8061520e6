/* Checks attention and every memory-bound op on the same few matrices, for faults that any of them
 * could have. */
#ifndef TERN_TESTS_SUITE_COMMON_EVERY_OP_H
#define TERN_TESTS_SUITE_COMMON_EVERY_OP_H

#include "tests/suite/suite.h"

/* Floats of one shape [R, C]. x and y hold values. In backward calls y is the incoming gradient. */
typedef struct {
    const tern_tensor *x, *y, *out, *other_out;
} matrices;

void check_every_forward(test_context *t, matrices m);
void check_every_backward(test_context *t, matrices m);

#endif
