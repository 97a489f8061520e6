/* Runs each workload on each backend in turn, so that all meet the device at the same heat. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/analysis/grid.h"
#include "bench/analysis/tables.h"
#include "bench/commands.h"
#include "bench/crew.h"
#include "bench/output.h"
#include "bench/results.h"
#include "bench/table.h"

typedef struct run {
    const options *options;
    crew crew;
    json_t *rows;    /* a workload's name to its answers */
    json_t *entries; /* for the JSON file */
} run;

static void run_workload(run *r, const char *name, size_t total) {
    json_t *answers = json_array();
    json_object_set_new(r->rows, name, answers);
    for (size_t i = 0; !stopping_signal && i < crew_size(&r->crew); i++) {
        json_t *answer = crew_ask(&r->crew, i, name, json_object_size(r->rows), total);
        if (has_outcome(answer, "ok")) {
            json_array_append(r->entries, json_object_get(answer, "benchmark"));
        } else if (stopping_signal) {
            json_object_set_new(answer, "outcome", json_string("interrupted"));
        } else {
            complain("%s on %s: %s: %s", name, crew_backend(&r->crew, i),
                     text_at(answer, "outcome"), text_at(answer, "message"));
            r->crew.failed |= !has_outcome(answer, "too large");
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
    json_t *grid = run_grid(r->crew.greetings, r->rows, &results);
    r->crew.failed |= !write_file(now.json, print_json, document);
    r->crew.failed |= !write_tables(&now, &results, grid, is_last ? stdout : NULL);
    json_decref(grid);
    sheet_free(&results);
    json_decref(document);
}

static void run_workloads(run *r) {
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
    run r = {.options = o, .rows = json_object(), .entries = json_array()};
    if (crew_start(&r.crew, o)) run_workloads(&r);
    json_decref(r.rows);
    json_decref(r.entries);
    return crew_stop(&r.crew);
}
