/* Runs each workload on each backend in turn, so that all meet the device at the same heat. */
#include <stdlib.h>
#include <string.h>

#include "bench/analysis/grid.h"
#include "bench/analysis/tables.h"
#include "bench/cli/output.h"
#include "bench/commands/commands.h"
#include "bench/commands/run.h"
#include "bench/commands/table.h"
#include "bench/timing/results.h"

enum { JSON, CSV, MARKDOWN };

typedef struct run {
    const options *options;
    worker_pool *pool;
    const json_t *workloads;
    json_t *checks;  /* optional: for the JSON file too */
    json_t *rows;    /* a workload's name to its answers */
    json_t *entries; /* for the JSON file */
    const run_file *files;
} run;

static void run_workload(run *r, const char *name, size_t total) {
    json_t *answers = json_array();
    json_object_set_new(r->rows, name, answers);
    for (size_t i = 0; !stopping_signal && i < pool_size(r->pool); i++) {
        json_t *answer = pool_ask(r->pool, i, name, json_object_size(r->rows), total);
        if (has_outcome(answer, "ok")) {
            json_array_append(r->entries, json_object_get(answer, "benchmark"));
        } else if (stopping_signal) {
            json_object_set_new(answer, "outcome", json_string("interrupted"));
        } else {
            complain("%s on %s: %s: %s", name, pool_backend(r->pool, i), text_at(answer, "outcome"),
                     text_at(answer, "message"));
            r->pool->failed |= !has_outcome(answer, "too large");
        }
        json_array_append_new(answers, answer);
    }
}

static void print_json(FILE *out, const json_t *document) {
    json_dumpf(document, out, JSON_INDENT(1) | JSON_REAL_PRECISION(12));
}

/* NULL once the run is whole. A row that is too large for the device leaves it so. */
static const char *why_run_is_partial(const run *r, bool is_last) {
    if (!is_last) return "unfinished";
    if (stopping_signal) return "interrupted";
    return r->pool->failed || r->options->has_unknown_name ? "failed" : NULL;
}

static bool write_results(const run *r, const output *to, const char *partial, FILE *screen) {
    json_t *document = results_document(r->entries, partial);
    if (r->checks) json_object_set(document, "checks", r->checks);
    sheet results;
    sheet_init(&results);
    sheet_add(&results, to[JSON].path ? to[JSON].path : "", document);
    json_t *grid = run_grid(r->pool->greetings, r->rows, &results);
    bool is_written = write_file(to[JSON], print_json, document);
    is_written &=
        write_tables((tables){to[MARKDOWN], to[CSV], screen, r->options->stats}, &results, grid);
    json_decref(grid);
    sheet_free(&results);
    json_decref(document);
    return is_written;
}

/* Writes the files that were asked for. The last time, it prints the table too. */
static void save(run *r, bool is_last) {
    const char *partial = why_run_is_partial(r, is_last);
    bool has_results = json_array_size(r->entries) || r->checks, has_output = is_last;
    output to[RUN_FILES] = {0};
    for (int i = 0; i < RUN_FILES; i++) {
        if (has_results || (is_last && !r->files[i].has_old))
            to[i] = run_file_output(&r->files[i], !partial, is_last);
        has_output |= to[i].path != NULL;
    }
    bool is_written = !has_output || write_results(r, to, partial, is_last ? stdout : NULL);
    r->pool->failed |= !is_written;
    for (const run_file *file = r->files; is_last && file < r->files + RUN_FILES; file++) {
        if (!file->has_old || !is_written) continue;
        if (!has_results)
            complain("there are no results, so %s is left as it was", file->path);
        else if (partial)
            complain("%s is left as it was, and this part of a run is in %s", file->path,
                     file->part);
        else
            run_file_remove_part(file);
    }
}

static void run_workloads(run *r) {
    size_t total = json_array_size(r->workloads);
    for (size_t i = 0; !stopping_signal && i < total; i++) {
        if (i) save(r, false); /* even a kill keeps what has finished */
        run_workload(r, text_in(r->workloads, i), total);
    }
    if (stopping_signal) complain("interrupted; these rows had finished");
    if (total) putchar('\n');
    save(r, true);
    if (!r->options->method.by_kernel) return;
    json_t *kernels = kernels_grid(r->entries);
    putchar('\n');
    grid_print_text(stdout, kernels);
    json_decref(kernels);
}

bool open_run_files(const options *o, run_file *files) {
    return run_file_open(&files[JSON], o->json) && run_file_open(&files[CSV], o->csv) &&
           run_file_open(&files[MARKDOWN], o->markdown);
}

void run_on_pool(const options *o, worker_pool *pool, const json_t *workloads,
                 const run_file *files, json_t *checks) {
    run r = {o, pool, workloads, checks, json_object(), json_array(), files};
    run_workloads(&r);
    json_decref(r.rows);
    json_decref(r.entries);
}

int command_run(const options *o) {
    run_file files[RUN_FILES];
    if (!open_run_files(o, files)) return EXIT_FAILURE;
    worker_pool pool;
    if (pool_start(&pool, o)) run_on_pool(o, &pool, o->workloads, files, NULL);
    return pool_stop(&pool);
}
