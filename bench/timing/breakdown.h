/* Where a graph's time goes. */
#ifndef BENCH_BREAKDOWN_H
#define BENCH_BREAKDOWN_H

#include "bench/harness/fixture.h"

enum { MOST_KERNELS = 64 };

typedef struct kernel_share {
    const char *name;
    int launches;
    double seconds; /* the sum of each launch's median */
} kernel_share;

/* The longest comes first. */
typedef struct breakdown {
    kernel_share kernels[MOST_KERNELS];
    int count;
} breakdown;

/* Replays the graph step by step, with events between, each time after reading `flush`. */
void break_down(fixture *fx, tern_graph *graph, tern_buffer *flush, breakdown *result);

#endif
