/* The launches of a product that goes by tiles. */
#ifndef TERN_API_OPS_GEMM_BLOCKS_H
#define TERN_API_OPS_GEMM_BLOCKS_H

#include "api/ops/gemm/factors.h"

typedef struct {
    tern_gemm_shape shape;
    tern_gemm_schedule schedule; /* with no splits if K is 0 */
    tern_tensor parts;           /* the splits' sums, if there are several */
} tern_tiled_product;

/* gemm_spans.tk if it has groups, gemm.tk, and gemm_finish.tk if K is split or 0. The problem's
 * tensors are stacks. */
tern_status tern_add_tiled_product(tern_plan *plan, const tern_gemm_problem *p,
                                   const tern_tiled_product *work);

#endif
