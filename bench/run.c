/* Runs each workload on each backend in turn, so that all meet the device at the same heat. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/analysis/grid.h"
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

/* The path, if its file should be written now. A pipe takes one version, and an old file gives way
 * only to results. */
static const char *due(const run *r, const char *path, bool is_last) {
    struct stat old;
    bool exists = path && !stat(path, &old), has_results = json_array_size(r->entries);
    if (exists && !S_ISREG(old.st_mode)) return is_last ? path : NULL;
    if (exists && !has_results && is_last)
        complain("there are no results, so %s is left as it was", path);
    return has_results || (is_last && !exists) ? path : NULL;
}

/* Writes the files that were asked for. The last time, it prints the table too. */
static void save(run *r, bool is_last) {
    options now = *r->options;
    now.json = due(r, now.json, is_last);
    now.csv = due(r, now.csv, is_last);
    now.markdown = due(r, now.markdown, is_last);
    if (!is_last && !now.json && !now.csv && !now.markdown) return;
    json_t *document = results_document(r->entries);
    sheet results;
    sheet_init(&results);
    sheet_add(&results, r->options->json ? r->options->json : "", document);
    json_t *grid = run_grid(r->greetings, r->rows, &results);
    r->failed |= !write_file(now.json, print_json, document);
    r->failed |= !write_tables(&now, &results, grid, is_last ? stdout : NULL);
    json_decref(grid);
    sheet_free(&results);
    json_decref(document);
}

static void run_workloads(run *r) {
    /* Without SA_RESTART, so that a signal ends the wait for a worker. */
    struct sigaction action = {.sa_handler = note_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    size_t total = json_array_size(r->options->workloads);
    for (size_t i = 0; !stopping_signal && i < total; i++) {
        if (i) save(r, false); /* even a kill keeps what has finished */
        run_workload(r, text_in(r->options->workloads, i), total);
    }
    if (stopping_signal) complain("interrupted; these rows had finished");
    putchar('\n');
    save(r, true);
    if (!r->options->method.by_kernel) return;
    json_t *kernels = kernels_grid(r->entries);
    putchar('\n');
    grid_print_text(stdout, kernels);
    json_decref(kernels);
}

int command_run(const options *o) {
    if (!can_write(o->json) || !can_write(o->csv) || !can_write(o->markdown)) return EXIT_FAILURE;
    run r = {
        .options = o, .greetings = json_array(), .rows = json_object(), .entries = json_array()};
    add_workers(&r);
    if (!json_array_size(r.greetings)) {
        complain("no backend could start");
        r.failed = true;
    } else {
        run_workloads(&r);
    }
    for (size_t i = 0; i < json_array_size(r.greetings); i++)
        r.failed |= !worker_stop(&r.workers[i]);
    json_decref(r.greetings);
    json_decref(r.rows);
    json_decref(r.entries);
    return stopping_signal ? 128 + stopping_signal : r.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
