/* Sums and argmax. */
#include "reference/elementwise/activation.h"
#include "reference/shapes.h"

#include <math.h>

REFERENCE(sum, tern_sum_args) {
    ref_array x = ref_input(pass, a->x);
    double *terms = ref_temporary(pass, x.count);
    for (int64_t i = 0; i < x.count; i++) terms[i] = ref_activate(pass, a->activation, x.values[i]);
    ref_add_sums(pass, ref_gradient(pass, "out", a->out, a->accumulate), a->out, terms, a->x,
                 a->scale);
}

REFERENCE(sum_backward, tern_sum_backward_args) {
    const double *x = ref_spread(pass, a->x, a->dx), *dout = ref_spread(pass, a->dout, a->dx);
    double *dx = ref_output(pass, "dx", a->dx);
    for (int64_t i = 0; i < ref_count(a->dx); i++)
        dx[i] = R(R(a->scale * dout[i]) * (x ? ref_derivative(pass, a->activation, x[i]) : 1));
}

REFERENCE(argmax, tern_argmax_args) {
    const double *x = ref_input(pass, a->x).values;
    double *out = ref_output(pass, "out", a->out);
    int64_t width = ref_width(a->x);
    for (int64_t row = 0; row < ref_rows(a->x); row++, x += width) {
        int64_t best = 0;
        for (int64_t c = 1; c < width && !isnan(x[best]); c++)
            if (isnan(x[c]) || x[c] > x[best]) best = c;
        out[row] = (double)best;
    }
}

REFERENCE(sum_of_squares, tern_sum_of_squares_args) {
    double *out = ref_gradient(pass, "out", a->out, a->accumulate);
    for (int n = 0; n < a->count; n++) {
        ref_array x = ref_input(pass, &a->tensors[n]);
        for (int64_t i = 0; i < x.count; i++) *out = R(*out + R(x.values[i] * x.values[i]));
    }
}
