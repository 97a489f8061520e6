/* A device, opened and ready to time workloads. */
#ifndef BENCH_TIMED_DEVICE_H
#define BENCH_TIMED_DEVICE_H

#include "bench/cli/options.h"
#include "bench/timing/measure.h"

typedef struct timed_device {
    tern_device *device;
    context context;
    stopwatch watch;
    const char *failure; /* why it didn't open, until the next Tern call */
    bool is_absent;      /* the machine lacks the backend or the target */
} timed_device;

/* `backend` is as "opencl:1" or "cuda/sm80"; NULL leaves the choice to TERN_BACKEND. Close a
 * timed device even if this fails. */
tern_status timed_device_open(timed_device *timed, const char *backend, method how);
void timed_device_close(timed_device *timed);

#endif
