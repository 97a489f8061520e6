/* Replaces malloc in the whole process, so that allocations inside the C library (asprintf,
 * fdopendir, qsort and the like) are counted and fail as the program's own do. */
#ifndef TERN_TESTS_FAULTS_HEAP_H
#define TERN_TESTS_FAULTS_HEAP_H

typedef enum {
    WATCH_NOTHING,
    WATCH_THE_PROGRAM, /* but no shared library: vendors' abort when they have no memory */
    WATCH_EVERYTHING
} heap_watch;

typedef struct {
    heap_watch watch;
    long blocks, bytes; /* that were watched, and are still alive */
} heap_state;

extern _Thread_local heap_state heap;

#endif
