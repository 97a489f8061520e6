/* How tiles lie for waves.h, and how its factors are read from them. */

/* Where this lane's part of a slice starts. */
TK_FUNCTION int tk_lane_k(int lane) {
    return TK_LANE_DEPTH == 8 ? (lane >> 4 & (TK_SLICE / 8 - 1)) * 8 : 0;
}

/* A tile goes by pairs of rows. A *line* of 128 bytes, a word for each bank, has 32 columns of a
 * pair. Its eight chunks are XORed with this, which spreads each of the reads below over all the
 * banks. It repeats after TK_SWIZZLE_PAIRS: those that 8 neighbouring lanes read lie within so
 * many. */
TK_FUNCTION int tk_swizzle(int pair) {
    return (pair & 3) ^ ((pair >> 2 ^ (pair & (TK_SWIZZLE_PAIRS - 1)) >> 3) & 1) * 6;
}
TK_FUNCTION int tk_pair_bytes(tk_tile t) { return TK_TILE_BYTES(2, t.columns); }

TK_FUNCTION int tk_offset_in(tk_tile t, int row, int column) {
    int chunk = ((row & 1) * 4 + (column >> 3 & 3)) ^ tk_swizzle(row >> 1);
    return (row >> 1) * tk_pair_bytes(t) + (column >> 5) * 128 + chunk * 16 + (column & 7) * 2;
}
TK_FUNCTION u8 *tk_address_in(tk_tile t, int row, int column) {
    return t.at + tk_offset_in(t, row, column);
}

/* From a lane's own offset, on by a constant number of rows and columns, which have no low bits in
 * common with the lane's. So all its reads take a few registers for their addresses. */
TK_FUNCTION u8 *tk_address_from(tk_tile t, int own, int rows, int columns) {
    const int pitch = tk_pair_bytes(t), on = tk_offset_in(t, rows, columns);
    /* What is XORed stays in a register: two reads that go as one have only short offsets. */
    const int held = on & (127 | (!TK_READS_AHEAD || pitch & (pitch - 1) ? 0 : 3 * pitch));
    return t.at + (own ^ held) + (on - held);
}

/* The lane's part of row `row` + `more` of the slice at k, where `more` is a constant. */
TK_FUNCTION tk_operand tk_read_along(tk_tile t, int lane, int row, int more, int k) {
    const int rest = more % (2 * TK_SWIZZLE_PAIRS);
    int own = tk_offset_in(t, row + rest, tk_lane_k(lane));
    tk_operand x;
    TK_EACH (i, TK_LANE_DEPTH / 8) {
        tk_run run = tk_read_shared(TK_F32, 4, tk_address_from(t, own, more - rest, k + 8 * i), 0);
        TK_EACH (j, 4) x.word[4 * i + j] = run.word[j];
    }
    return x;
}

/* Two neighbouring columns in row `i` of the lane's part of the slice at k, or the row after that
 * if `is_odd`. A tile may end halfway through a slice, where zeros follow. */
TK_FUNCTION u32 tk_read_down(tk_tile t, int lane, int column, int more, int k, int i, int is_odd) {
    int is_past = k + TK_SLICE > t.rows && tk_lane_k(lane) >= 16;
    int own = tk_offset_in(t, (is_past ? 0 : tk_lane_k(lane)) + is_odd, column + more % 32);
    u32 two = *(const u32 *)tk_address_from(t, own, k + i, more & -32);
    return is_past ? 0 : two;
}

/* A factor is read in two steps, so that products can run between them. By columns, what the first
 * step gives is still to be transposed. */

/* Of the first factor, for row `r` of the lane's sums. By columns a lane reads every other row of
 * the tile. It has the rest for its other row, or else trades with its neighbour. */
TK_FUNCTION tk_operand tk_read_band(tk_factor a, int lane, int r, int k) {
    int index = a.first + tk_lane_row(lane);
    if (!a.is_by_columns) return tk_read_along(a.tile, lane, index, tk_rows_apart(r), k);
    tk_operand x;
    TK_EACH (i, TK_LANE_DEPTH / 2)
        x.word[i] = tk_read_down(a.tile, lane, index & -2, tk_rows_apart(r) & -2, k,
                                 2 * i + (tk_rows_apart(r) & 1), index & !TK_PAIRS_ROWS);
    return x;
}

/* Words of two columns, from the even and the odd rows, become words of two rows. */
TK_FUNCTION void tk_transpose_pair(tk_operand *two) {
    TK_EACH (i, TK_LANE_DEPTH / 2) {
        u32 upper = two[0].word[i], lower = two[1].word[i];
        two[0].word[i] = tk_join_halves(upper, lower, TK_LOW_HALVES);
        two[1].word[i] = tk_join_halves(upper, lower, TK_HIGH_HALVES);
    }
}

TK_FUNCTION void tk_transpose_bands(tk_operand *bands, int m) {
    const u32 swapped_high_halves = 0x03020706;
    TK_EACH (i, TK_PAIRS_ROWS ? m / 32 : 0) tk_transpose_pair(bands + 2 * i);
    TK_EACH (r, TK_PAIRS_ROWS ? 0 : TK_ROWS(m))
        TK_EACH (i, TK_LANE_DEPTH / 2) {
            u32 own = bands[r].word[i];
            bands[r].word[i] = tk_join_halves(own, tk_word_of_lane_xor(own, 1),
                                              tk_lane() & 1 ? swapped_high_halves : TK_LOW_HALVES);
        }
}

/* Of the second factor: the even and the odd ones of 32 columns of the sums. */
typedef struct {
    tk_operand of[2];
} tk_block;

TK_FUNCTION tk_block tk_read_block(tk_factor b, int lane, int block, int k) {
    int index = b.first + 2 * tk_pair_of_lane(lane & 15);
    tk_block x;
    TK_EACH (j, b.is_by_columns ? 0 : 2)
        x.of[j] = tk_read_along(b.tile, lane, index + j, 32 * block, k);
    TK_EACH (i, b.is_by_columns ? TK_LANE_DEPTH : 0)
        x.of[i % 2].word[i / 2] = tk_read_down(b.tile, lane, index, 32 * block, k, i, 0);
    return x;
}
