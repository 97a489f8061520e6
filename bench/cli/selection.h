/* Which workloads a command line chooses. */
#ifndef BENCH_SELECTION_H
#define BENCH_SELECTION_H

#include "bench/cli/options.h"

/* Fills in `workloads` and `has_unknown_name`. Complains if nothing can be run. */
bool select_workloads(options *o);

#endif
