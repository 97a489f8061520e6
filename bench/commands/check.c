/* The conformance pass: random cases of every op, then every workload, against the reference. */
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "bench/cli/output.h"
#include "bench/commands/commands.h"
#include "bench/workers/cases.h"
#include "bench/workers/pool.h"
#include "bench/workers/serve.h"
#include "commit.h"

typedef struct tally {
    size_t passed, failed, too_large;
    char compiler[128];
} tally;

static void add_check(json_t *groups, const options *o, const char *group, json_t *name) {
    if (!o->has_filter || !regexec(&o->filter, json_string_value(name), 0, NULL, 0)) {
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
        printf("  FAILED %s: %s\n", name, text_at(answer, "message"));
    }
    fflush(stdout);
    json_decref(answer);
}

static void check_backend(worker_pool *pool, size_t worker, json_t *groups) {
    const json_t *greeting = json_array_get(pool->greetings, worker);
    printf("\n%s: %s, target %s, driver %s, %s sizes\n", pool_backend(pool, worker),
           text_at(greeting, "device"), text_at(greeting, "target"), text_at(greeting, "driver"),
           text_at(greeting, "size"));
    tally t = {0};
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
}

int command_check(const options *o) {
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
    for (size_t i = 0; i < pool_size(&pool) && !stopping_signal; i++)
        check_backend(&pool, i, groups);
    json_decref(groups);
    int status = pool_stop(&pool);
    printf("\n%s Please send all of this report to Tern's maintainers.\n", stopping_signal
                                                                               ? "INTERRUPTED."
                                                                           : status ? "FAILED."
                                                                                    : "Passed.");
    return status;
}
