/* Quantised outputs, for the ops that have them. */
#ifndef TERN_TESTS_SUPPORT_QUANTIZED_H
#define TERN_TESTS_SUPPORT_QUANTIZED_H

#include "tests/support/context.h"

typedef enum { BY_ROW, BY_BLOCK, BY_MATRIX, BY_TENSOR } scaling;

/* Blank values of this shape, and their f32 scales. It lives as long as they do. */
tern_quantized *blank_quantized(test_context *t, tern_dtype dtype, int rank, const int64_t *shape,
                                scaling by, int64_t group);

#endif
