/* What mma.sync and wgmma share: where sums lie in a warp, and the 128-byte swizzle of tiles. A
 * band is 16 rows for each warp of the team. The datapath defines TK_TEAM_THREADS and TK_PANEL. */
#define TK_BAND (TK_TEAM_THREADS / 2)
#define TK_COLUMN_STEP 16
#define TK_SUMS_RUN 2
#define TK_ROWS(m) ((m) / TK_BAND * 2)
#define TK_COLUMNS(n) ((n) / 4)
#define TK_TILE_EACH TK_EACH
#define TK_TILE_BYTES(rows, columns) ((rows)*TK_ROUND_UP(columns, TK_PANEL(columns)) * 2)
#define TK_TEAM_ROOM_BYTES(m, n) 0
#define TK_OPERAND(name, m, k) tk_operand name[(m) / TK_BAND * ((k) / 16)]

/* A lane's part of 16 x 16 elements: rows 0 and 8 of columns 0 and 1, then of columns 8 and 9. */
typedef struct {
    u32 pair[4];
} tk_operand;

TK_FUNCTION int tk_lane(void) { return tk_thread() & 31; }
TK_FUNCTION int tk_warp_row(void) { return (tk_thread() & (TK_TEAM_THREADS - 32)) >> 1; }
TK_FUNCTION int tk_sums_row(int r) {
    return r / 2 * TK_BAND + r % 2 * 8 + tk_warp_row() + (tk_lane() >> 2);
}
TK_FUNCTION int tk_columns_apart(int c) { return c / 2 * 8 + c % 2; }
TK_FUNCTION int tk_sums_column(int c) { return tk_columns_apart(c) + (tk_lane() & 3) * 2; }

/* A tile is panels, whose chunks of 16 bytes are XORed with their line of 128 bytes, modulo the
 * chunks in a row. */
TK_FUNCTION u32 tk_chunk_offset(tk_tile t, int row, int column) {
    if (TK_PANEL(t.columns) == 32)
        return (column >> 5) * t.rows * 64 + row * 64 + (((column & 24) << 1) ^ ((row & 6) << 3));
    return (column >> 6) * t.rows * 128 + row * 128 + (((column & 56) << 1) ^ ((row & 7) << 4));
}

#define TK_HELD_TYPE TK_TILE_TYPE
TK_FUNCTION TK_LOCAL u8 *tk_address_in(tk_tile t, int row, int column) {
    return t.at + tk_chunk_offset(t, row, column) + (column & 7) * 2;
}

/* The row of 16 bytes that this lane names when its warp moves a band's 16 x 16 elements. */
TK_FUNCTION u32 tk_fragment_address(tk_tile tile, int first, int band, int slice) {
    const int panel = TK_PANEL(tile.columns);
    u32 own = tk_chunk_offset(tile, tk_warp_row() + (tk_lane() & 15), tk_lane() >> 4 << 3);
    int row = 16 * slice / panel * tile.rows + first + band * TK_BAND;
    return tk_shared_address(tile.at) + row * panel * 2 + (own ^ 16 * slice % panel * 2);
}

TK_FUNCTION void tk_operand_from_tile(tk_operand *operand, int m, tk_tile tile, int first) {
    TK_EACH (band, m / TK_BAND)
        TK_EACH (slice, tile.columns / 16)
            tk_ldmatrix(operand[band * (tile.columns / 16) + slice].pair,
                        tk_fragment_address(tile, first, band, slice), 0);
}

/* Columns 16 `slice` to 16 `slice` + 15 of one band of sums. */
TK_FUNCTION tk_operand tk_pack_slice(int dtype, const float *band, int n, int slice) {
    tk_operand x;
    TK_EACH (i, 4)
        x.pair[i] =
            tk_narrow(dtype, 2, band + i % 2 * TK_COLUMNS(n) + 4 * slice + i / 2 * 2).word[0];
    return x;
}

TK_FUNCTION void tk_operand_from_sums(tk_operand *operand, const float *sums, int m, int n,
                                      TK_LOCAL u8 *room) {
    TK_EACH (band, m / TK_BAND)
        TK_EACH (slice, n / 16)
            operand[band * (n / 16) + slice] =
                tk_pack_slice(TK_TILE_TYPE, sums + 2 * band * TK_COLUMNS(n), n, slice);
}

#define tk_operand_from_pairs tk_operand_from_pairs
TK_FUNCTION void tk_operand_from_pairs(tk_operand *operand, const u32 *pairs, int m, int n,
                                       TK_LOCAL u8 *room) {
    TK_EACH (band, m / TK_BAND)
        TK_EACH (slice, n / 16)
            TK_EACH (i, 4)
                operand[band * (n / 16) + slice].pair[i] =
                    pairs[(2 * band + i % 2) * TK_COLUMNS(n) / 2 + 2 * slice + i / 2];
}

#define TK_ROW_LANES 4
#define TK_ADJACENT_ROWS 2
TK_FUNCTION int tk_adjacent_row(int r) {
    return r / 2 * TK_BAND + tk_warp_row() + (tk_lane() >> 2) * 2 + r % 2;
}

TK_FUNCTION void tk_reduce_rows(int how, float *values, int m, TK_LOCAL u8 *room) {
    TK_EACH (r, TK_ROWS(m)) values[r] = tk_reduce_lanes(how, 4, values[r]);
}
