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

#endif
