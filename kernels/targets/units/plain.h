/* The rest of a unit that only adds to sums, at once, and whose runs of sums are long enough to
 * store as they are. It follows the unit's tk_multiply and tk_multiply_operand. */
#include "targets/units/synchronous.h"

#define TK_BEHIND_SUMS(m, n) 0
#define TK_BULK_COLUMNS 64

TK_FUNCTION void tk_pin_sums(float *sums, int m, int n) {}

TK_FUNCTION void tk_product(float *sums, int m, int n, tk_factor a, tk_factor b) {
    TK_TILE_EACH (i, TK_ROWS(m) * TK_COLUMNS(n)) sums[i] = 0;
    tk_multiply(sums, m, n, a, b);
}

TK_FUNCTION void tk_product_of_operand(float *sums, int m, int n, tk_operand *a, tk_factor b) {
    TK_TILE_EACH (i, TK_ROWS(m) * TK_COLUMNS(n)) sums[i] = 0;
    tk_multiply_operand(sums, m, n, a, b);
}

TK_FUNCTION void tk_store_panel(void *ring, int dtype, tk_view view, tk_place at, const float *sums,
                                int n, int width) {}
