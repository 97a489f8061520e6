#include "bench/harness/fixture.h"
#include "tests/gate/drive.h"

#include <stdio.h>
#include <string.h>

static bool drive(context *on, const workload *w, bool is_tuned, recording *r) {
    fixture fx = {.context = on, .workload = w};
    fixture_set_up(&fx);
    r->is_timing = is_tuned;
    fixture_call(&fx);
    r->is_timing = false;
    fixture_free(&fx);
    if (fx.outcome) printf("%s: %s\n", w->name, fx.message);
    return !fx.outcome;
}

/* In `forms`, rare paths and the user's functions may spill a few words. The extremes of `dense`
 * and `widths` are tuned only for the chip on which they are measured. */
static bool is_tuned_for(const suite *s, const context *on) {
    if (s == suite_find("dense") || s == suite_find("widths"))
        return !strcmp(on->info.target, "sm90");
    return s != suite_find("forms");
}

bool drive_workloads(tern_device *device, recording *r) {
    context on;
    bool ok = context_open(&on, device) == TERN_OK;
    if (!ok) puts(tern_last_error());
    for (const suite *const *s = suites; ok && *s; s++)
        for (size_t i = 0; ok && i < (*s)->count; i++)
            ok = drive(&on, &(*s)->workloads[i], is_tuned_for(*s, &on), r);
    context_close(&on);
    return ok;
}
