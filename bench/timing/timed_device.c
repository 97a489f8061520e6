#include "bench/timing/timed_device.h"

#include <stdio.h>
#include <string.h>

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

tern_status timed_device_open(timed_device *timed, const char *backend, method how) {
    *timed = (timed_device){0};
    tern_status status = open_device(backend, &timed->device);
    timed->is_absent = status == TERN_ERROR_UNAVAILABLE;
    if (!status) status = context_open(&timed->context, timed->device);
    if (!status) status = stopwatch_open(&timed->watch, &timed->context, how);
    timed->failure = tern_last_error();

    /* A target is only a cap, and rows must not stand under the name of one that didn't run. */
    const char *slash = backend ? strchr(backend, '/') : NULL;
    if (status || !slash || !strcasecmp(slash + 1, timed->context.info.target)) return status;
    timed->is_absent = true, timed->failure = "the device has no such target";
    return TERN_ERROR_UNAVAILABLE;
}

void timed_device_close(timed_device *timed) {
    stopwatch_close(&timed->watch);
    context_close(&timed->context);
    tern_device_close(timed->device);
}
