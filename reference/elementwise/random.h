#ifndef TERN_REFERENCE_ELEMENTWISE_RANDOM_H
#define TERN_REFERENCE_ELEMENTWISE_RANDOM_H

#include "reference/expectation.h"

uint64_t ref_key(uint64_t seed, uint64_t site, uint64_t counter);
uint64_t ref_row_key(uint64_t key, uint64_t row);

/* The draws of one call. Only the tensor's shape matters. */
typedef struct {
    uint64_t key, first_row, width;
} ref_draws;
ref_draws ref_draws_for(ref_pass *pass, const tern_randomness *r, const tern_tensor *tensor);

/* 0 if dropout drops the i-th element in row-major order, and else its scale. */
double ref_dropout_factor(const ref_pass *pass, ref_draws d, double rate, int64_t i);

/* The same for each element of `tensor`. */
const double *ref_dropout_factors(ref_pass *pass, const tern_randomness *randomness, double rate,
                                  const tern_tensor *tensor);

#endif
