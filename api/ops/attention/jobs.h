/* A launch of one of attention's two main kernels, and the launches that lay out its jobs. */
#ifndef TERN_API_OPS_ATTENTION_JOBS_H
#define TERN_API_OPS_ATTENTION_JOBS_H

#include "api/ops/attention/call.h"

typedef struct {
    bool rows_are_keys;
    int64_t members,
        heads_per_job; /* matrices for each K/V head, and query heads that a job takes */
    /* tern_order_jobs fills in the rest. */
    attention_order order;
    int splits; /* SPLITS */
    bool is_sorted, has_mailbox;
} tern_attention_jobs;

/* The groups that run at once. */
static inline int64_t tern_resident_groups(const tern_plan *plan, const tern_attention_shape *s) {
    return (int64_t)plan->limits->units * s->tiling.resident;
}

/* Checks that the call's jobs can be counted. It has its shape. */
tern_status tern_begin_jobs(tern_attention_call *c);

/* Adds what the jobs need first. Any number of launches may then take them. */
tern_status tern_order_jobs(tern_plan *plan, tern_attention_call *c, tern_attention_jobs *jobs);

/* The definitions of kernels/attention/tasks.h, CALL_PARAMETERS and the order. */
void tern_pass_jobs(tern_launch *launch, const tern_attention_call *c,
                    const tern_attention_jobs *jobs, bool runs_functions);

#endif
