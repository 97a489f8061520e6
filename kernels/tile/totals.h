/* Where tk_add_sums keeps an element of a matrix `width` wide, so that the lanes of one instruction
 * add to neighbours. For NVIDIA's warps each piece of 16 x 8 lies together: lane by lane if a lane
 * moves its four at once, and else register by register. For AMD's waves a band goes by columns,
 * every eighth one first. */
#ifndef TK_TOTALS_BY_COLUMNS
#define TK_TOTALS_BY_COLUMNS 0
#endif

TK_FUNCTION int tk_total_index(int by_lanes, int width, int row, int column) {
    if (TK_TOTALS_BY_COLUMNS)
        return ((row & -16) + (column & 7) * 2) * width + (column >> 3) * 16 + (row & 15);
    int lane = (row & 7) * 4 + (column >> 1 & 3), held = (row & 8) / 4 + (column & 1);
    return (row & -16) * width + (column >> 3) * 128 +
           (by_lanes ? 4 * lane + held : 32 * held + lane);
}
