/* Results in pytest-benchmark's JSON format. */
#ifndef BENCH_RESULTS_H
#define BENCH_RESULTS_H

#include "bench/analysis/json.h"
#include "bench/timing/measure.h"

/* One entry of "benchmarks". */
json_t *results_entry(const measurement *m, const suite *home, const char *backend);

/* A file, around an array of entries. `partial` is NULL, or why they are only a part of the run. */
json_t *results_document(json_t *entries, const char *partial);

#endif
