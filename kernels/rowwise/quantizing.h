/* Scales and values, as tern/quantize.h defines them. Formats must be constants. */
#include "common/runs.h"

typedef struct {
    int dtype, scale_dtype, is_int4, has_zero_points;
} quantized_format;

/* value = x * factor + zero_point */
typedef struct {
    float scale, factor, zero_point;
} quantizer;

/* How far x reaches from 0, or with zero points how far above 0 or below it. As integers these sort
 * as the floats do, with NaN on top, and have an atomic maximum. */
enum { ABOVE, BELOW };
TK_FUNCTION i32 extent_of(quantized_format f, int way, float x) {
    return (i32)(!f.has_zero_points ? tk_bits(x) & 0x7fffffffu : tk_bits(x) ^ (u32)way << 31);
}

TK_FUNCTION i32 larger(i32 a, i32 b) { return TK_MAX(a, b); }

/* For a maximum of floats, which would ignore NaN. */
TK_FUNCTION float extent_as_float(i32 extent) { return tk_float(TK_MIN(extent, 0x7f800000)); }

TK_FUNCTION float largest_value(quantized_format f) {
    return f.dtype == TK_E4M3 ? 448 : f.dtype == TK_E5M2 ? 57344 : f.is_int4 ? 7 : 127;
}

TK_FUNCTION float as_stored(int dtype, float scale) {
    /* Subnormal f16 is so coarse that rounding it down would clip much. */
    if (dtype == TK_F16 && scale < 0x1p-14f) scale = (tk_round(scale * 0x1p24f) + 1) * 0x1p-24f;
    scale = tk_max(scale, 0x1p-126f);
    tk_widen(dtype, 1, tk_narrow(dtype, 1, &scale), &scale);
    return scale;
}

TK_FUNCTION quantizer quantizer_for(quantized_format f, float above, float below) {
    float most = largest_value(f), steps = 2 * most + 1;
    quantizer q;
    q.scale =
        as_stored(f.scale_dtype, f.has_zero_points ? above / steps + below / steps : above / most);
    q.factor = 1 / q.scale;
    q.zero_point = f.has_zero_points ? tk_min(tk_round(below * q.factor), steps) - most - 1 : 0;
    return q;
}

TK_FUNCTION tk_run quantize_run(quantized_format f, int count, const float *x, float factor,
                                float zero_point) {
    float values[8], most = largest_value(f);
    TK_EACH (i, count)
        values[i] = f.has_zero_points ? tk_fma(x[i], factor, zero_point) : x[i] * factor;
    if (f.dtype != TK_I8) return tk_narrow(f.dtype, count, values);
    /* Adding 1.5 * 2^23 leaves the nearest integer in the last bits, with no slow conversion. */
    tk_run run = tk_zero_run();
    TK_EACH (i, count)
        set_element(TK_I8, &run, i,
                    tk_bits(tk_min(tk_max(values[i], -most - 1), most) + 0x1.8p23f));
    return run;
}
