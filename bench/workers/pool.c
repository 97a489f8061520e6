#include "bench/workers/pool.h"

#include <stdlib.h>
#include <string.h>
#include <tern/tern.h>
#include <unistd.h>

#include "bench/cli/output.h"

static void add_worker(worker_pool *pool, method how, const char *backend, bool optional) {
    worker *w = &pool->workers[pool_size(pool)];
    *w = (worker){.backend = backend, .method = how};
    json_t *greeting = worker_start(w);
    const char *message = text_at(greeting, "message");
    if (has_outcome(greeting, "ok")) {
        bool shrank =
            w->method.size == SIZE_AUTO && json_is_true(json_object_get(greeting, "is_cpu"));
        printf("%s: %s%s\n", text_at(greeting, "backend"), text_at(greeting, "device"),
               shrank ? " (a CPU, so sizes are small; --size full overrides)" : "");
        json_array_append(pool->greetings, greeting);
    } else if (optional && has_outcome(greeting, "absent")) {
        printf("%s: skipped: %s\n", backend, message);
    } else {
        complain("%s: %s", backend ? backend : "TERN_BACKEND", message);
        pool->failed = true;
    }
    fflush(stdout);
    json_decref(greeting);
}

static void add_workers(worker_pool *pool, const options *o) {
    const char *variable = getenv("TERN_BACKEND");
    if (o->backend_count)
        for (int i = 0; i < o->backend_count; i++)
            add_worker(pool, o->method, o->backends[i], false);
    else if (!o->all_backends && variable && variable[strspn(variable, " \t")])
        add_worker(pool, o->method, NULL, false);
    else
        for (int i = 0; tern_backend_name(i); i++)
            add_worker(pool, o->method, tern_backend_name(i), true);
}

bool pool_start(worker_pool *pool, const options *o) {
    *pool = (worker_pool){.greetings = json_array()};
    add_workers(pool, o);
    catch_interrupts(true); /* which ends the wait for a worker */
    pool->failed |= !pool_size(pool);
    return pool_size(pool) || complain("no backend could start");
}

json_t *pool_ask(worker_pool *pool, size_t i, const char *request, size_t number, size_t total) {
    bool shows_progress = isatty(STDERR_FILENO);
    if (shows_progress)
        fprintf(stderr, "[%zu/%zu] %s on %s", number, total, request, pool_backend(pool, i));
    json_t *answer = worker_ask(&pool->workers[i], request);
    if (shows_progress) fputs("\r\033[K", stderr);
    return answer;
}

int pool_stop(worker_pool *pool) {
    for (size_t i = 0; i < pool_size(pool); i++) pool->failed |= !worker_stop(&pool->workers[i]);
    json_decref(pool->greetings);
    if (stopping_signal) return interrupted_status(stopping_signal);
    return pool->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
