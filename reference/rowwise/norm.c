/* LayerNorm, which is centred, and RMSNorm, which is not. */
#include "reference/rowwise/quantize.h"
#include "reference/shapes.h"

#include <math.h>

/* R without f32's limits of range. A sum of squares that overflowed would give a plain result of
 * 0, whose error would excuse anything. */
static double unbounded(const ref_pass *pass, double x) {
    int exponent;
    double fraction = frexp(x, &exponent);
    return ldexp(R(fraction), exponent);
}

static double mean_of(const ref_pass *pass, const double *h, int64_t width) {
    double sum = 0;
    for (int64_t c = 0; c < width; c++) sum = unbounded(pass, sum + h[c]);
    return R(sum / (double)width);
}

static double rstd_of(const ref_pass *pass, const double *h, int64_t width, double mean,
                      double epsilon) {
    double sum = 0;
    for (int64_t c = 0; c < width; c++)
        sum = unbounded(pass, sum + unbounded(pass, R(h[c] - mean) * R(h[c] - mean)));
    return R(1 / R(sqrt(unbounded(pass, unbounded(pass, sum / (double)width) + epsilon))));
}

static const double *add_residual(ref_pass *pass, const tern_norm_args *a) {
    ref_array x = ref_input(pass, a->x), residual = ref_input(pass, a->residual);
    double *h = a->residual_out ? ref_output(pass, "residual_out", a->residual_out)
                                : ref_temporary(pass, x.count);
    for (int64_t i = 0; i < x.count; i++) {
        h[i] = R(x.values[i] + (residual.values ? residual.values[i] : 0));
        if (a->residual_out) h[i] = ref_round(a->residual_out->dtype, (float)h[i]);
    }
    return h;
}

static void forward(ref_pass *pass, const tern_norm_args *a, bool is_centred) {
    const double *h = add_residual(pass, a), *weight = ref_input(pass, a->weight).values,
                 *bias = ref_input(pass, a->bias).values;
    double *means = ref_output(pass, "mean", a->mean), *rstds = ref_output(pass, "rstd", a->rstd),
           *y = a->out ? ref_output(pass, "out", a->out) : ref_temporary(pass, ref_count(a->x)),
           *out = y;
    int64_t width = ref_width(a->x);
    for (int64_t row = 0; row < ref_rows(a->x); row++, h += width, out += width) {
        double mean = is_centred ? mean_of(pass, h, width) : 0,
               rstd = rstd_of(pass, h, width, mean, a->epsilon);
        if (means) means[row] = mean;
        if (rstds) rstds[row] = rstd;
        for (int64_t c = 0; c < width; c++) {
            out[c] = R(R(h[c] - mean) * rstd);
            if (weight) out[c] = R(out[c] * weight[c]);
            if (bias) out[c] = R(out[c] + bias[c]);
        }
    }
    ref_quantize(pass, y, a->out ? a->out->dtype : TERN_F32, a->quantized, a->transposed);
}

REFERENCE(layer_norm, tern_norm_args) { forward(pass, a, true); }
REFERENCE(rms_norm, tern_norm_args) { forward(pass, a, false); }

/* With n the normalised row and dn its gradient, dh = rstd * (dn - mean(dn) - n * mean(dn * n)).
 * The first mean comes from centring. */
static void backward(ref_pass *pass, const tern_norm_backward_args *a, bool is_centred) {
    const double *h = ref_input(pass, a->x).values, *weight = ref_input(pass, a->weight).values,
                 *mean = ref_input(pass, a->mean).values, *rstd = ref_input(pass, a->rstd).values,
                 *dout = ref_input(pass, a->dout).values,
                 *dresidual_out = ref_input(pass, a->dresidual_out).values;
    double *dx = ref_output(pass, "dx", a->dx),
           *dresidual = ref_output(pass, "dresidual", a->dresidual),
           *dweight = ref_gradient(pass, "dweight", a->dweight, a->accumulate),
           *dbias = ref_gradient(pass, "dbias", a->dbias, a->accumulate);
    int64_t width = ref_width(a->x);
    double *n = ref_temporary(pass, width), *dn = ref_temporary(pass, width),
           *products = ref_temporary(pass, width);
    for (int64_t row = 0; row < ref_rows(a->x); row++) {
        for (int64_t c = 0, i = row * width; c < width; c++, i++) {
            n[c] = R(R(h[i] - (is_centred ? mean[row] : 0)) * rstd[row]);
            dn[c] = weight ? R(dout[i] * weight[c]) : dout[i];
            products[c] = R(dn[c] * n[c]);
            if (dweight) dweight[c] = R(dweight[c] + R(dout[i] * n[c]));
            if (dbias) dbias[c] = R(dbias[c] + dout[i]);
        }
        double shift = is_centred ? mean_of(pass, dn, width) : 0,
               stretch = mean_of(pass, products, width);
        for (int64_t c = 0, i = row * width; c < width; c++, i++) {
            double dh = R(rstd[row] * R(R(dn[c] - shift) - R(n[c] * stretch)));
            if (dresidual_out) dh = R(dh + dresidual_out[i]);
            if (dx) dx[i] = dh;
            if (dresidual) dresidual[i] = dh;
        }
    }
}

REFERENCE(layer_norm_backward, tern_norm_backward_args) { backward(pass, a, true); }
REFERENCE(rms_norm_backward, tern_norm_backward_args) { backward(pass, a, false); }
