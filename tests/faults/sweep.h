/* Runs a scenario again and again, and fails each of its allocations and backend calls in turn:
 * once; from then on, until the call has failed twice; and for good, so that the scenario is given
 * up and its handles are destroyed while all still fails.
 *
 * A call that fails must give the fault's status and message, and must have enqueued nothing unless
 * the status is TERN_ERROR_BACKEND. No run may leak. On the mock, one that gets to its end must
 * have enqueued the same work, from the same sources, as a run with no fault. */
#ifndef TERN_TESTS_FAULTS_SWEEP_H
#define TERN_TESTS_FAULTS_SWEEP_H

#include "api/runtime/dlpack_abi.h"
#include "tests/faults/stage.h"

/* The sweep destroys what a scenario leaves here. */
typedef struct {
    tern_device *device, *other_device;
    test_context test; /* with a stream, and dry on the mock */
    tern_stream *other_stream;
    tern_buffer *buffers[3];
    tern_event *events[2];
    tern_graph *graphs[2];
    tern_kernel *kernel;
    struct DLManagedTensorVersioned *managed;
} world;

/* On the stage. With the mock each run has a new device. A real one keeps its kernels. */
void sweep(void (*scenario)(world *));
void sweep_every_mock(void (*scenario)(world *));

/* Faults strike only in these. TRIED says whether the call gave `status`, and STEP repeats it until
 * it succeeds. */
#define TRIED(call, status) (begin_attempt(), end_attempt(call, status, #call))
#define STEP(call) \
    while (!TRIED(call, TERN_OK)) continue
#define DESTROY(function, handle) (begin_attempt(), function(handle), (handle) = NULL, disarm())

void begin_attempt(void);
bool end_attempt(tern_status status, tern_status wanted, const char *text);
void disarm(void);

/* Makes the calls of `body` into a graph. A failure of tern_graph_end starts it over. */
#define RECORD(stream, graph, body)     \
    do {                                \
        STEP(tern_graph_begin(stream)); \
        body;                           \
    } while (!TRIED(tern_graph_end(stream, graph), TERN_OK))

#endif
