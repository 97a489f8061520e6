/* Plans a cross-entropy whose logits may come a few rows at a time: tern_begin_loss, then
 * tern_add_loss_rows for each part, then tern_end_loss. */
#ifndef TERN_API_OPS_ROWWISE_LOSS_H
#define TERN_API_OPS_ROWWISE_LOSS_H

#include "api/ops/rowwise/row.h"

#include <tern/softmax.h>

typedef struct {
    tern_cross_entropy_args args; /* its logits and dlogits are not used */
    tern_tensor rows;             /* only a shape, [...] */
    int64_t classes;
    bool has_gradient;
    tern_tensor mean_factor, losses, dloss; /* set by tern_begin_loss; the last two are [...] */
} tern_loss;

/* The flag of `loss` and `dloss` among the operands. */
static inline unsigned tern_loss_shape(tern_reduction reduction) {
    return reduction == TERN_REDUCE_SUM || reduction == TERN_REDUCE_MEAN ? TERN_ONE_ELEMENT : 0;
}

/* Checks the numbers, and the shapes of checked tensors. */
tern_status tern_begin_loss(tern_plan *plan, tern_loss *loss);

/* The logits are all [..., classes], or where the rows have one axis, those from `first_row` on. */
tern_status tern_add_loss_rows(tern_plan *plan, const tern_loss *loss, const tern_tensor *logits,
                               const tern_tensor *dlogits, int64_t first_row);

tern_status tern_end_loss(tern_plan *plan, const tern_loss *loss);

#endif
