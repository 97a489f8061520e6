/* The processes that mpirun started, and how they fail together.
 *
 * Every exchange follows a call of lm_all_ok. A rank that has failed skips its work, as usual, and
 * so meets the others at their next such call, after which none exchanges anything again. */
#ifndef MODELS_PARALLEL_RANKS_H
#define MODELS_PARALLEL_RANKS_H

#include "models/sequence.h"
#include "models/work.h"

/* Exchanges of host memory, which all ranks call together. A failure in one ends them all. */
typedef struct lm_transport {
    void (*gather)(const void *mine, void *all, int size);
    void (*broadcast)(void *data, int64_t size, int from_rank);
    void (*sum)(float *values, int count);
    void (*abort)(void);
    void (*stop)(void);
} lm_transport;

typedef struct lm_ranks {
    int rank, count;
    int local_rank;                /* among those on this machine */
    const lm_transport *transport; /* NULL for a process alone */
    bool have_failed;
} lm_ranks;

/* MPI starts only if a launcher made several processes. */
lm_ranks lm_join_ranks(lm_work *work);
void lm_leave_ranks(const lm_ranks *ranks);

/* Waits for all ranks. If any has failed, all take on the failure of the first such. */
bool lm_all_ok(lm_work *work, lm_ranks *ranks);

/* For a failure that leaves others waiting where lm_all_ok can't reach them. If `work` has one,
 * this prints it and ends all ranks. */
void lm_abort_if_failed(const lm_work *work, const lm_ranks *ranks);

/* Each rank's `size` bytes, in order, or NULL after a failure. They last as long as `work`. */
const void *lm_gather(lm_work *work, lm_ranks *ranks, const void *mine, int size);

/* Gives every rank the sequences of rank 0. */
void lm_share_sequences(lm_work *work, lm_ranks *ranks, lm_sequences *sequences);

/* From mpi.c, or no_mpi.c. It fills in `ranks`. */
void lm_start_transport(lm_work *work, lm_ranks *ranks);

#endif
