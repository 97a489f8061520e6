/* The parameters of quantize_tiles, which the host includes too. */
#ifndef TK_ROWWISE_QUANTIZE_PARAMS_H
#define TK_ROWWISE_QUANTIZE_PARAMS_H

#include "rowwise/params.h"

enum { QUANTIZE_TILE = 128, QUANTIZE_CELLS = 256 };
enum { SOURCE_X, SOURCE_GATED, SOURCE_GATE_GRADIENT, SOURCE_NORM };

/* Matrices, along two outer axes. */
typedef struct {
    i64 offset, outer, inner, row, column;
} quantize_view;

/* One output, in its own axes. Extents lie in scratch as the scales do, in a plane for each way. */
typedef struct {
    quantize_view values, scale, zero_point, extents;
    tk_divisor group;
    i64 plane;
    i32 row_shift; /* from a row to its scale's */
    i32 has_one_scale;
} quantize_side;

typedef struct {
    tk_divisor across, down, inner; /* a matrix's tiles, and the size of the inner outer axis */
    i32 rows, columns;              /* of y */
    quantize_view x, other, dout;   /* the second is the gate, or the residual */
    quantize_view mean, rstd;
    row_vector weight, bias;
    quantize_side sides[2];
    i64 ahead; /* how many tiles on a group looks */
} quantize_params;

#endif
