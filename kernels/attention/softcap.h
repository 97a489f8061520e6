/* The tanh of a soft cap. Most scores are well below the cap, where a polynomial does, and a
 * subgroup that has no others can leave out the exponential. Either way a score gets the same bits.
 */
#include "attention/tiles.h"

#define SMALL_TANH 0.55f

/* A minimax fit, good to a relative 4e-8 up to SMALL_TANH. */
TK_FUNCTION float tanh_of_small(float x) {
    const float p[] = {-3.333294663e-1f, 1.332072500e-1f, -5.267180973e-2f, 1.643757402e-2f};
    float x2 = x * x, sum = p[3];
    TK_EACH (i, 3) sum = tk_fma(sum, x2, p[2 - i]);
    return tk_fma(sum * x2, x, x);
}

/* It would cancel near 0. */
TK_FUNCTION float tanh_of_large(float x) {
    return tk_fma(tk_fast_reciprocal(tk_fast_exp2(x * (2 * LOG2_E)) + 1), -2, 1);
}

/* Turns each product into tanh(product * factor). */
TK_FUNCTION void take_tanh(float *s, float factor) {
    float tops[2] = {0, 0};
    EACH_SCORE (r, i) s[AT(r, i)] *= factor, tops[i % 2] = tk_max(tops[i % 2], tk_abs(s[AT(r, i)]));
    if (tk_subgroup_any(tk_max(tops[0], tops[1]) > SMALL_TANH)) {
        tk_pin_sums(s, TEAM_M, COLUMNS); /* or the polynomials would move up, and be held */
        EACH_SCORE (r, i) {
            float x = s[AT(r, i)], small = tanh_of_small(x), large = tanh_of_large(x);
            s[AT(r, i)] = tk_abs(x) > SMALL_TANH ? large : small;
        }
    } else {
        EACH_SCORE (r, i) s[AT(r, i)] = tanh_of_small(s[AT(r, i)]);
    }
}
