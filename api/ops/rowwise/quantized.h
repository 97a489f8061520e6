/* Quantised outputs, for the ops that have them. A call has two *sides*: `quantized`, then
 * `transposed`. One that it lacks has no values. */
#ifndef TERN_API_OPS_ROWWISE_QUANTIZED_H
#define TERN_API_OPS_ROWWISE_QUANTIZED_H

#include "api/ops/rowwise/row.h"
#include "kernels/rowwise/quantize_params.h"

#include <tern/quantize.h>

/* Copies the caller's structs, either of which may be NULL, and checks all but their tensors. */
tern_status tern_take_sides(const tern_quantized *quantized, const tern_quantized *transposed,
                            tern_quantized sides[2]);

/* Six entries for a table of operands. */
#define TERN_SIDE_OPERANDS(name, side)                                                         \
    {name ".values", (side).values, TERN_FP8 | 1 << TERN_I8 | TERN_OUTPUT | TERN_OPTIONAL, 0}, \
        {name ".scale", (side).scale, TERN_OPTIONAL_FLOAT_OUTPUT, 0}, {                        \
        name ".zero_point", (side).zero_point, 1 << TERN_I8 | TERN_OUTPUT | TERN_OPTIONAL, 0   \
    }
#define TERN_SIDES_OPERANDS(sides) \
    TERN_SIDE_OPERANDS("quantized", (sides)[0]), TERN_SIDE_OPERANDS("transposed", (sides)[1])

/* Checks that they fit a result of x's shape, but with `columns` columns. */
tern_status tern_check_sides(const tern_quantized sides[2], const tern_tensor *x, int64_t columns);

/* How far to shift a row's number to get its scale's. */
enum { TERN_SCALES_BY_ROW = 0, TERN_SCALES_BY_BLOCK = 7, TERN_SCALES_BY_MATRIX = 30 };
int tern_scale_shift(const tern_quantized *side);

/* Whether a kernel with kernels/rowwise/quantized_rows.h can write them. It takes these `scales`.
 */
bool tern_has_row_scales(const tern_quantized sides[2], tern_tensor *scales);

/* What is to be quantised. All is checked, and what the kind has no use for is NULL. */
typedef struct {
    int kind;                            /* SOURCE_X and so on */
    const tern_tensor *x, *other, *dout; /* the second is the gate, or a norm's residual */
    const tern_tensor *mean, *rstd, *weight, *bias;
    tern_activation_kind activation;
} tern_quantize_source;

tern_status tern_add_quantize(tern_plan *plan, const tern_quantize_source *source,
                              const tern_quantized sides[2]);

#endif
