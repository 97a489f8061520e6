/* Each activation is x times a share that rises from 0 to 1. The shares are written so that their
 * tails don't cancel: (1 + tanh(u)) / 2 is sigmoid(2u), and 1 + erf(u) is erfc(-u). */
#include "reference/elementwise/activation.h"

#include "reference/shapes.h"

#include <math.h>

typedef struct {
    double value, derivative;
} share;

static share sigmoid(const ref_pass *pass, double z, double dz) {
    double value = R(1 / R(1 + R(exp(-z)))), rest = R(1 / R(1 + R(exp(z))));
    return (share){value, R(R(value * rest) * dz)};
}

static share share_of(const ref_pass *pass, tern_activation_kind kind, double x) {
    if (kind == TERN_SILU) return sigmoid(pass, x, 1);
    if (kind == TERN_GELU_ERF)
        return (share){R(erfc(R(-x * R(M_SQRT1_2)))) / 2,
                       R(R(exp(-R(x * x) / 2)) * R(1 / sqrt(2 * M_PI)))};
    double factor = R(2 * sqrt(2 / M_PI)), bend = R(R(0.044715) * R(x * x));
    return sigmoid(pass, R(factor * R(x + R(bend * x))), R(factor * R(1 + R(3 * bend))));
}

double ref_activate(const ref_pass *pass, tern_activation_kind kind, double x) {
    if (kind == TERN_IDENTITY) return x;
    return isinf(x) ? fmax(x, 0) : R(x * share_of(pass, kind, x).value);
}

double ref_activate_for_gradient(const ref_pass *pass, tern_activation_kind kind, double x) {
    return kind != TERN_IDENTITY && x == -INFINITY ? NAN : ref_activate(pass, kind, x);
}

double ref_derivative(const ref_pass *pass, tern_activation_kind kind, double x) {
    if (kind == TERN_IDENTITY) return 1;
    if (isinf(x)) return NAN;
    share s = share_of(pass, kind, x);
    return R(s.value + R(x * s.derivative));
}

REFERENCE(activation, tern_activation_args) {
    const double *x = ref_spread(pass, a->x, a->out);
    double *out = ref_output(pass, "out", a->out);
    for (int64_t i = 0; i < ref_count(a->out); i++)
        out[i] = ref_activate(pass, a->activation, x[i]);
}

REFERENCE(activation_backward, tern_activation_backward_args) {
    const double *x = ref_spread(pass, a->x, a->dx), *dout = ref_spread(pass, a->dout, a->dx);
    double *dx = ref_output(pass, "dx", a->dx);
    for (int64_t i = 0; i < ref_count(a->dx); i++)
        dx[i] = R(dout[i] * ref_derivative(pass, a->activation, x[i]));
}

REFERENCE(swiglu, tern_swiglu_args) {
    const double *gate = ref_spread(pass, a->gate, a->out), *up = ref_spread(pass, a->up, a->out);
    double *out = ref_output(pass, "out", a->out);
    for (int64_t i = 0; i < ref_count(a->out); i++)
        out[i] = R(ref_activate(pass, TERN_SILU, gate[i]) * up[i]);
}

REFERENCE(swiglu_backward, tern_swiglu_backward_args) {
    const double *gate = ref_spread(pass, a->gate, a->dgate),
                 *up = ref_spread(pass, a->up, a->dgate),
                 *dout = ref_spread(pass, a->dout, a->dgate);
    double *dgate = ref_output(pass, "dgate", a->dgate), *dup = ref_output(pass, "dup", a->dup);
    for (int64_t i = 0; i < ref_count(a->dgate); i++) {
        dgate[i] = R(R(dout[i] * up[i]) * ref_derivative(pass, TERN_SILU, gate[i]));
        dup[i] = R(dout[i] * ref_activate_for_gradient(pass, TERN_SILU, gate[i]));
    }
}
