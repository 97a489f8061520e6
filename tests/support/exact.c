#include "tests/support/exact.h"

#include <inttypes.h>
#include <math.h>

void write_exact(test_context *t, reference_call call) {
    if (t->is_dry) return;
    ref_expectation *expected = call.expect(t->stream, call.args);
    const tern_tensor *out;
    for (int i = 0; (out = ref_written(expected, i)); i++)
        set_values(t, out, ref_exact_at(expected, i));
    ref_discard(expected);
}

void expect_near_exact(test_context *t, reference_call call, double relative, double absolute) {
    ref_expectation *expected = call.expect(t->stream, call.args);
    const tern_tensor *out;
    for (int i = 0; (out = ref_written(expected, i)); i++) {
        const double *got = values_of(t, out), *exact = ref_exact_at(expected, i);
        for (int64_t e = 0; e < element_count(out); e++)
            if (!(fabs(got[e] - exact[e]) <= absolute + relative * fabs(exact[e])))
                FAIL("element %" PRId64 " of output %d is %.9g; expected %.9g", e, i, got[e],
                     exact[e]);
    }
    ref_discard(expected);
}
