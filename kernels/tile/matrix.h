/* How ops describe a stack of matrices to kernels. The host includes this too. */
#ifndef TK_TILE_MATRIX_H
#define TK_TILE_MATRIX_H

/* A tensor [outer 0, outer 1, rows, columns]. An axis of size 1 has stride 0, and broadcasts. */
typedef struct {
    i64 offset, outer_stride[2], row_stride, column_stride;
    i32 rows, columns;
} tk_matrix;

/* As one number. */
#define TK_TILE_SHAPE(rows, columns) ((rows) << 16 | (columns))

/* With TMA a warp stores sums in boxes of this height, 64 columns wide or else narrow. */
enum { TK_STORE_ROWS = 16, TK_NARROW_COLUMNS = 16, TK_STORE_BYTES = TK_STORE_ROWS * 128 };

/* With TMA a tile is panels of this width. A panel that starts between two multiples of its own
 * bytes loads at half the speed, so half panels serve tiles such as 96 wide. */
#define TK_PANEL_OF(columns) ((columns) % 64 == 32 ? 32 : 64)

/* A load moves boxes of so many of a tile's rows: at most 256, and half for each of a cluster. */
#define TK_BOX_ROWS(rows, is_shared) ((is_shared) || (rows) > 256 ? (rows) / 2 : (rows))

/* A map whose rows can be cut has so many, which end where the kernel says. It says so in steps of
 * 2^TK_CUT_SHIFT elements: see pass_map in api/ops/common/tiles.c. */
enum { TK_CUT_ROWS = 1 << 30 };
#define TK_CUT_STRIDE(m) ((m).row_stride ? (m).row_stride : 64)
#define TK_CUT_SHIFT(m) (((m).outer_stride[1] | (m).row_stride) & 63 ? 3 : 6)

#endif
