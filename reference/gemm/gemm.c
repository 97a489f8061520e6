#include "reference/elementwise/activation.h"
#include "reference/elementwise/random.h"
#include "reference/product.h"
#include "reference/shapes.h"

/* Which matrix of `few` becomes matrix i of `many`. */
static int64_t matrix_of(tern_tensor few, tern_tensor many, int64_t i) {
    few.rank -= 2, many.rank -= 2;
    return ref_source(&few, &many, i);
}

static const double *multiply(ref_pass *pass, const tern_gemm_args *a) {
    const double *left = ref_input(pass, a->a).values, *right = ref_input(pass, a->b).values;
    int64_t m = a->out->shape[a->out->rank - 2], n = ref_width(a->out), depth = ref_width(a->a);
    double *sums = ref_temporary(pass, ref_count(a->out));
    for (int64_t row = 0; n && row < ref_rows(a->out); row++) {
        const double *x = left + (matrix_of(*a->a, *a->out, row / m) * m + row % m) * depth;
        const double *y = right + matrix_of(*a->b, *a->out, row / m) * depth * n;
        for (int64_t k = 0; k < depth; k++)
            for (int64_t j = 0; j < n; j++)
                sums[row * n + j] = ref_add_term(pass, sums[row * n + j], R(x[k] * y[k * n + j]),
                                                 ref_cuts_off(a->a->dtype, k));
    }
    return sums;
}

REFERENCE(gemm, tern_gemm_args) {
    const double *sums = multiply(pass, a), *bias = ref_spread(pass, a->bias, a->out);
    const double *gate = ref_spread(pass, a->gate, a->out),
                 *saved = ref_spread(pass, a->saved_product, a->out);
    const double *residual = ref_spread(pass, a->residual, a->out),
                 *old = ref_input(pass, a->beta != 0 ? a->out : NULL).values;
    const double *kept = a->dropout_rate > 0
                             ? ref_dropout_factors(pass, a->randomness, a->dropout_rate, a->out)
                             : NULL;
    double *out = ref_output(pass, "out", a->out),
           *product_out = ref_output(pass, "product_out", a->product_out);
    double *dgate = ref_output(pass, "dgate", a->dgate);
    tern_activation_kind kind = a->activation;
    for (int64_t i = 0; i < ref_count(a->out); i++) {
        double p = R(R(a->alpha * sums[i]) + (bias ? bias[i] : 0)), factor = kept ? kept[i] : 1;
        if (product_out) product_out[i] = p;
        if (saved) p = R(p * factor);
        if (dgate && gate && saved)
            dgate[i] = R(R(p * saved[i]) * ref_derivative(pass, kind, gate[i]));
        double y = gate && saved ? R(p * ref_activate_for_gradient(pass, kind, gate[i]))
                   : gate        ? R(p * ref_activate(pass, kind, gate[i]))
                   : saved       ? R(p * ref_derivative(pass, kind, saved[i]))
                                 : ref_activate(pass, kind, p);
        if (!saved) y = R(y * factor);
        out[i] = R(R(y + (residual ? residual[i] : 0)) + (old ? R(a->beta * old[i]) : 0));
    }
}
