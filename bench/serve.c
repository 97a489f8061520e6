#include "bench/serve.h"

#include <stdlib.h>
#include <string.h>

#include "bench/results.h"

static const char *const outcome_names[] = {[TRIAL_OK] = "ok",
                                            [TRIAL_TOO_LARGE] = "too large",
                                            [TRIAL_WRONG] = "wrong",
                                            [TRIAL_FAILED] = "failed"};

static void send_line(FILE *out, json_t *answer) {
    json_dumpf(answer, out, JSON_COMPACT);
    fputc('\n', out);
    fflush(out);
    json_decref(answer);
}

static json_t *refusal(const char *outcome, const char *message) {
    return json_pack("{ss so}", "outcome", outcome, "message", text_to_json(message));
}

static tern_status open_device(const char *backend, tern_device **device) {
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    char name[MAX_BACKEND_LENGTH + 1];
    if (backend) {
        const char *slash = strchrnul(backend, '/');
        snprintf(name, sizeof name, "%.*s", (int)(slash - backend), backend);
        options.backend = name;
        options.target = *slash ? slash + 1 : NULL;
    }
    return tern_device_open(&options, device);
}

static json_t *greeting(const stopwatch *watch, const char *backend) {
    const tern_device_info *info = &watch->rig->info;
    return json_pack("{ss so so ss sb ss}", "outcome", "ok", "backend", text_to_json(backend),
                     "device", text_to_json(info->name), "target", info->target, "is_cpu",
                     info->is_cpu, "size", watch->small ? "small" : "full");
}

static json_t *answer(stopwatch *watch, const char *backend, const char *name) {
    const suite *home = NULL;
    const workload *w = workload_find(name, &home);
    if (!w) return refusal("unknown", "there is no workload of that name");
    measurement m;
    measure(watch, w, &m);
    if (m.trial.outcome) return refusal(outcome_names[m.trial.outcome], m.trial.message);
    return json_pack("{ss so}", "outcome", "ok", "benchmark", results_entry(&m, home, backend));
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

int serve(const char *backend, size_choice size, FILE *in, FILE *out) {
    tern_device *device = NULL;
    rig r = {0};
    stopwatch watch = {0};
    tern_status status = open_device(backend, &device);
    bool absent = status == TERN_ERROR_UNAVAILABLE;
    if (!status) status = rig_open(&r, device);
    if (!status)
        status = stopwatch_open(&watch, &r, size == SIZE_AUTO ? r.info.is_cpu : size == SIZE_SMALL);

    /* A target is only a cap, and rows must not stand under the name of one that didn't run. */
    const char *slash = backend ? strchr(backend, '/') : NULL;
    bool lacks_target = !status && slash && strcasecmp(slash + 1, r.info.target) != 0;
    if (status)
        send_line(out, refusal(absent ? "absent" : "failed", tern_last_error()));
    else if (lacks_target)
        send_line(out, refusal("absent", "the device has no such target"));
    else
        answer_all(&watch, backend ? backend : r.info.backend, in, out);
    stopwatch_close(&watch);
    rig_close(&r);
    tern_device_close(device);
    return status || lacks_target ? EXIT_FAILURE : EXIT_SUCCESS;
}
