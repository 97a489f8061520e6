/* A planner that overfills one of a launch's fixed tables is refused. */
#include "api/runtime/call.h"
#include "tests/suite/suite.h"

typedef struct {
    int definitions, buffers, values;
} filling;

static tern_status fill_a_launch(tern_plan *plan, const void *args) {
    static const char value[512];
    const filling *f = args;
    tern_launch *launch = tern_add_launch(plan, "argmax", 1, 1);
    for (int i = 0; i < f->definitions; i++) tern_define(launch, "UNUSED", 1);
    for (int i = 0; i < f->buffers; i++) tern_pass_buffer(launch, NULL);
    for (int i = 0; i < f->values; i++) tern_pass_value(launch, value, sizeof value);
    return TERN_OK;
}

TEST(launch_with_more_than_its_tables_hold_is_refused) {
    REFUSED(tern_run("test", t->stream, fill_a_launch, &(filling){.definitions = 10000}),
            "10000 definitions");
    REFUSED(tern_run("test", t->stream, fill_a_launch, &(filling){.buffers = 10000}),
            "10000 arguments");
    REFUSED(tern_run("test", t->stream, fill_a_launch, &(filling){.values = 60}), "30720 bytes");
}
