/* The two kinds of product, and the store of a result. A product only starts here: on some units it
 * runs on until TK_WAIT_FOR_PRODUCTS. It follows the pass's file of loads. */

#define NEXT_SLOT TK_RING_NEXT((*ring), load_next(ring, l))

/* A slot with whole heads. Parts are taken by the products that use them. */
#define WHOLE_SLOT (PART ? ring->pool : NEXT_SLOT)

#define EACH_PART(part, x) _Pragma("unroll 1") for (int part = 0; part < parts_of(x); part++)

/* sums = x y^T, where x has the queries and y the keys; transposed if ROWS_ARE_KEYS. Returns the
 * last slot that it read. */
TK_FUNCTION TK_LOCAL u8 *start_dot_products(tk_ring *ring, loader *l, TK_LOCAL u8 *slot, int team,
                                            float *sums, int x, int y) {
    if (PART) tk_clear_sums(sums, TEAM_M, COLUMNS);
    EACH_PART (part, x) {
        if (PART) slot = NEXT_SLOT;
        tk_factor rows = tk_factor_of(tile_of(ring, slot, ROWS_ARE_KEYS ? y : x), 0, team * TEAM_M);
        tk_factor columns = tk_factor_of(tile_of(ring, slot, ROWS_ARE_KEYS ? x : y), 0, 0);
        if (PART)
            tk_multiply(sums, TEAM_M, COLUMNS, rows, columns);
        else
            tk_product(sums, TEAM_M, COLUMNS, rows, columns);
    }
    return slot;
}

#define CLEAR(accumulator, x) \
    TK_TILE_EACH (part, parts_of(x)) tk_clear_sums(accumulator[part], TEAM_M, width_of(x))

/* accumulator += weights x, where x is a tile of the columns. Only a constant can pick registers,
 * and unrolling the outer loop would repeat its loads as well. */
#define ACCUMULATE(accumulator, weights, x)                                       \
    EACH_PART (part, x) {                                                         \
        if (PART) slot = NEXT_SLOT;                                               \
        TK_TILE_EACH (i, parts_of(x))                                             \
            if (i == part)                                                        \
                tk_multiply_operand(accumulator[i], TEAM_M, width_of(x), weights, \
                                    tk_factor_of(tile_of(ring, slot, x), 1, 0));  \
    }

/* Stores it at `at`, times a factor for each row. */
#define STORE(ring, view, at, accumulator, x, factors) \
    TK_TILE_EACH (part, parts_of(x))                   \
    store_part(ring, view, tk_moved(at, 0, part *PART), accumulator[part], width_of(x), factors)

TK_FUNCTION void store_part(tk_ring *ring, tk_view view, tk_place at, float *sums, int width,
                            const float *factors) {
    tk_pin_sums(sums, TEAM_M, width);
    EACH_ROW (r)
        TK_TILE_EACH (i, TK_COLUMNS(width)) sums[r * TK_COLUMNS(width) + i] *= factors[r];
    tk_store_sums(ring, OUT_TYPE, TK_MIN(LONGEST_RUN, TK_SUMS_RUN), IS_BULK, view, at, sums, TEAM_M,
                  width);
}
