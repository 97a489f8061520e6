/* Uses of a reference's exact results, beside the usual check. */
#ifndef TERN_TESTS_SUPPORT_EXACT_H
#define TERN_TESTS_SUPPORT_EXACT_H

#include "tests/support/context.h"

typedef struct {
    ref_expectation *(*expect)(tern_stream *, const void *);
    const void *args;
} reference_call;

/* Writes each output's exact values in place of the call, as inputs for a backward call. */
void write_exact(test_context *t, reference_call call);

/* After a call that didn't work in place, each element of each output must be within `absolute`
 * plus `relative` times its own exact value. The usual check is blind to elements far below the
 * largest, and lax where a plain implementation is poor. */
void expect_near_exact(test_context *t, reference_call call, double relative, double absolute);

#endif
