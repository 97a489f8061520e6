#ifndef TERN_REFERENCE_ROWWISE_QUANTIZE_H
#define TERN_REFERENCE_ROWWISE_QUANTIZE_H

#include "reference/expectation.h"

/* Expects y, after it is rounded to `dtype`, in each of the two that isn't NULL. */
void ref_quantize(ref_pass *pass, const double *y, tern_dtype dtype,
                  const tern_quantized *quantized, const tern_quantized *transposed);

#endif
