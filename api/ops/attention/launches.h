/* What the launches of attention and of its backward share. */
#ifndef TERN_API_OPS_ATTENTION_LAUNCHES_H
#define TERN_API_OPS_ATTENTION_LAUNCHES_H

#include "api/ops/attention/shapes.h"
#include "kernels/attention/params.h"

typedef struct {
    tern_attention_problem problem;
    tern_attention_shape shape;
    attention_params params;
    bool packs_gqa;
} tern_attention_call;

/* Fills in `params` from the rest, but for the pitches and the places in scratch. */
tern_status tern_begin_attention(tern_attention_call *c);

/* So many words of scratch, as an offset for attention_params. */
int64_t tern_add_words(tern_plan *plan, int64_t count);

/* Whether a kernel scales scores before all else, rather than inside the exponent. */
bool tern_scales_first(const tern_attention_problem *p);

/* The blocks of `size` queries or keys in one matrix. */
int64_t tern_count_blocks(const tern_attention_call *c, bool of_keys, int size);

/* If sequences are packed, the launches after this find those blocks in a new table. */
tern_status tern_add_blocks(tern_plan *plan, tern_attention_call *c, bool of_keys, int size);

/* The definitions of kernels/attention/call.h, and CALL_PARAMETERS. */
void tern_pass_call(tern_launch *launch, const tern_attention_call *c);

typedef struct {
    bool rows_are_keys;
    int64_t members, walked; /* matrices for each group of heads, and heads that each job takes */
    int64_t splits;
    const tern_tensor *outputs[3]; /* out; or dq, dk and dv. Stacks of one dtype, or NULL */
} tern_attention_jobs;

/* A launch with the definitions of both passes. Its first arguments are CALL_PARAMETERS and the
 * order of jobs. */
tern_status tern_add_attention_jobs(tern_plan *plan, tern_attention_call *c, const char *entry,
                                    const tern_attention_jobs *jobs, tern_launch **launch);

/* The groups that run at once. */
static inline int64_t tern_resident_groups(const tern_plan *plan, const tern_attention_shape *s) {
    return (int64_t)plan->limits->units * s->tiling.resident;
}

#endif
