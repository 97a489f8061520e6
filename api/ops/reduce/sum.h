/* Plans kernels/reduce/sum.tk: out = scale * the sum of activation(x) * factor, over the axes along
 * which out broadcasts to x. */
#ifndef TERN_API_OPS_REDUCE_SUM_H
#define TERN_API_OPS_REDUCE_SUM_H

#include "api/runtime/plan.h"

#include <tern/activation.h>

typedef struct {
    const tern_tensor *x, *factor; /* of one shape; the second may be NULL */
    const tern_tensor *out;        /* NULL: nothing to do */
    tern_activation_kind activation;
    bool squares; /* x is its own factor */
    bool accumulate;
    float scale;
} tern_summation;

/* The tensors have been checked, but for out's shape. `name` is out's. */
tern_status tern_add_sum(tern_plan *plan, const char *name, tern_summation sum);

#endif
