/* The timing of `run`, which `check` ends with too. */
#ifndef BENCH_RUN_H
#define BENCH_RUN_H

#include "bench/cli/output.h"
#include "bench/workers/pool.h"

enum { RUN_FILES = 3 };

/* Those that the options ask for. Complains if one couldn't be written. */
bool open_run_files(const options *o, run_file *files);

/* Prints the table and writes the files. The JSON file gets `checks` too, unless that is NULL. */
void run_on_pool(const options *o, worker_pool *pool, const json_t *workloads,
                 const run_file *files, json_t *checks);

#endif
