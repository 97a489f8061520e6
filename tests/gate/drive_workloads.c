#include "bench/harness/trial.h"
#include "tests/gate/drive.h"

#include <stdio.h>

static bool drive(rig *on, const workload *w, recording *r) {
    trial t = {.rig = on, .workload = w};
    trial_set_up(&t);
    r->is_timing = true;
    trial_call(&t);
    r->is_timing = false;
    trial_free(&t);
    if (t.outcome) printf("%s: %s\n", w->name, t.message);
    return !t.outcome;
}

bool drive_workloads(tern_device *device, recording *r) {
    rig on;
    bool ok = rig_open(&on, device) == TERN_OK;
    if (!ok) puts(tern_last_error());
    for (const suite *const *s = suites; ok && *s; s++)
        for (size_t i = 0; ok && i < (*s)->count; i++) ok = drive(&on, &(*s)->workloads[i], r);
    rig_close(&on);
    return ok;
}
