#include "bench/timing/station.h"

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

tern_status station_open(station *s, const char *backend, method how) {
    *s = (station){0};
    tern_status status = open_device(backend, &s->device);
    s->is_absent = status == TERN_ERROR_UNAVAILABLE;
    if (!status) status = rig_open(&s->rig, s->device);
    if (!status) status = stopwatch_open(&s->watch, &s->rig, how);
    s->failure = tern_last_error();

    /* A target is only a cap, and rows must not stand under the name of one that didn't run. */
    const char *slash = backend ? strchr(backend, '/') : NULL;
    if (status || !slash || !strcasecmp(slash + 1, s->rig.info.target)) return status;
    s->is_absent = true, s->failure = "the device has no such target";
    return TERN_ERROR_UNAVAILABLE;
}

void station_close(station *s) {
    stopwatch_close(&s->watch);
    rig_close(&s->rig);
    tern_device_close(s->device);
}
