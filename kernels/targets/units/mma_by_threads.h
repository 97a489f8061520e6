/* How mma.sync's tiles and sums move where threads do the copying. */
#define TK_BULK_COLUMNS 32

TK_FUNCTION void tk_copy_chunk(tk_tile t, int row, int column, TK_GLOBAL const u8 *from,
                               int bytes) {
    tk_start_copy(tk_shared_address(t.at) + tk_chunk_offset(t, row, column), from, bytes);
}

/* Trades one of two words with the lane `mask` away: a step of a transpose. */
TK_FUNCTION void tk_trade(u32 *low, u32 *high, int mask) {
    int is_high = tk_lane() & mask;
    u32 theirs = tk_bits(tk_subgroup_xor(tk_float(is_high ? *low : *high), mask));
    *low = is_high ? theirs : *low, *high = is_high ? *high : theirs;
}

/* The four lanes of a row transpose their pairs, so that each stores 16 adjacent bytes. */
TK_FUNCTION void tk_store_panel(void *ring, int dtype, tk_view view, tk_place corner,
                                const float *sums, int n, int width) {
    TK_EACH (r, 2)
        TK_EACH (part, width / 32) {
            tk_run run = tk_narrow(dtype, 8, sums + r * TK_COLUMNS(n) + 8 * part);
            TK_EACH (i, 2) tk_trade(&run.word[2 * i], &run.word[2 * i + 1], 1);
            TK_EACH (i, 2) tk_trade(&run.word[i], &run.word[i + 2], 2);
            int row = tk_opaque(tk_sums_row(0)) + 8 * r; /* or each would hold a register */
            tk_place at = tk_moved(corner, row, 32 * part + (tk_lane() & 3) * 8);
            if (tk_is_inside(view, at))
                tk_write(dtype, 8, view.base, tk_index_of(view, 8, at), run);
        }
}

/* One team of a pair gives the other what it has written to shared memory, and goes on. */
TK_FUNCTION void tk_hand_over(int pair) { tk_bar_arrive(1 + pair, 2 * TK_TEAM_THREADS); }
TK_FUNCTION void tk_take_over(int pair) { tk_bar_sync(1 + pair, 2 * TK_TEAM_THREADS); }

/* The inverse of tk_operand_from_sums. */
TK_FUNCTION void tk_sums_from_operand(float *sums, const tk_operand *operand, int m, int n) {
    TK_EACH (i, TK_BANDS(m) * (n / 16))
        TK_EACH (j, 4) {
            tk_run pair = {{operand[i].pair[j]}};
            tk_widen(TK_TILE_TYPE, 2, pair,
                     sums + (i / (n / 16) * 2 + j % 2) * TK_COLUMNS(n) + i % (n / 16) * 4 +
                         j / 2 * 2);
        }
}
