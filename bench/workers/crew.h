/* A worker for each backend that the options choose. */
#ifndef BENCH_CREW_H
#define BENCH_CREW_H

#include "bench/workers/worker.h"
#include "common/interrupt.h"

typedef struct crew {
    worker workers[MAX_BACKENDS];
    json_t *greetings; /* one for each worker that started */
    bool failed;
} crew;

/* Prints each backend's device, or why it has none. False if no worker started. From here on, an
 * interrupt only sets stopping_signal. */
bool crew_start(crew *c, const options *o);

static inline size_t crew_size(const crew *c) { return json_array_size(c->greetings); }

static inline const char *crew_backend(const crew *c, size_t i) {
    return text_at(json_array_get(c->greetings, i), "backend");
}

/* Worker i's answer. Meanwhile a terminal shows that this is request `number` of `total`. */
json_t *crew_ask(crew *c, size_t i, const char *request, size_t number, size_t total);

/* Call it even if the crew didn't start. Gives the command's exit status. */
int crew_stop(crew *c);

#endif
