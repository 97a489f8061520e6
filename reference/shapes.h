/* Counting and broadcasting, on elements in row-major order. */
#ifndef TERN_REFERENCE_SHAPES_H
#define TERN_REFERENCE_SHAPES_H

#include "reference/expectation.h"

/* The product of the sizes of axes first <= axis < stop. */
int64_t ref_product(const tern_tensor *tensor, int first, int stop);
int64_t ref_count(const tern_tensor *tensor);

/* A row is the last axis. A tensor of rank 0 is one row of one element. */
int64_t ref_width(const tern_tensor *tensor);
int64_t ref_rows(const tern_tensor *tensor);

/* Which element of `few` becomes element i when it is broadcast to the shape of `many`. */
int64_t ref_source(const tern_tensor *few, const tern_tensor *many, int64_t i);

/* An input's values, broadcast to the shape of `many`; NULL if the input is. */
const double *ref_spread(ref_pass *pass, const tern_tensor *input, const tern_tensor *many);

/* The reverse: adds `scale` times the sums of `terms`, which are shaped as `many`, to `totals`,
 * which are shaped as `few`. */
void ref_add_sums(ref_pass *pass, double *totals, const tern_tensor *few, const double *terms,
                  const tern_tensor *many, double scale);

#endif
