#include "bench/workers/crew.h"

#include <stdlib.h>
#include <string.h>
#include <tern/tern.h>
#include <unistd.h>

#include "bench/cli/output.h"

static void add_worker(crew *c, method how, const char *backend, bool optional) {
    worker *w = &c->workers[crew_size(c)];
    *w = (worker){.backend = backend, .method = how};
    json_t *greeting = worker_start(w);
    const char *message = text_at(greeting, "message");
    if (has_outcome(greeting, "ok")) {
        bool shrank =
            w->method.size == SIZE_AUTO && json_is_true(json_object_get(greeting, "is_cpu"));
        printf("%s: %s%s\n", text_at(greeting, "backend"), text_at(greeting, "device"),
               shrank ? " (a CPU, so sizes are small; --size full overrides)" : "");
        json_array_append(c->greetings, greeting);
    } else if (optional && has_outcome(greeting, "absent")) {
        printf("%s: skipped: %s\n", backend, message);
    } else {
        complain("%s: %s", backend ? backend : "TERN_BACKEND", message);
        c->failed = true;
    }
    fflush(stdout);
    json_decref(greeting);
}

static void add_workers(crew *c, const options *o) {
    const char *variable = getenv("TERN_BACKEND");
    if (o->backend_count)
        for (int i = 0; i < o->backend_count; i++) add_worker(c, o->method, o->backends[i], false);
    else if (!o->all_backends && variable && variable[strspn(variable, " \t")])
        add_worker(c, o->method, NULL, false);
    else
        for (int i = 0; tern_backend_name(i); i++)
            add_worker(c, o->method, tern_backend_name(i), true);
}

bool crew_start(crew *c, const options *o) {
    *c = (crew){.greetings = json_array()};
    add_workers(c, o);
    catch_interrupts(true); /* which ends the wait for a worker */
    c->failed |= !crew_size(c);
    return crew_size(c) || complain("no backend could start");
}

json_t *crew_ask(crew *c, size_t i, const char *request, size_t number, size_t total) {
    bool shows_progress = isatty(STDERR_FILENO);
    if (shows_progress)
        fprintf(stderr, "[%zu/%zu] %s on %s", number, total, request, crew_backend(c, i));
    json_t *answer = worker_ask(&c->workers[i], request);
    if (shows_progress) fputs("\r\033[K", stderr);
    return answer;
}

int crew_stop(crew *c) {
    for (size_t i = 0; i < crew_size(c); i++) c->failed |= !worker_stop(&c->workers[i]);
    json_decref(c->greetings);
    if (stopping_signal) return interrupted_status(stopping_signal);
    return c->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
