#ifndef TERN_REFERENCE_RANDOM_H
#define TERN_REFERENCE_RANDOM_H

#include "reference/expectation.h"

/* For each element of `tensor`, 0 if dropout drops it, and else its scale. */
const double *ref_dropout_factors(ref_pass *pass, const tern_randomness *randomness, double rate,
                                  const tern_tensor *tensor);

#endif
