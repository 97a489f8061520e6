/* The two kinds of product, and the store of a result. A product only starts here: on some units it
 * runs on until TK_WAIT_FOR_PRODUCTS. It follows the pass's file of loads. */
#include "attention/unseen.h"

#define NEXT_SLOT TK_RING_NEXT((*ring), load_next(ring, l))

/* A slot with whole heads. Parts are taken by the products that use them, and this is a dummy. */
#define WHOLE_SLOT (PART ? ring->pool : NEXT_SLOT)

#define EACH_PART(part, count) _Pragma("unroll 1") for (int part = 0; part < (count); part++)

/* sums = x y^T, or with `adds` sums += x y^T, where x has the queries and y the keys; transposed if
 * ROWS_ARE_KEYS. Returns the last slot that it read. `suspects` is for clear_unseen, here and
 * below. */
TK_FUNCTION TK_LOCAL u8 *start_dot_products(tk_ring *ring, loader *l, TK_LOCAL u8 *slot, int team,
                                            float *sums, int adds, int x, int y, head h,
                                            int suspects) {
    if (PART && !adds) tk_clear_sums(sums, TEAM_M, COLUMNS);
    EACH_PART (part, parts_of(x)) {
        if (PART) slot = NEXT_SLOT;
        tk_tile keys = ready_tile(ring, slot, y);
        clear_unseen(&l->c, h, keys, suspects);
        tk_factor rows =
            tk_factor_of(ROWS_ARE_KEYS ? keys : tile_of(ring, slot, x), 0, team * TEAM_M);
        tk_factor columns = tk_factor_of(ROWS_ARE_KEYS ? tile_of(ring, slot, x) : keys, 0, 0);
        if (PART || adds)
            tk_multiply(sums, TEAM_M, COLUMNS, rows, columns);
        else
            tk_product(sums, TEAM_M, COLUMNS, rows, columns);
    }
    return slot;
}

#define CLEAR(accumulator, x) \
    TK_TILE_EACH (part, result_parts(x)) tk_clear_sums(accumulator[part], TEAM_M, width_of(x))

/* accumulator += weights x, where x is a tile of the columns. Only a constant can pick registers,
 * and unrolling the outer loop would repeat its loads as well. */
#define ACCUMULATE(accumulator, weights, x, h, suspects)                          \
    EACH_PART (part, result_parts(x)) {                                           \
        if (PART) slot = NEXT_SLOT;                                               \
        tk_tile tile = ready_tile(ring, slot, x);                                 \
        clear_unseen(&l->c, h, tile, suspects);                                   \
        TK_TILE_EACH (i, result_parts(x))                                         \
            if (i == part)                                                        \
                tk_multiply_operand(accumulator[i], TEAM_M, width_of(x), weights, \
                                    tk_factor_of(tile, 1, 0));                    \
    }

/* Multiplies its rows by a factor for each. */
#define SCALE(accumulator, x, factors) \
    TK_TILE_EACH (part, result_parts(x)) scale_part(accumulator[part], width_of(x), factors)

TK_FUNCTION void scale_part(float *sums, int width, const float *factors) {
    tk_pin_sums(sums, TEAM_M, width);
    EACH_ROW (r)
        TK_TILE_EACH (i, TK_COLUMNS(width)) sums[r * TK_COLUMNS(width) + i] *= factors[r];
}

#define STORE_AS(dtype, run, is_bulk, view, at, accumulator, x)         \
    TK_TILE_EACH (part, result_parts(x))                                \
    tk_store_sums(ring, dtype, TK_MIN(run, TK_SUMS_RUN), is_bulk, view, \
                  tk_moved(at, 0, part *PART), accumulator[part], TEAM_M, width_of(x))
#define STORE(view, at, accumulator, x) \
    STORE_AS(OUT_TYPE, LONGEST_RUN, IS_BULK, view, at, accumulator, x)
