/* The transport. Results go unchecked, since MPI's default is to end all ranks at an error. */
#include <mpi.h>
#include <stdlib.h>

#include "models/parallel/ranks.h"

enum { MOST_BYTES = 1 << 30 }; /* in one call, whose count is an int */

static void gather(const void *mine, void *all, int size) {
    MPI_Allgather(mine, size, MPI_BYTE, all, size, MPI_BYTE, MPI_COMM_WORLD);
}

static void broadcast(void *data, int64_t size, int from_rank) {
    for (int64_t done = 0; done < size; done += MOST_BYTES)
        MPI_Bcast((char *)data + done, size - done < MOST_BYTES ? (int)(size - done) : MOST_BYTES,
                  MPI_BYTE, from_rank, MPI_COMM_WORLD);
}

static void sum(float *values, int count) {
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void abort_all(void) { MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE); }

/* mpirun ends all ranks when one exits with a failure, so none leaves before rank 0 has spoken. */
static void stop(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}

void lm_start_transport(lm_work *work, lm_ranks *ranks) {
    (void)work;
    static const lm_transport transport = {gather, broadcast, sum, abort_all, stop};
    int threading;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading); /* drivers have threads */
    MPI_Comm_rank(MPI_COMM_WORLD, &ranks->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks->count);
    MPI_Comm machine;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &ranks->local_rank);
    MPI_Comm_free(&machine);
    ranks->transport = &transport;
}
