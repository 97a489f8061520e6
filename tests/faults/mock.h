/* A backend in memory. It compiles and computes nothing, but knows what is alive and what is still
 * in flight, and aborts if a dead object is used or a busy one is freed. Threads may share it. */
#ifndef TERN_TESTS_FAULTS_MOCK_H
#define TERN_TESTS_FAULTS_MOCK_H

#include "backends/backend.h"

typedef struct {
    const tern_chip *described;
    const char *dialect; /* the backend whose spelling its sources take */
    bool has_pointers;   /* and graphs of its own */
} mock_chip;

/* Every target, and every kind of backend. */
enum { MOCK_CHIPS = 5 };
extern const mock_chip mock_chips[MOCK_CHIPS];

/* A lag with which work finishes only when something waits for it. */
#define MOCK_STALLED UINT32_MAX

typedef struct {
    uint64_t capacity; /* of device memory */
    uint64_t lag;      /* how many of a stream's last steps haven't finished */
    uint64_t bytes;    /* of device memory in use */
    uint64_t steps;    /* launches and copies that were enqueued, alone or in graphs */
    uint64_t work;     /* a sum of hashes of those, with their sources, and of uses of events */
    uint64_t waits;
    bool counts_duplicates;
    uint64_t duplicates; /* kernels that were loaded while one of the same source was */
} mock_state;

extern mock_state mock;

/* There is one mock. This resets its state, with no lag. */
const tern_backend *mock_backend(const mock_chip *chip);

/* The contents of a small block of memory. A large one is only an address. */
void *mock_contents(void *handle);

#endif
