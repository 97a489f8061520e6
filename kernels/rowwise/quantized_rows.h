/* For a kernel of the row pattern whose output has OUT_TYPE, and for each row a scale of
 * SCALE_TYPE. It makes its results twice: to measure them, and to write them. */
#include "rowwise/quantizing.h"
#include "rowwise/rows.h"

TK_FUNCTION quantized_format row_format(void) {
    quantized_format f = {OUT_TYPE, SCALE_TYPE, IS_INT4, 0};
    return f;
}

TK_FUNCTION void measure_run(i32 *extent, row_place at, int column, const float *values) {
    if (column < at.width)
        TK_EACH (j, RUN) *extent = larger(*extent, extent_of(row_format(), ABOVE, values[j]));
}

/* Writes the row's scale, and returns the factor for its values. */
TK_FUNCTION float settle_scale(i32 extent, row_view scales, row_place at, row_reducer reducer) {
    float largest = extent_as_float(extent);
    reduce_row(TK_MAXIMUM, 1, &largest, reducer);
    quantizer q = quantizer_for(row_format(), largest, 0);
    if (leads_row(at)) tk_store(SCALE_TYPE, 1, scales.base, scales.start, &q.scale);
    return q.factor;
}

TK_FUNCTION void write_quantized(row_view out, row_place at, int column, const float *values,
                                 float factor) {
    if (column < at.width)
        tk_write(OUT_TYPE, RUN, out.base, out.start + tk_column_offset(RUN, out.stride, column),
                 quantize_run(row_format(), RUN, values, factor, 0));
}
