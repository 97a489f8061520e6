/* A checked call of attention, or of its backward. */
#ifndef TERN_API_OPS_ATTENTION_PROBLEM_H
#define TERN_API_OPS_ATTENTION_PROBLEM_H

#include "api/ops/common/random_keys.h"

#include <tern/attention.h>

typedef struct {
    tern_attention_args args; /* with the scale that is meant */
    int64_t samples, groups, members, queries, keys, head, value_head;
    int64_t sequences;        /* if packed */
    tern_tensor mask;         /* broadcast, if there is one */
    bool drops, renormalises; /* see kernels/attention/params.h */
    tern_random_keys random;
} tern_attention_problem;

tern_status tern_check_attention(const tern_plan *plan, const tern_attention_args *args,
                                 tern_attention_problem *problem);
tern_status tern_check_attention_backward(const tern_plan *plan,
                                          const tern_attention_backward_args *backward,
                                          tern_attention_problem *problem);

static inline int tern_stat_kinds(const tern_attention_problem *p) {
    return 2 + p->drops + p->renormalises;
}

/* A checked tensor that has a row for each query, as [B, G, H / G, Sq, width]. */
tern_tensor tern_by_groups(const tern_attention_problem *p, const tern_tensor *tensor);

#endif
