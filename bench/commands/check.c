/* The conformance pass: random cases of every op, then every workload, against the reference.
 * A short run for speed follows. */
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "bench/cli/output.h"
#include "bench/commands/commands.h"
#include "bench/commands/run.h"
#include "bench/workers/cases.h"
#include "bench/workers/serve.h"
#include "commit.h"

typedef struct tally {
    size_t passed, failed, too_large;
    char compiler[128];
    json_t *failures; /* a check's name to its message */
} tally;

/* Between them, they are bound by the matrix unit, by memory and by launches. */
static const char *const timed[] = {
    "gemm_4096x4096x4096_nt",        "gemm_2048x3072x768_nt", "skinny_1x11008x4096_nt",
    "attention_grouped_grad",        "attention_decode_fwd",  "rows_rmsnorm_4096_fwd",
    "rows_cross_entropy_50257_grad", "rope_llama_3_8b_fwd",   "decode_llama_1b"};

static bool is_chosen(const options *o, const char *name) {
    return !o->has_filter || !regexec(&o->filter, name, 0, NULL, 0);
}

static void add_check(json_t *groups, const options *o, const char *group, json_t *name) {
    if (is_chosen(o, json_string_value(name))) {
        if (!json_object_get(groups, group)) json_object_set_new(groups, group, json_array());
        json_array_append(json_object_get(groups, group), name);
    }
    json_decref(name);
}

/* A group's title to the names of its checks. */
static json_t *choose_checks(const options *o) {
    json_t *groups = json_object();
    char title[64];
    for (int i = 0; case_family_name(i); i++) {
        snprintf(title, sizeof title, "random %s", case_family_name(i));
        for (int seed = 0; seed < o->cases; seed++)
            add_check(groups, o, title, json_sprintf(CASE_NAME_FORMAT, case_family_name(i), seed));
    }
    for (const suite *const *s = suites; *s; s++) {
        snprintf(title, sizeof title, "suite %s", (*s)->name);
        for (size_t i = 0; i < (*s)->count; i++)
            add_check(groups, o, title, json_string((*s)->workloads[i].name));
    }
    return groups;
}

static size_t count_checks(json_t *groups) {
    size_t count = 0;
    const char *title;
    json_t *names;
    json_object_foreach(groups, title, names) { count += json_array_size(names); }
    return count;
}

static size_t finished(const tally *t) { return t->passed + t->failed + t->too_large; }

static void check_one(worker_pool *pool, size_t worker, const char *name, size_t total, tally *t) {
    char request[128];
    snprintf(request, sizeof request, CHECK_REQUEST "%s", name);
    json_t *answer = pool_ask(pool, worker, request, finished(t) + 1, total);
    if (has_outcome(answer, "ok")) {
        t->passed++;
        snprintf(t->compiler, sizeof t->compiler, "%s", text_at(answer, "compiler"));
    } else if (stopping_signal) {
        printf("  INTERRUPTED in %s\n", name);
    } else if (has_outcome(answer, "too large")) {
        t->too_large++;
        printf("  too large: %s\n", name);
    } else {
        t->failed++;
        json_object_set_new(t->failures, name, text_to_json(text_at(answer, "message")));
        printf("  FAILED %s: %s\n", name, text_at(answer, "message"));
    }
    fflush(stdout);
    json_decref(answer);
}

/* Gives what it prints, for a file. */
static json_t *check_backend(worker_pool *pool, size_t worker, json_t *groups) {
    json_t *greeting = json_array_get(pool->greetings, worker);
    printf("\n%s: %s, target %s, driver %s, %s sizes\n", pool_backend(pool, worker),
           text_at(greeting, "device"), text_at(greeting, "target"), text_at(greeting, "driver"),
           text_at(greeting, "size"));
    tally t = {.failures = json_object()};
    size_t total = count_checks(groups);
    const char *title;
    json_t *names;
    json_object_foreach(groups, title, names) {
        size_t passed_before = t.passed, count = json_array_size(names);
        for (size_t i = 0; i < count && !stopping_signal; i++)
            check_one(pool, worker, text_in(names, i), total, &t);
        if (stopping_signal) break;
        printf("  %-28s %zu of %zu\n", title, t.passed - passed_before, count);
    }
    if (*t.compiler) printf("  compiled with %s\n", t.compiler);
    printf("%s: %zu passed, %zu failed, %zu too large for the device, %zu not run\n",
           pool_backend(pool, worker), t.passed, t.failed, t.too_large, total - finished(&t));
    pool->failed |= t.failed || !t.passed;
    return json_pack("{sO ss sI sI sI so}", "device", greeting, "compiler", t.compiler, "passed",
                     (json_int_t)t.passed, "too_large", (json_int_t)t.too_large, "not_run",
                     (json_int_t)(total - finished(&t)), "failures", t.failures);
}

static json_t *choose_timed(const options *o) {
    json_t *names = json_array();
    for (size_t i = 0; i < sizeof timed / sizeof *timed; i++)
        if (is_chosen(o, timed[i])) json_array_append_new(names, json_string(timed[i]));
    return names;
}

int command_check(const options *o) {
    run_file files[RUN_FILES];
    if (!open_run_files(o, files)) return EXIT_FAILURE;
    json_t *groups = choose_checks(o);
    if (!json_object_size(groups)) {
        json_decref(groups);
        complain("no check matches; they are the workloads, and cases such as gemm_random_0");
        return EXIT_USAGE;
    }
    struct utsname host = {0};
    uname(&host);
    printf("Tern %s, commit %s, on %s %s %s\n", tern_version(), BENCH_COMMIT, host.sysname,
           host.release, host.machine);
    worker_pool pool;
    pool_start(&pool, o);
    json_t *checks = json_array(), *workloads = choose_timed(o);
    for (size_t i = 0; i < pool_size(&pool) && !stopping_signal; i++)
        json_array_append_new(checks, check_backend(&pool, i, groups));
    if (pool_size(&pool) && (json_array_size(workloads) || o->json))
        run_on_pool(o, &pool, workloads, files, checks);
    json_decref(groups), json_decref(checks), json_decref(workloads);
    int status = pool_stop(&pool);
    const char *verdict = stopping_signal ? "INTERRUPTED." : status ? "FAILED." : "Passed.";
    const char *file = files->has_old && status ? files->part : o->json;
    printf("\n%s Please send %s to Tern's maintainers.\n", verdict,
           o->json ? file : "all of this report");
    return status;
}
