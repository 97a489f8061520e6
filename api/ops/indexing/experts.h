/* What the planners for mixtures of experts share. */
#ifndef TERN_API_OPS_INDEXING_EXPERTS_H
#define TERN_API_OPS_INDEXING_EXPERTS_H

#include "api/core/args.h"
#include "api/ops/rowwise/row.h"
#include "kernels/indexing/experts_params.h"

#include <tern/experts.h>

enum { TERN_MOST_EXPERTS = 8192 };

/* A vector is one row. `t` may be NULL. */
static inline experts_matrix tern_experts_matrix(const tern_tensor *t) {
    if (!t) return (experts_matrix){0};
    return (experts_matrix){tern_first_element(t), t->rank > 1 ? tern_stride(t, 0) : 0,
                            tern_stride(t, t->rank - 1)};
}

static inline tern_status tern_check_pairs(const char *name, const tern_tensor *t) {
    TERN_REQUIRE(t->rank == 2 && t->shape[1] >= 1 && t->shape[1] <= TERN_MOST_EXPERTS &&
                     tern_element_count(t) <= INT32_MAX,
                 "%s has shape %s; expected [T, K], with K from 1 to %d and T K under 2^31", name,
                 TERN_SHAPE(t), TERN_MOST_EXPERTS);
    return TERN_OK;
}

/* `tokens` must be [T, C], for `pairs` of [T, K]. */
tern_status tern_check_tokens(const char *name, const tern_tensor *tokens,
                              const tern_tensor *pairs);

/* `rows` may be NULL, or must be [T K, C]. */
tern_status tern_check_expert_rows(const char *name, const tern_tensor *rows,
                                   const tern_tensor *tokens, const tern_tensor *pairs);

/* Of checked arguments. */
tern_status tern_add_combine_backward(tern_plan *plan, const tern_combine_backward_args *a);

#endif
