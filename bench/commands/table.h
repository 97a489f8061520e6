/* The table of a run, with the backends side by side. */
#ifndef BENCH_TABLE_H
#define BENCH_TABLE_H

#include "bench/analysis/sheet.h"

/* `greetings` has one for each backend. `rows` maps a workload to its answers, in that order.
 * `results` holds those that have a time. */
json_t *run_grid(const json_t *greetings, json_t *rows, const sheet *results);

/* Where the time of each entry of a result file goes. */
json_t *kernels_grid(const json_t *entries);

#endif
