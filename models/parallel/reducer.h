/* Sums device tensors over several ranks: with NCCL or RCCL if each has it and a GPU of its own,
 * and otherwise through the host and MPI. All ranks make these calls together. */
#ifndef MODELS_PARALLEL_REDUCER_H
#define MODELS_PARALLEL_REDUCER_H

#include "models/parallel/nccl.h"
#include "models/parallel/ranks.h"

typedef struct lm_reducer {
    lm_ranks *ranks;
    const char *description; /* the ranks' devices, the way that was chosen, and why */
    lm_nccl *nccl;           /* or else */
    float *staging;
} lm_reducer;

lm_reducer lm_create_reducer(lm_work *work, lm_ranks *ranks);
void lm_destroy_reducer(lm_work *work, const lm_reducer *reducer);

/* Sums dense f32 tensors in place, after the stream's earlier work. It waits. */
void lm_reduce(lm_work *work, const lm_reducer *reducer, const tern_tensor *tensors, int64_t count);

#endif
