/* Loads of f32 that transpose a tile on its way, an element at a time. */

/* Element (k, i) of the tile is the source's (i, left + k). Neighbouring threads go along k. */
#define tk_load_turned_tile tk_load_turned_tile
TK_FUNCTION void tk_load_turned_tile(tk_ring *r, tk_tile tile, tk_source s, int left) {
    const int rows_at_once = TK_THREADS / tile.rows;
    int row = (int)((u32)tk_thread() / tile.rows), k = (int)((u32)tk_thread() % tile.rows);
    int rows_left = left + k < s.columns ? s.rows - row : 0;
    TK_GLOBAL const u8 *from =
        s.corner + (u64)(u32)row * s.row_chunks * 16 + (u64)(u32)(left + k) * 4;
    u32 to = tk_shared_address(tk_address_in(tile, k, row));
    TK_EACH (i, tile.columns / rows_at_once)
        tk_cp_async_word_or_zero(to + i * rows_at_once * 4,
                                 from + (u64)s.row_chunks * (u32)(i * rows_at_once * 16),
                                 i * rows_at_once < rows_left);
}
