/* What a workload is, and the list of them. docs/benchmarks.md shows how to add one. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct fixture fixture;

typedef enum workload_passes { FORWARD = 1, BACKWARD = 2, BOTH_PASSES = 3 } workload_passes;

/* A parameter named "dtype" holds a tern_dtype. A list of them ends at the first without a name. */
typedef struct parameter {
    const char *name;
    int64_t full, small;
} parameter;

enum { MAX_PARAMETERS = 16 };

/* The code that several workloads share. */
typedef struct family {
    /* Makes the tensors, counts the fixture's bytes or flops, and returns the others' `state`. */
    void *(*set_up)(fixture *fx);
    /* Enqueues the work that is timed. */
    void (*call)(fixture *fx, void *state);
    /* Runs before the work does, and tells fixture_expect what its results must be. */
    void (*expect)(fixture *fx, void *state);
    parameter defaults[MAX_PARAMETERS];
} family;

typedef struct workload {
    const char *name;
    const family *family;
    workload_passes passes;
    parameter changes[MAX_PARAMETERS]; /* where it differs from the family's defaults */
} workload;

typedef struct suite {
    const char *name;
    const workload *workloads;
    size_t count;
} suite;

/* Ends with NULL. */
extern const suite *const suites[];

/* NULL if there is none of that name. */
const suite *suite_find(const char *name);
const parameter *workload_parameter(const workload *w, const char *name);
/* Each of its parameters in turn, then NULL. */
const parameter *workload_parameter_at(const workload *w, int index);

#endif
