/* Runs a launch on the host, a group at a time, with a fibre for each thread. */
#ifndef HIP_DOUBLE_GRID_H
#define HIP_DOUBLE_GRID_H

#include "tests/hip_double/abi.h"
#include "tests/hip_double/base.h"

typedef struct {
    unsigned groups, threads, dynamic_lds_bytes;
    void **arguments;
} grid;

/* Refuses what the chip has no room for. */
hipError_t grid_check(const hip_model_kernel *kernel, const grid *launch);

/* Needs the lock. Fails on a deadlock, a misaligned access, or a write past dynamic LDS. */
hipError_t grid_run(const hip_model_kernel *kernel, const grid *launch);

#endif
