/* One backend's side of the line protocol that docs/benchmarks.md describes. */
#ifndef BENCH_SERVE_H
#define BENCH_SERVE_H

#include <stdio.h>

#include "bench/cli/options.h"

/* Before a name, this asks for its check alone. */
#define CHECK_REQUEST "check "

/* Greets, then answers each workload's name with a line of JSON until the input ends. `backend` is
 * as "opencl:1" or "cuda/sm80"; NULL leaves the choice to TERN_BACKEND. Returns an exit status. */
int serve(const char *backend, method how, FILE *in, FILE *out);

#endif
