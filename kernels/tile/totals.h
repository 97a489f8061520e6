/* Where tk_add_sums keeps an element of a matrix `width` wide. Each piece of 16 x 8 lies together,
 * in the order in which a warp of NVIDIA's holds it: lane by lane if a lane moves its four at once,
 * and else register by register. */
TK_FUNCTION int tk_total_index(int by_lanes, int width, int row, int column) {
    int lane = (row & 7) * 4 + (column >> 1 & 3), held = (row & 8) / 4 + (column & 1);
    return (row & -16) * width + (column >> 3) * 128 +
           (by_lanes ? 4 * lane + held : 32 * held + lane);
}
