/* Add, multiply and scale. */
#include "reference/shapes.h"

REFERENCE(add, tern_add_args) {
    const double *x = ref_spread(pass, a->a, a->out), *y = ref_spread(pass, a->b, a->out);
    double *out = ref_output(pass, "out", a->out);
    for (int64_t i = 0; i < ref_count(a->out); i++) out[i] = R(x[i] + R(a->b_scale * y[i]));
}

REFERENCE(add_backward, tern_add_backward_args) {
    const double *dout = ref_input(pass, a->dout).values;
    double *da = ref_gradient(pass, "da", a->da, a->accumulate),
           *db = ref_gradient(pass, "db", a->db, a->accumulate);
    if (da) ref_add_sums(pass, da, a->da, dout, a->dout, 1);
    if (db) ref_add_sums(pass, db, a->db, dout, a->dout, a->b_scale);
}

static double *multiply(ref_pass *pass, const tern_tensor *left, const tern_tensor *right,
                        const tern_tensor *shaped_as, double *products) {
    const double *x = ref_spread(pass, left, shaped_as), *y = ref_spread(pass, right, shaped_as);
    for (int64_t i = 0; i < ref_count(shaped_as); i++) products[i] = R(x[i] * y[i]);
    return products;
}

REFERENCE(multiply, tern_multiply_args) {
    multiply(pass, a->a, a->b, a->out, ref_output(pass, "out", a->out));
}

REFERENCE(multiply_backward, tern_multiply_backward_args) {
    double *terms = ref_temporary(pass, ref_count(a->dout)),
           *da = ref_gradient(pass, "da", a->da, a->accumulate),
           *db = ref_gradient(pass, "db", a->db, a->accumulate);
    if (da)
        ref_add_sums(pass, da, a->da, multiply(pass, a->dout, a->b, a->dout, terms), a->dout, 1);
    if (db)
        ref_add_sums(pass, db, a->db, multiply(pass, a->dout, a->a, a->dout, terms), a->dout, 1);
}

REFERENCE(scale, tern_scale_args) {
    const double *x = ref_spread(pass, a->x, a->out);
    double *out = ref_output(pass, "out", a->out);
    for (int64_t i = 0; i < ref_count(a->out); i++) out[i] = R(a->scale * x[i]);
}

/* An i64 counter must be one that a double holds. */
REFERENCE(increment, tern_increment_args) {
    double *counter = ref_gradient(pass, "counter", a->counter, true);
    for (int64_t i = 0; i < ref_count(a->counter); i++) {
        uint64_t sum = (uint64_t)(int64_t)counter[i] + (uint64_t)a->by;
        counter[i] = a->counter->dtype == TERN_I32 ? (int32_t)sum : (double)(int64_t)sum;
    }
}
