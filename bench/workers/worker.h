/* A process that serves one backend. Each has its own, because two vendors' libraries may abort
 * in one process, and so that a crash costs one row. The parent must not have opened a backend. */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include <jansson.h>
#include <stdio.h>
#include <sys/types.h>

#include "bench/cli/options.h"

typedef struct worker {
    const char *backend; /* as serve() takes it */
    method method;
    pid_t process;
    FILE *channel; /* NULL while there is no process */
} worker;

/* These two always give an answer, with an "outcome": a worker's death is the outcome "failed". */
json_t *worker_start(worker *w);
/* Starts a fresh process if the last one failed. */
json_t *worker_ask(worker *w, const char *request);

/* False, with a message, if the process didn't end well. */
bool worker_stop(worker *w);

bool has_outcome(const json_t *answer, const char *outcome);

/* Forks, leaving no buffered output for both sides to write. */
pid_t fork_cleanly(void);
/* Waits for a child. Gives NULL if it succeeded, else how it ended. */
const char *wait_for(pid_t child);

#endif
