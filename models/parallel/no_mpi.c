/* Takes the place of mpi.c. Going on would have each rank train alone, and save to one folder. */
#include "models/parallel/ranks.h"

void lm_start_transport(lm_work *work, lm_ranks *ranks) {
    (void)ranks;
    lm_fail(work, TERN_ERROR_UNAVAILABLE,
            "this build has no MPI, so it can't run as several ranks; install Open MPI, and build "
            "with -DTERN_MPI=ON");
}
