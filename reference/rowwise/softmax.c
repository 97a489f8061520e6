/* Softmax. */
#include "reference/rowwise/softmax.h"

#include "reference/shapes.h"

#include <math.h>

static double below_largest(const ref_pass *pass, ref_normaliser n, double x) {
    return x == -INFINITY ? x : R(x - n.largest);
}

ref_normaliser ref_normaliser_of(const ref_pass *pass, const double *x, int64_t width) {
    ref_normaliser n = {-INFINITY, 0};
    for (int64_t c = 0; c < width; c++) n.largest = fmax(n.largest, x[c]);
    for (int64_t c = 0; c < width; c++) n.sum = R(n.sum + R(exp(below_largest(pass, n, x[c]))));
    if (n.sum == 0) n.sum = 1; /* nothing but -inf: each probability is 0 */
    return n;
}

double ref_probability(const ref_pass *pass, ref_normaliser n, double x) {
    return R(R(exp(below_largest(pass, n, x))) / n.sum);
}

double ref_surprise(const ref_pass *pass, ref_normaliser n, double x) {
    return R(R(log(n.sum)) - below_largest(pass, n, x));
}

REFERENCE(softmax, tern_softmax_args) {
    const double *x = ref_input(pass, a->x).values;
    double *out = ref_output(pass, "out", a->out);
    int64_t width = ref_width(a->x);
    for (int64_t row = 0; row < ref_rows(a->x); row++, x += width, out += width) {
        ref_normaliser n = ref_normaliser_of(pass, x, width);
        for (int64_t c = 0; c < width; c++) out[c] = ref_probability(pass, n, x[c]);
    }
}

REFERENCE(softmax_backward, tern_softmax_backward_args) {
    const double *p = ref_input(pass, a->out).values, *dp = ref_input(pass, a->dout).values;
    double *dx = ref_output(pass, "dx", a->dx);
    int64_t width = ref_width(a->dx);
    for (int64_t row = 0; row < ref_rows(a->dx); row++, p += width, dp += width, dx += width) {
        double average = 0;
        for (int64_t c = 0; c < width; c++) average = R(average + R(p[c] * dp[c]));
        for (int64_t c = 0; c < width; c++) dx[c] = R(p[c] * R(dp[c] - average));
    }
}
