#include "bench/harness/fixture.h"
#include "tests/gate/drive.h"

#include <stdio.h>

static bool drive(context *on, const workload *w, recording *r) {
    fixture fx = {.context = on, .workload = w};
    fixture_set_up(&fx);
    r->is_timing = true;
    fixture_call(&fx);
    r->is_timing = false;
    fixture_free(&fx);
    if (fx.outcome) printf("%s: %s\n", w->name, fx.message);
    return !fx.outcome;
}

bool drive_workloads(tern_device *device, recording *r) {
    context on;
    bool ok = context_open(&on, device) == TERN_OK;
    if (!ok) puts(tern_last_error());
    for (const suite *const *s = suites; ok && *s; s++)
        for (size_t i = 0; ok && i < (*s)->count; i++) ok = drive(&on, &(*s)->workloads[i], r);
    context_close(&on);
    return ok;
}
