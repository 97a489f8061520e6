/* A device, opened and ready to time workloads. */
#ifndef BENCH_STATION_H
#define BENCH_STATION_H

#include "bench/cli/options.h"
#include "bench/timing/measure.h"

typedef struct station {
    tern_device *device;
    rig rig;
    stopwatch watch;
    const char *failure; /* why it didn't open, until the next Tern call */
    bool is_absent;      /* the machine lacks the backend or the target */
} station;

/* `backend` is as "opencl:1" or "cuda/sm80"; NULL leaves the choice to TERN_BACKEND. Close a
 * station even if this fails. */
tern_status station_open(station *s, const char *backend, method how);
void station_close(station *s);

#endif
