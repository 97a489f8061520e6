/* Runs each workload on each backend in turn, so that all meet the device at the same heat. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/commands.h"
#include "bench/results.h"
#include "bench/table.h"
#include "bench/worker.h"

typedef struct run {
    const options *options;
    worker workers[MAX_BACKENDS];
    json_t *greetings; /* one for each worker that started */
    json_t *rows;      /* a workload's name to its answers */
    json_t *entries;   /* for the JSON file */
    bool failed;
} run;

static void add_worker(run *r, const char *backend, bool optional) {
    worker *w = &r->workers[json_array_size(r->greetings)];
    *w = (worker){.backend = backend, .size = r->options->size};
    json_t *greeting = worker_start(w);
    const char *message = text_at(greeting, "message");
    if (has_outcome(greeting, "ok")) {
        bool shrank = w->size == SIZE_AUTO && json_is_true(json_object_get(greeting, "is_cpu"));
        printf("%s: %s%s\n", text_at(greeting, "backend"), text_at(greeting, "device"),
               shrank ? " (a CPU, so sizes are small; --size full overrides)" : "");
        json_array_append(r->greetings, greeting);
    } else if (optional && has_outcome(greeting, "absent")) {
        printf("%s: skipped: %s\n", backend, message);
    } else {
        fprintf(stderr, "tern-bench: %s: %s\n", backend ? backend : "TERN_BACKEND", message);
        r->failed = true;
    }
    fflush(stdout);
    json_decref(greeting);
}

static void add_workers(run *r) {
    const options *o = r->options;
    const char *variable = getenv("TERN_BACKEND");
    if (o->backend_count)
        for (int i = 0; i < o->backend_count; i++) add_worker(r, o->backends[i], false);
    else if (!o->all_backends && variable && variable[strspn(variable, " \t")])
        add_worker(r, NULL, false);
    else
        for (int i = 0; tern_backend_name(i); i++) add_worker(r, tern_backend_name(i), true);
}

static void run_workload(run *r, const char *name, size_t total) {
    bool shows_progress = isatty(STDERR_FILENO);
    json_t *answers = json_array();
    json_object_set_new(r->rows, name, answers);
    for (size_t i = 0; i < json_array_size(r->greetings); i++) {
        const char *backend = text_at(json_array_get(r->greetings, i), "backend");
        if (shows_progress)
            fprintf(stderr, "[%zu/%zu] %s on %s", json_object_size(r->rows), total, name, backend);
        json_t *answer = worker_ask(&r->workers[i], name);
        if (shows_progress) fputs("\r\033[K", stderr);

        json_array_append_new(answers, answer);
        if (has_outcome(answer, "ok")) {
            json_array_append(r->entries, json_object_get(answer, "benchmark"));
        } else {
            fprintf(stderr, "tern-bench: %s on %s: %s: %s\n", name, backend,
                    text_at(answer, "outcome"), text_at(answer, "message"));
            r->failed |= !has_outcome(answer, "too large");
        }
    }
}

static bool save(run *r) {
    bool saved = !r->options->json || results_write(r->options->json, r->entries);
    r->failed |= !saved;
    return saved;
}

static void run_workloads(run *r) {
    size_t total = 0;
    for (workload_cursor cursor = {0}; options_next_workload(r->options, &cursor);) total++;
    workload_cursor cursor = {0};
    for (const workload *w; (w = options_next_workload(r->options, &cursor));) {
        run_workload(r, w->name, total);
        save(r); /* an interrupt keeps what has finished */
    }
    table_print(r->greetings, r->rows);
}

int command_run(const options *o) {
    run r = {
        .options = o, .greetings = json_array(), .rows = json_object(), .entries = json_array()};
    add_workers(&r);
    if (!json_array_size(r.greetings)) {
        fputs("tern-bench: no backend could start\n", stderr);
        r.failed = true;
    } else if (save(&r)) {
        run_workloads(&r);
    }
    for (size_t i = 0; i < json_array_size(r.greetings); i++)
        r.failed |= !worker_stop(&r.workers[i]);
    json_decref(r.greetings);
    json_decref(r.rows);
    json_decref(r.entries);
    return r.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
