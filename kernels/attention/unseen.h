/* A key that the mask hides from all queries may hold NaN, which a weight of 0 would not keep out
 * of a product. So its row of a tile is cleared before the product. */
#include "attention/masks.h"
#include "attention/tiles.h"

/* The first key of the step's tiles of K and V, as the tensors count it, or -1 if none is unseen.
 */
TK_FUNCTION int suspects_of(const job *j, step_block at) {
    return at.has_unseen_keys ? j->block.key_start + (ROWS_ARE_KEYS ? j->block.first : at.left)
                              : -1;
}

TK_FUNCTION void clear_unseen(const call *c, head h, tk_tile tile, int first_key) {
    if (!MAP_KEYS || first_key < 0) return;
    /* One round is no loop. Hoisted from one, key % 8 has 3 bits, which Oclgrind gets wrong. */
    _Pragma(
        "unroll 1") for (int row = tk_editor();
                         row<TK_MIN(tile.rows, c->p->keys - first_key); row = tile.rows> TK_EDITORS
                             ? row + TK_EDITORS
                             : tile.rows) {
        u32 key = first_key + row;
        if (!(unseen_keys(c, h)[key / 8] >> key % 8 & 1)) continue;
        _Pragma("unroll 1") for (int column = 0; column < tile.columns; column += 4)
            tk_write_shared(TK_HELD_TYPE, 4, tk_address_in(tile, row, column), 0, tk_zero_run());
    }
    tk_finish_edits();
}
