/* Checks and times workloads. docs/benchmarks.md gives the method. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "bench/harness/fixture.h"
#include "bench/timing/breakdown.h"
#include "bench/timing/method.h"

enum { MOST_ROUNDS = 21, REMEMBERED_CEILINGS = 256 };

typedef struct timing {
    double seconds[MOST_ROUNDS]; /* in the order of the rounds */
    double median;
    int rounds;
} timing;

/* The fastest copy that reads plus writes `bytes`. */
typedef struct ceiling {
    int64_t bytes;
    double seconds;
    bool is_kernel; /* else it was the driver's copy */
} ceiling;

typedef struct stopwatch {
    context *context;
    bool small;
    method method;
    tern_event *start, *end;
    tern_tensor flush; /* reading it empties the cache */
    ceiling ceilings[REMEMBERED_CEILINGS];
    size_t ceiling_count;
} stopwatch;

typedef struct measurement {
    fixture fixture; /* the rest is valid if its outcome is FIXTURE_OK */
    method method;
    timing timing;
    size_t launches;
    breakdown kernels; /* if the method asks */
    ceiling ceiling;   /* zeros if arithmetic bounds the work */
} measurement;

/* Close a stopwatch even if this fails. */
tern_status stopwatch_open(stopwatch *watch, context *ctx, method how);
void stopwatch_close(stopwatch *watch);

/* These two do nothing after the fixture's first failure. A round gives seconds. */
tern_graph *record_calls(fixture *fx);
double time_round(stopwatch *watch, fixture *fx, tern_graph *graph);

/* Checks without timing. The fixture keeps the outcome. */
void check_workload(const stopwatch *watch, const workload *w, fixture *fx);

void measure(stopwatch *watch, const workload *w, measurement *result);

#endif
