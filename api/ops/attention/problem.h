/* A checked call of attention, or of its backward. */
#ifndef TERN_API_OPS_ATTENTION_PROBLEM_H
#define TERN_API_OPS_ATTENTION_PROBLEM_H

#include "api/ops/common/random_keys.h"

#include <tern/attention.h>

typedef struct {
    tern_attention_args args; /* with the scale that is meant */
    int64_t samples, kv_heads, members, queries, keys, head, value_head;
    int64_t sequences; /* if packed */
    int64_t page;      /* 0, or the keys in a page, which is endless if a sequence has one */
    tern_dtype fp8;    /* of k and v, or 0 */
    tern_tensor mask, blocks, slopes, k_scale, v_scale; /* broadcast. No dtype if there is none */
    tern_attention_functions functions;
    tern_rope_args rope;
    bool drops, renormalises; /* see kernels/attention/params.h */
    tern_random_keys random;
} tern_attention_problem;

static inline bool tern_has_masks(const tern_attention_problem *p) {
    return p->mask.dtype || p->blocks.dtype || p->functions.mask;
}

/* Whether only the device knows how many steps each job has. */
static inline bool tern_is_ragged(const tern_attention_problem *p) {
    return p->args.query_starts || (p->args.key_counts && p->samples > 1) || tern_has_masks(p);
}

static inline int64_t tern_count_sequences(const tern_attention_problem *p) {
    return p->args.query_starts ? p->sequences : p->samples;
}

static inline int tern_stat_kinds(const tern_attention_problem *p) {
    return 2 + p->drops + p->renormalises;
}

#endif
