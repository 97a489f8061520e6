/* The inputs of an attention call, as its sequences see them. */
#ifndef TERN_REFERENCE_ATTENTION_PROBLEM_H
#define TERN_REFERENCE_ATTENTION_PROBLEM_H

#include "reference/attention/functions.h"
#include "reference/elementwise/random.h"

/* Of its `slots` keys, the first `keys` exist. In pages, its keys are a sample of their own. */
typedef struct {
    int64_t number, sample, key_sample, first_query, queries, first_key, slots, keys;
    bool is_bad;
} ref_sequence;

typedef struct {
    ref_pass *pass;
    const tern_attention_args *args;
    ref_attention_origin origin;
    tern_dtype dtype;
    int64_t heads, groups, queries, keys, width, value_width;
    int64_t whole_heads, whole_queries, whole_keys;
    double scale;
    ref_draws draws;
    /* q is rotated. k and v have the new keys, and lie in order, with NaN for a bad page. */
    const double *q, *k, *v;
    const double *mask, *blocks, *query_starts, *key_starts, *key_counts, *pages, *slopes, *sinks;
    ref_function *score, *derivative, *shows;
    ref_array tensors[4];
} ref_attention_problem;

/* With `appends`, k and v are outputs if there are new keys. */
ref_attention_problem ref_read_attention(ref_pass *pass, const tern_attention_args *args,
                                         ref_attention_origin origin, bool appends);

int64_t ref_count_sequences(const ref_attention_problem *p);
bool ref_has_bad_starts(const ref_attention_problem *p);
ref_sequence ref_sequence_at(const ref_attention_problem *p, int64_t n);

/* The call's rope, with the positions that attention gives it. */
tern_rope_args ref_rope_of(const tern_attention_args *args);

/* Fills in what there is of the functions and their tensors. */
void ref_read_functions(ref_attention_problem *p, const tern_attention_functions *functions);

#endif
