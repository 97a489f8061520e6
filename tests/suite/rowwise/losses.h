#ifndef TERN_TESTS_SUITE_ROWWISE_LOSSES_H
#define TERN_TESTS_SUITE_ROWWISE_LOSSES_H

#include "tests/suite/suite.h"

/* Each row's loss, and the gradient, for logits of rank 2. */
static inline tern_cross_entropy_args loss_of(test_context *t, const tern_tensor *logits) {
    tern_cross_entropy_args a = TERN_CROSS_ENTROPY_ARGS_INIT;
    a.logits = logits, a.dlogits = blank_like(t, logits), a.reduction = TERN_REDUCE_NONE;
    a.labels = uniform(t, TERN_I64, 1, logits->shape, 0, (double)logits->shape[1]);
    a.loss = blank(t, TERN_F32, 1, logits->shape);
    return a;
}

#endif
