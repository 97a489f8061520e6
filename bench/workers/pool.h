/* A worker for each backend that the options choose. */
#ifndef BENCH_POOL_H
#define BENCH_POOL_H

#include "bench/workers/worker.h"
#include "common/interrupt.h"

typedef struct worker_pool {
    worker workers[MAX_BACKENDS];
    json_t *greetings; /* one for each worker that started */
    bool failed;
} worker_pool;

/* Prints each backend's device, or why it has none. False if no worker started. From here on, an
 * interrupt only sets stopping_signal. */
bool pool_start(worker_pool *pool, const options *o);

static inline size_t pool_size(const worker_pool *pool) { return json_array_size(pool->greetings); }

static inline const char *pool_backend(const worker_pool *pool, size_t i) {
    return text_at(json_array_get(pool->greetings, i), "backend");
}

/* Worker i's answer. Meanwhile a terminal shows that this is request `number` of `total`. */
json_t *pool_ask(worker_pool *pool, size_t i, const char *request, size_t number, size_t total);

/* Call it even if the pool didn't start. Gives the command's exit status. */
int pool_stop(worker_pool *pool);

#endif
