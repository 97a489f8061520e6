#include "bench/workers/serve.h"

#include <stdlib.h>
#include <string.h>

#include "bench/timing/results.h"
#include "bench/timing/timed_device.h"
#include "bench/workers/cases.h"
#include "bench/workloads/names.h"

static const char *const outcome_names[] = {[FIXTURE_OK] = "ok",
                                            [FIXTURE_TOO_LARGE] = "too large",
                                            [FIXTURE_WRONG] = "wrong",
                                            [FIXTURE_FAILED] = "failed"};

static void send_line(FILE *out, json_t *answer) {
    json_dumpf(answer, out, JSON_COMPACT);
    fputc('\n', out);
    fflush(out);
    json_decref(answer);
}

static json_t *refusal(const char *outcome, const char *message) {
    return json_pack("{ss so}", "outcome", outcome, "message", text_to_json(message));
}

static json_t *greeting(const stopwatch *watch, const char *backend) {
    const tern_device_info *info = &watch->context->info;
    return json_pack("{ss so so so ss sb ss}", "outcome", "ok", "backend", text_to_json(backend),
                     "device", text_to_json(info->name), "driver", text_to_json(info->driver),
                     "target", info->target, "is_cpu", info->is_cpu, "size",
                     watch->small ? "small" : "full");
}

static json_t *check(const stopwatch *watch, const char *name) {
    const char *failure;
    named_workload found;
    if (run_case(watch->context->stream, name, &failure)) {
        if (failure) return refusal("failed", failure);
    } else if (workload_find(name, &found)) {
        fixture fx;
        check_workload(watch, &found.workload, &fx);
        if (fx.outcome) return refusal(outcome_names[fx.outcome], fx.message);
    } else {
        return refusal("unknown", found.problem);
    }
    return json_pack("{ss so}", "outcome", "ok", "compiler",
                     text_to_json(tern_device_compiler(watch->context->device)));
}

static json_t *answer(stopwatch *watch, const char *backend, const char *name) {
    if (!strncmp(name, CHECK_REQUEST, strlen(CHECK_REQUEST)))
        return check(watch, name + strlen(CHECK_REQUEST));
    named_workload found;
    if (!workload_find(name, &found)) return refusal("unknown", found.problem);
    measurement m;
    measure(watch, &found.workload, &m);
    if (m.fixture.outcome) return refusal(outcome_names[m.fixture.outcome], m.fixture.message);
    return json_pack("{ss so}", "outcome", "ok", "benchmark",
                     results_entry(&m, found.home, backend));
}

static void answer_all(stopwatch *watch, const char *backend, FILE *in, FILE *out) {
    send_line(out, greeting(watch, backend));
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, in) > 0) {
        line[strcspn(line, "\r\n")] = '\0';
        send_line(out, answer(watch, backend, line));
    }
    free(line);
}

int serve(const char *backend, method how, FILE *in, FILE *out) {
    timed_device timed;
    tern_status status = timed_device_open(&timed, backend, how);
    if (status)
        send_line(out, refusal(timed.is_absent ? "absent" : "failed", timed.failure));
    else
        answer_all(&timed.watch, backend ? backend : timed.context.info.backend, in, out);
    timed_device_close(&timed);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
