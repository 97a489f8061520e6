/* Sums over GPUs with NCCL, or on HIP with RCCL, which are loaded on first use. Calls leave the
 * work's device current on the thread, as both libraries need it to be. */
#ifndef MODELS_PARALLEL_NCCL_H
#define MODELS_PARALLEL_NCCL_H

#include "models/parallel/nccl_symbols.h"
#include "models/work.h"

typedef struct lm_nccl lm_nccl;

/* For the work's device and stream. Having none is no failure: it gives NULL, and a `reason`. */
lm_nccl *lm_load_nccl(lm_work *work, const char **reason);

/* "NCCL" or "RCCL". */
const char *lm_nccl_name(const lm_nccl *nccl);

/* One rank makes an id, and all join with it. Joining waits for all. */
lm_nccl_id lm_nccl_create_id(lm_work *work, const lm_nccl *nccl);
void lm_nccl_join(lm_work *work, lm_nccl *nccl, const lm_nccl_id *id, int rank, int count);

/* Sums dense f32 tensors in place, after the stream's earlier work. It waits. */
void lm_nccl_sum(lm_work *work, const lm_nccl *nccl, const tern_tensor *tensors, int64_t count);

/* Takes NULL, and one that never joined. */
void lm_nccl_leave(lm_work *work, lm_nccl *nccl);

#endif
