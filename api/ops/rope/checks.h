/* Turns the arguments of RoPE, forward or backward, into one checked problem. */
#ifndef TERN_API_OPS_ROPE_CHECKS_H
#define TERN_API_OPS_ROPE_CHECKS_H

#include "api/runtime/plan.h"

#include <tern/rope.h>

/* Q, K or V. Each of `heads` is the sum of `reads` heads of `in`, and is written to `writes` heads
 * of `out`. Either count may be 0. */
typedef struct {
    const tern_tensor *in, *out;
    const tern_tensor *x; /* the forward input, where dcos and dsin need it */
    int heads, reads, writes;
} tern_rope_part;

typedef struct {
    tern_rope_args args; /* with `rotated` resolved */
    bool is_backward, accumulate;
    tern_rope_part parts[3];
    const tern_tensor *table; /* cos, angles or frequencies */
    const tern_tensor *dcos, *dsin;
    const tern_tensor *model; /* one of Q, K and V, for the dtype and the order of tokens */
    const char *model_name;
    int64_t batch, length, dim, v_dim;
} tern_rope_problem;

tern_status tern_check_rope(const tern_device *device, const tern_rope_args *args,
                            tern_rope_problem *problem);
tern_status tern_check_rope_backward(const tern_device *device, const tern_rope_backward_args *args,
                                     tern_rope_problem *problem);

#endif
