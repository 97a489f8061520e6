/* The mask, and the map of its blocks. Queries and keys count here as in the tensors. */
#include "attention/call.h"

/* What an element of the mask adds to a score. */
TK_FUNCTION float bias_in(tk_run run, int i) {
    float biases[8];
    if (MASK_TYPE == TK_BOOL) return run.word[i / 4] >> i % 4 * 8 & 255 ? 0 : -TK_INFINITY;
    tk_widen(MASK_TYPE, i + 1, run, biases);
    return MASK_TYPE ? biases[i] : 0;
}

TK_FUNCTION i64 matrix_start(const call *c, tk_matrix m, head h) {
    return m.offset + h.sample * m.outer_stride[0] + query_head_of(c, h) * m.outer_stride[1];
}

TK_FUNCTION int kind_of_block(const call *c, head h, int row, int column) {
    tk_matrix m = c->p->map;
    int kind = c->map[matrix_start(c, m, h) + row * m.row_stride + column * m.column_stride];
    return kind == BLOCK_HIDDEN || (kind == BLOCK_WHOLE && GIVEN_MAP_TYPE != TK_BOOL)
               ? kind
               : BLOCK_PARTIAL;
}

#define MAP_ROW(query) (int)((u32)(query) / TK_MAX(MAP_QUERIES, 1))
#define MAP_COLUMN(key) (int)((u32)(key) / TK_MAX(MAP_KEYS, 1))

/* A bit for each kind of block that these queries and keys meet in, the last ones included. */
TK_FUNCTION int kinds_of_area(const call *c, head h, int first_query, int last_query, int first_key,
                              int last_key) {
    int kinds = 0;
    if (!MAP_KEYS) return 1 << BLOCK_PARTIAL;
    for (int row = MAP_ROW(first_query); row <= MAP_ROW(last_query); row++)
        for (int column = MAP_COLUMN(first_key); column <= MAP_COLUMN(last_key); column++)
            kinds |= 1 << kind_of_block(c, h, row, column);
    return kinds;
}

/* A bit for each key that no query sees. */
TK_FUNCTION TK_GLOBAL u8 *unseen_keys(const call *c, head h) {
    i64 row = (i64)h.sample * c->p->unseen_rows[0] + h.kv * c->p->unseen_rows[1];
    return (TK_GLOBAL u8 *)(c->scratch + c->p->unseen_at) +
           row * ((c->p->keys + SURVEYED_BLOCK - 1) / SURVEYED_BLOCK * 8);
}
