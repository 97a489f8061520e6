/* How a plain implementation sums the terms of a matrix product. */
#ifndef TERN_REFERENCE_PRODUCT_H
#define TERN_REFERENCE_PRODUCT_H

#include "reference/expectation.h"

#include <math.h>

/* A plain product of 16-bit factors is made on a matrix unit, which takes 16 terms at a time and
 * cuts their sum off toward zero. */
static inline bool ref_cuts_off(tern_dtype factors, int64_t term) {
    return factors != TERN_F32 && term % 16 == 15;
}

static inline double ref_add_term(const ref_pass *pass, double sum, double term, bool cuts_off) {
    double exact = sum + term, near = R(exact);
    return cuts_off && isfinite(near) && fabs(near) > fabs(exact) ? nextafterf((float)near, 0)
                                                                  : near;
}

/* Hopper's unit takes 32 terms of fp8 at a time. It cuts each of them, and the sum, toward zero at
 * the 14th bit of the largest. */
enum { REF_FP8_TERMS = 32 };

static inline double ref_cut_to_14_bits(double x, double largest) {
    if (largest == 0 || !isfinite(largest)) return x;
    double step = ldexp(1, ilogb(largest) - 13);
    return trunc(x / step) * step;
}

static inline double ref_add_fp8_terms(double sum, const double *terms, int count) {
    double largest = fabs(sum);
    for (int i = 0; i < count; i++) largest = fmax(largest, fabs(terms[i]));
    sum = ref_cut_to_14_bits(sum, largest);
    for (int i = 0; i < count; i++) sum += ref_cut_to_14_bits(terms[i], largest);
    return ref_cut_to_14_bits(sum, fabs(sum));
}

#endif
