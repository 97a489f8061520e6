/* Runs each workload on each backend in turn, so that all meet the device at the same heat. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/analysis/tables.h"
#include "bench/commands.h"
#include "bench/output.h"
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

static volatile sig_atomic_t stopping_signal;

static void note_signal(int number) { stopping_signal = number; }

static void add_worker(run *r, const char *backend, bool optional) {
    worker *w = &r->workers[json_array_size(r->greetings)];
    *w = (worker){.backend = backend, .method = r->options->method};
    json_t *greeting = worker_start(w);
    const char *message = text_at(greeting, "message");
    if (has_outcome(greeting, "ok")) {
        bool shrank =
            w->method.size == SIZE_AUTO && json_is_true(json_object_get(greeting, "is_cpu"));
        printf("%s: %s%s\n", text_at(greeting, "backend"), text_at(greeting, "device"),
               shrank ? " (a CPU, so sizes are small; --size full overrides)" : "");
        json_array_append(r->greetings, greeting);
    } else if (optional && has_outcome(greeting, "absent")) {
        printf("%s: skipped: %s\n", backend, message);
    } else {
        complain("%s: %s", backend ? backend : "TERN_BACKEND", message);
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
    for (size_t i = 0; !stopping_signal && i < json_array_size(r->greetings); i++) {
        const char *backend = text_at(json_array_get(r->greetings, i), "backend");
        if (shows_progress)
            fprintf(stderr, "[%zu/%zu] %s on %s", json_object_size(r->rows), total, name, backend);
        json_t *answer = worker_ask(&r->workers[i], name);
        if (shows_progress) fputs("\r\033[K", stderr);

        if (has_outcome(answer, "ok")) {
            json_array_append(r->entries, json_object_get(answer, "benchmark"));
        } else if (stopping_signal) {
            json_object_set_new(answer, "outcome", json_string("interrupted"));
        } else {
            complain("%s on %s: %s: %s", name, backend, text_at(answer, "outcome"),
                     text_at(answer, "message"));
            r->failed |= !has_outcome(answer, "too large");
        }
        json_array_append_new(answers, answer);
    }
}

static void print_json(FILE *out, const json_t *document) {
    json_dumpf(document, out, JSON_INDENT(1) | JSON_REAL_PRECISION(12));
}

/* Writes every file that was asked for, and prints the table if there is a screen. */
static bool save(run *r, FILE *screen) {
    const options *o = r->options;
    json_t *document = results_document(r->entries);
    sheet results;
    sheet_init(&results);
    sheet_add(&results, o->json ? o->json : "", document);
    json_t *grid = run_grid(r->greetings, r->rows, &results);
    bool saved = write_file(o->json, print_json, document);
    saved &= write_tables(o, &results, grid, screen);
    json_decref(grid);
    sheet_free(&results);
    json_decref(document);
    r->failed |= !saved;
    return saved;
}

static void run_workloads(run *r) {
    /* Without SA_RESTART, so that a signal ends the wait for a worker. */
    struct sigaction action = {.sa_handler = note_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    size_t total = json_array_size(r->options->workloads);
    for (size_t i = 0; !stopping_signal && i < total; i++) {
        if (i) save(r, NULL); /* even a kill keeps what has finished */
        run_workload(r, text_in(r->options->workloads, i), total);
    }
    if (stopping_signal) complain("interrupted; these rows had finished");
    putchar('\n');
    save(r, stdout);
}

int command_run(const options *o) {
    run r = {
        .options = o, .greetings = json_array(), .rows = json_object(), .entries = json_array()};
    add_workers(&r);
    if (!json_array_size(r.greetings)) {
        complain("no backend could start");
        r.failed = true;
    } else if (save(&r, NULL)) {
        run_workloads(&r);
    }
    for (size_t i = 0; i < json_array_size(r.greetings); i++)
        r.failed |= !worker_stop(&r.workers[i]);
    json_decref(r.greetings);
    json_decref(r.rows);
    json_decref(r.entries);
    return stopping_signal ? 128 + stopping_signal : r.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
