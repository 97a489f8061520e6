/* Workloads by name. A name is one from the suites or any product's, and then perhaps changes to
 * its parameters: rope_qwen2_fwd,seq=1024,dtype=f16. */
#ifndef BENCH_NAMES_H
#define BENCH_NAMES_H

#include "bench/workloads/workload.h"

enum { MAX_NAME = 256 };

/* It points into itself, so don't copy it. */
typedef struct named_workload {
    workload workload;
    const suite *home;
    char name[MAX_NAME];
    char problem[2 * MAX_NAME]; /* why it wasn't found */
} named_workload;

bool workload_find(const char *name, named_workload *found);

#endif
