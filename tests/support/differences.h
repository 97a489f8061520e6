/* Checks a backward reference against finite differences of the forward one. */
#ifndef TERN_TESTS_SUPPORT_DIFFERENCES_H
#define TERN_TESTS_SUPPORT_DIFFERENCES_H

#include "tests/support/exact.h"

/* A reference's output by name, and the tensor that goes with it. Lists end in a NULL name. */
typedef struct {
    const char *name;
    const tern_tensor *tensor;
} named;

/* `outputs` pairs the forward outputs with their incoming gradients, and `gradients` pairs the
 * backward outputs with the f32 inputs that they are the gradients of. */
void check_by_differences(test_context *t, reference_call forward, const named *outputs,
                          reference_call backward, const named *gradients);

#endif
