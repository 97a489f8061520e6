/* Fill, copy and concatenate. An i64 input must be one that a double holds. */
#include "reference/shapes.h"

#include <math.h>

static double saturated(double x, double least, double greatest) {
    return isnan(x) ? 0 : fmin(fmax(trunc(x), least), greatest);
}

static double converted(double x, tern_dtype from, tern_dtype to) {
    bool is_integer = from == TERN_I32 || from == TERN_I64 || from == TERN_I8 || from == TERN_U8;
    switch (to) {
    case TERN_BOOL: return x != 0;
    case TERN_I64: return saturated(x, -0x1p63, 0x1p63);
    case TERN_I32: return is_integer ? (int32_t)(int64_t)x : saturated(x, INT32_MIN, INT32_MAX);
    case TERN_I8: return is_integer ? (int8_t)(int64_t)x : saturated(x, INT8_MIN, INT8_MAX);
    case TERN_U8: return is_integer ? (uint8_t)(int64_t)x : saturated(x, 0, UINT8_MAX);
    default: return from == to ? x : ref_round(to, is_integer ? ref_round(TERN_F32, x) : x);
    }
}

REFERENCE(fill, tern_fill_args) {
    ref_allow_no_error(pass);
    double *out = ref_output(pass, "out", a->out), value = converted(a->value, 0, a->out->dtype);
    for (int64_t i = 0; i < ref_count(a->out); i++) out[i] = value;
}

REFERENCE(copy, tern_copy_args) {
    ref_allow_no_error(pass);
    const double *x = ref_spread(pass, a->x, a->out);
    double *out = ref_output(pass, "out", a->out);
    for (int64_t i = 0; i < ref_count(a->out); i++)
        out[i] = converted(x[i], a->x->dtype, a->out->dtype);
}

/* Where element i of parts[p] lies in the whole. */
static int64_t place_in(const tern_tensor *whole, const tern_tensor *parts, int p, int axis,
                        int64_t i) {
    if (axis < 0) axis += whole->rank;
    int64_t run = ref_product(&parts[p], axis, whole->rank),
            place = i / run * ref_product(whole, axis, whole->rank) + i % run;
    for (int earlier = 0; earlier < p; earlier++)
        place += ref_product(&parts[earlier], axis, whole->rank);
    return place;
}

REFERENCE(concatenate, tern_concatenate_args) {
    ref_allow_no_error(pass);
    double *out = ref_output(pass, "out", a->out);
    for (int p = 0; p < a->count; p++) {
        ref_array part = ref_input(pass, &a->parts[p]);
        for (int64_t i = 0; i < part.count; i++)
            out[place_in(a->out, a->parts, p, a->axis, i)] =
                converted(part.values[i], a->parts[p].dtype, a->out->dtype);
    }
}

REFERENCE(concatenate_backward, tern_concatenate_backward_args) {
    ref_allow_no_error(pass);
    const double *dout = ref_input(pass, a->dout).values;
    for (int p = 0; p < a->count; p++) {
        double *dpart = ref_output(pass, "dparts", &a->dparts[p]);
        for (int64_t i = 0; i < ref_count(&a->dparts[p]); i++)
            dpart[i] = converted(dout[place_in(a->dout, a->dparts, p, a->axis, i)], a->dout->dtype,
                                 a->dparts[p].dtype);
    }
}
