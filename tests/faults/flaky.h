/* Goes round any backend. It fails calls as fault.h plans, and counts the objects that are alive.
 */
#ifndef TERN_TESTS_FAULTS_FLAKY_H
#define TERN_TESTS_FAULTS_FLAKY_H

#include "backends/backend.h"

typedef struct {
    long devices, blocks, adoptions, streams, events, kernels, graphs;
} census;

extern census alive;

/* There is one. It hands `library_path` to the backend inside. */
const tern_backend *flaky_around(const tern_backend *backend, const char *library_path);

/* The name of a call that can fail and has not yet been made to, or NULL. */
const char *flaky_call_never_failed(void);

#endif
