#include "tests/support/differences.h"

#include <inttypes.h>
#include <math.h>

/* The sum of each output times its incoming gradient. */
static double objective(test_context *t, reference_call forward, const named *outputs) {
    ref_expectation *expected = forward.expect(t->stream, forward.args);
    double sum = 0;
    for (const named *out = outputs; out->name; out++) {
        const double *y = ref_exact(expected, out->name), *dy = values_of(t, out->tensor);
        for (int64_t i = 0; i < element_count(out->tensor); i++) sum += y[i] * dy[i];
    }
    ref_discard(expected);
    return sum;
}

void check_by_differences(test_context *t, reference_call forward, const named *outputs,
                          reference_call backward, const named *gradients) {
    ref_expectation *expected = backward.expect(t->stream, backward.args);
    for (const named *g = gradients; g->name; g++) {
        double *x = values_of(t, g->tensor);
        for (int64_t i = 0; i < element_count(g->tensor); i++) {
            double middle = x[i], high = (float)(middle + 1e-4), low = (float)(middle - 1e-4);
            x[i] = high, set_values(t, g->tensor, x);
            double rise = objective(t, forward, outputs);
            x[i] = low, set_values(t, g->tensor, x);
            rise -= objective(t, forward, outputs);
            x[i] = middle;
            double slope = rise / (high - low), claimed = ref_exact(expected, g->name)[i];
            if (!(fabs(slope - claimed) <= 1e-5 * (1 + fabs(slope))))
                FAIL("%s[%" PRId64 "] is %.9g; differences give %.9g", g->name, i, claimed, slope);
        }
        set_values(t, g->tensor, x);
    }
    ref_discard(expected);
}
