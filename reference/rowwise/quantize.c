/* A scale's last bit, or a tie, changes which values are right. So each scale must be near the
 * exact one, and each value the nearest there is with the scale and the zero point that the call
 * gave. */
#include "reference/rowwise/quantize.h"

#include "reference/elementwise/activation.h"
#include "reference/shapes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const char *name;
    tern_tensor values, scale, zero_point; /* the last has no dtype if there is none */
    int64_t group;
    double most;
    tern_dtype y_dtype;
} side;

typedef struct {
    double above, below; /* 0 or more, and infinite for a NaN too */
    double error;        /* that any of its elements may have */
} range;

/* Which scale element i of the values has. */
static int64_t scale_of(const side *s, int64_t i) {
    if (ref_count(&s->scale) == 1) return 0;
    int rank = s->values.rank;
    int64_t width = ref_width(&s->values), rows = rank > 1 ? s->values.shape[rank - 2] : 1,
            scale_rows = rank > 1 ? s->scale.shape[rank - 2] : 1, row = i / width % rows;
    row = scale_rows == rows ? row : scale_rows == 1 ? 0 : row / 128;
    return (i / width / rows * scale_rows + row) * ref_width(&s->scale) +
           (s->group ? i % width / s->group : 0);
}

/* An element may be off by twice the plain run's largest error, and a few steps of f32. */
static range *ranges_of(const side *s, const double *exact, const double *plain) {
    range *ranges = ref_allocate(ref_count(&s->scale), sizeof *ranges);
    double plain_error = 0;
    for (int64_t i = 0; i < ref_count(&s->values); i++) {
        range *r = &ranges[scale_of(s, i)];
        r->above = fmax(r->above, isnan(exact[i]) ? INFINITY : exact[i]);
        r->below = fmax(r->below, -exact[i]);
        if (isfinite(plain[i] - exact[i]))
            plain_error = fmax(plain_error, fabs(plain[i] - exact[i]));
    }
    for (range *r = ranges; r < ranges + ref_count(&s->scale); r++)
        r->error = 2 * plain_error + 4 * ref_step(TERN_F32, r->above + r->below);
    return ranges;
}

static double y_error(const side *s, range r, double y) {
    return r.error + (s->y_dtype == TERN_F32 ? 0 : ref_step(s->y_dtype, y) / 2);
}

static bool is_right_scale(const side *s, range r, double scale, double zero_point) {
    if (!ref_count(&s->values)) return scale == 1 && zero_point == 0;
    bool has_zero = s->zero_point.dtype;
    double steps = has_zero ? 2 * s->most + 1 : s->most, largest = fmax(r.above, r.below),
           exact = fmax((has_zero ? r.above + r.below : largest) / steps, 0x1p-126),
           error = y_error(s, r, largest) * (1 + has_zero), step = ref_step(s->scale.dtype, exact);
    if (!isfinite(ref_round(s->scale.dtype, exact))) return !isfinite(scale);
    bool goes_up = s->scale.dtype == TERN_F16 && exact < 0x1p-14;
    if (!(scale > 0 && fabs(scale - exact - goes_up * step) <= error / steps + step)) return false;
    return !has_zero ||
           fabs(zero_point + s->most + 1 - fmin(r.below / scale, steps)) <= 0.5 + error / scale;
}

static bool is_right_value(const side *s, range r, double y, double scale, double zero_point,
                           double value) {
    if (!isfinite(scale)) return true;
    bool is_integer = s->values.dtype == TERN_I8;
    double exact = fmax(fmin(y / scale + zero_point, s->most), -s->most - is_integer),
           step = is_integer ? 1 : ref_step(s->values.dtype, exact);
    return fabs(value - exact) <= step / 2 + y_error(s, r, y) / scale;
}

static const char *judge(tern_stream *stream, const void *state, const double *exact,
                         const double *plain) {
    static _Thread_local char message[256];
    const side *s = state;
    double *values = ref_download(stream, &s->values).values,
           *scales = ref_download(stream, &s->scale).values,
           *zero_points = s->zero_point.dtype ? ref_download(stream, &s->zero_point).values
                                              : ref_allocate(ref_count(&s->scale), sizeof(double));
    range *ranges = ranges_of(s, exact, plain);
    *message = 0;
    for (int64_t i = 0; i < ref_count(&s->scale) && !*message; i++)
        if (!is_right_scale(s, ranges[i], scales[i], zero_points[i]))
            snprintf(message, sizeof message,
                     "%s.scale[%" PRId64 "] is %.9g and its zero point %g, for %.9g to %.9g",
                     s->name, i, scales[i], zero_points[i], -ranges[i].below, ranges[i].above);
    for (int64_t i = 0; i < ref_count(&s->values) && !*message; i++) {
        int64_t at = scale_of(s, i);
        if (!is_right_value(s, ranges[at], exact[i], scales[at], zero_points[at], values[i]))
            snprintf(message, sizeof message,
                     "%s.values[%" PRId64 "] is %g; expected the nearest to %.9g", s->name, i,
                     values[i], exact[i] / scales[at] + zero_points[at]);
    }
    free(values), free(scales), free(zero_points), free(ranges);
    return *message ? message : NULL;
}

/* Returns room for y, in the side's order. */
static double *expect_side(ref_pass *pass, const char *name, const tern_quantized *q,
                           tern_dtype y_dtype) {
    side *s = (side *)ref_temporary(pass, sizeof *s / sizeof(double) + 1);
    tern_dtype dtype = q->values->dtype;
    *s = (side){
        name,      *q->values,
        *q->scale, q->zero_point ? *q->zero_point : (tern_tensor){0},
        q->group,  dtype == TERN_E4M3 ? 448 : dtype == TERN_E5M2 ? 57344 : q->is_int4 ? 7 : 127,
        y_dtype};
    ref_opaque_output(pass, q->scale);
    ref_opaque_output(pass, q->zero_point);
    return ref_judged_output(pass, name, q->values, judge, s);
}

void ref_quantize(ref_pass *pass, const double *y, tern_dtype dtype,
                  const tern_quantized *quantized, const tern_quantized *transposed) {
    if (quantized) {
        double *to = expect_side(pass, "quantized", quantized, dtype);
        for (int64_t i = 0; i < ref_count(quantized->values); i++) to[i] = y[i];
    }
    if (!transposed) return;
    const tern_tensor *values = transposed->values;
    double *to = expect_side(pass, "transposed", transposed, dtype);
    int64_t rows = ref_width(values), columns = values->shape[values->rank - 2];
    for (int64_t i = 0; i < ref_count(values); i++)
        to[i] = y[(i / rows / columns * rows + i % rows) * columns + i / rows % columns];
}

REFERENCE(quantize, tern_quantize_args) {
    ref_array x = ref_input(pass, a->x);
    const double *gate = ref_input(pass, a->gate).values, *dout = ref_input(pass, a->dout).values;
    double *y = ref_temporary(pass, 2 * x.count);
    for (int64_t i = 0, width = ref_width(a->x); i < x.count; i++)
        if (dout) {
            double *dgate = &y[i + i / width * width];
            *dgate = R(R(dout[i] * x.values[i]) * ref_derivative(pass, a->activation, gate[i]));
            dgate[width] = R(dout[i] * ref_activate_for_gradient(pass, a->activation, gate[i]));
        } else {
            y[i] = gate ? R(ref_activate(pass, a->activation, gate[i]) * x.values[i]) : x.values[i];
        }
    ref_quantize(pass, y, TERN_F32, a->quantized, a->transposed);
}
