/* The softmax of one row, which the losses build on. */
#ifndef TERN_REFERENCE_ROWWISE_SOFTMAX_H
#define TERN_REFERENCE_ROWWISE_SOFTMAX_H

#include "reference/expectation.h"

/* A row's largest logit, and the sum of exp(logit - largest). */
typedef struct {
    double largest, sum;
} ref_normaliser;

ref_normaliser ref_normaliser_of(const ref_pass *pass, const double *x, int64_t width);
double ref_probability(const ref_pass *pass, ref_normaliser n, double x);
double ref_surprise(const ref_pass *pass, ref_normaliser n, double x); /* -log(probability) */

#endif
