/* Compiles kernels on several threads. The threads do nothing else, and end with their batch. */
#ifndef TERN_API_RUNTIME_COMPILING_H
#define TERN_API_RUNTIME_COMPILING_H

#include "api/runtime/disk_cache.h"

#include <pthread.h>
#include <stdatomic.h>

enum { TERN_MOST_COMPILE_THREADS = 64 };

typedef struct {
    /* The device's. */
    const tern_backend *backend;
    void *native;
    const tern_chip *chip;
    const tern_setup *setup;

    int most_threads;           /* of a batch, with the one that waits for it */
    pthread_mutex_t lock;       /* guards the batches' and the jobs' fields */
    pthread_cond_t has_changed; /* of a job's state, or a batch */
    atomic_int_fast64_t waited; /* nanoseconds, for all batches so far */
} tern_compiler;

/* Several batches may have one job. */
typedef struct {
    enum { TERN_JOB_WAITING, TERN_JOB_RUNNING, TERN_JOB_DONE } state;
    tern_source source;
    tern_result result;
    tern_binary binary;
    char message[TERN_MESSAGE_SIZE]; /* of a failure */
} tern_compile_job;

/* Starts as zeros, and is used by one thread at a time. */
typedef struct {
    tern_compiler *compiler;
    tern_compile_job **jobs;
    int count, capacity, thread_count;
    bool is_closed;
    pthread_t threads[TERN_MOST_COMPILE_THREADS];
} tern_batch;

/* All of these are called with the compiler's lock held. */

/* False if there is no memory. */
bool tern_add_job(tern_compiler *compiler, tern_batch *batch, tern_compile_job *job);
bool tern_has_job(const tern_batch *batch, const tern_compile_job *job);

/* Gives all but `spared` of the jobs a thread, as far as threads can be had. */
void tern_start_batch(tern_batch *batch, int spared);

/* Helps with the jobs until all are done. They stay in the batch. */
void tern_finish_batch(tern_batch *batch);

#endif
