/* Softmax and cross-entropy. */
#include "reference/shapes.h"

#include <math.h>

/* A row's largest logit, and the sum of exp(logit - largest). */
typedef struct {
    double largest, sum;
} normaliser;

static double below_largest(const ref_pass *pass, normaliser n, double x) {
    return x == -INFINITY ? x : R(x - n.largest);
}

static normaliser normaliser_of(const ref_pass *pass, const double *x, int64_t width) {
    normaliser n = {-INFINITY, 0};
    for (int64_t c = 0; c < width; c++) n.largest = fmax(n.largest, x[c]);
    for (int64_t c = 0; c < width; c++) n.sum = R(n.sum + R(exp(below_largest(pass, n, x[c]))));
    if (n.sum == 0) n.sum = 1; /* nothing but -inf: each probability is 0 */
    return n;
}

static double probability(const ref_pass *pass, normaliser n, double x) {
    return R(R(exp(below_largest(pass, n, x))) / n.sum);
}

static double surprise(const ref_pass *pass, normaliser n, double x) {
    return R(R(log(n.sum)) - below_largest(pass, n, x));
}

REFERENCE(softmax, tern_softmax_args) {
    const double *x = ref_input(pass, a->x).values;
    double *out = ref_output(pass, "out", a->out);
    int64_t width = ref_width(a->x);
    for (int64_t row = 0; row < ref_rows(a->x); row++, x += width, out += width) {
        normaliser n = normaliser_of(pass, x, width);
        for (int64_t c = 0; c < width; c++) out[c] = probability(pass, n, x[c]);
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

/* A term with no weight is left out, since it may be infinite. */
static double row_loss(const ref_pass *pass, normaliser n, const double *x, int64_t width,
                       int64_t label, double smoothing) {
    double of_label = smoothing < 1 ? surprise(pass, n, x[label]) : 0, of_all = 0;
    for (int64_t c = 0; c < width && smoothing > 0; c++)
        of_all = R(of_all + surprise(pass, n, x[c]));
    return R(R(R(1 - smoothing) * of_label) + R(smoothing * R(of_all / (double)width)));
}

static double target(const ref_pass *pass, bool is_label, int64_t width, double smoothing) {
    return R(R(smoothing / (double)width) + (is_label ? R(1 - smoothing) : 0));
}

REFERENCE(cross_entropy, tern_cross_entropy_args) {
    ref_array labels = ref_input(pass, a->labels), dloss = ref_input(pass, a->dloss);
    const double *x = ref_input(pass, a->logits).values;
    double *loss = ref_output(pass, "loss", a->loss),
           *dlogits = ref_output(pass, "dlogits", a->dlogits),
           *valid_count = ref_output(pass, "valid_count", a->valid_count), valid = 0;
    for (int64_t row = 0; row < labels.count; row++)
        valid += labels.values[row] != (double)a->ignore_index;
    if (valid_count) *valid_count = valid;

    double divisor = a->reduction == TERN_REDUCE_MEAN ? fmax(valid, 1) : 1,
           smoothing = a->label_smoothing;
    int64_t width = ref_width(a->logits);
    for (int64_t row = 0; row < labels.count; row++, x += width) {
        double label = labels.values[row];
        if (label == (double)a->ignore_index) continue;
        bool is_bad = label < 0 || label >= (double)width;
        normaliser n = normaliser_of(pass, x, width);
        if (loss) {
            double *total = &loss[a->reduction == TERN_REDUCE_NONE ? row : 0];
            *total =
                is_bad ? NAN : R(*total + row_loss(pass, n, x, width, (int64_t)label, smoothing));
        }
        double scale = is_bad || n.largest == -INFINITY
                           ? NAN
                           : R((dloss.values ? dloss.values[row % dloss.count] : 1) / divisor);
        for (int64_t c = 0; dlogits && c < width; c++)
            dlogits[row * width + c] =
                R(scale * R(probability(pass, n, x[c]) -
                            target(pass, (double)c == label, width, smoothing)));
    }
    if (loss && a->reduction == TERN_REDUCE_MEAN) *loss = R(*loss / divisor);
}
