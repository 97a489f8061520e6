#include "tests/cases/cases.h"
#include "tests/gate/drive.h"
#include "tests/support/context.h"

#include <stdio.h>

/* A case that isn't run is cheap, and more of them add little to a pairwise cover. */
enum { SEEDS = 1000 };

bool drive_cases(tern_device *device) {
    tern_stream *stream;
    if (tern_stream_create(device, &stream)) return puts(tern_last_error()), false;
    for (const case_family *family = case_families; family->name; family++)
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            test_context t = test_begin(stream);
            t.is_dry = true;
            family->run(&t, seed);
            test_end(&t);
        }
    tern_stream_destroy(stream);
    return true;
}
