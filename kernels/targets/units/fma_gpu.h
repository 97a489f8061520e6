/* Tiles of floats, and products by fused multiply-adds: for any GPU, and for f32 on all. A team is
 * 4 x 8 threads, and each holds squares of 4 x 4 sums: a read of 16 bytes feeds a side of a square,
 * whichever way round a tile lies. */
#define TK_TEAM_THREADS 32
#define TK_BAND 16
#define TK_COLUMN_STEP 32
#define TK_SUMS_RUN 4
#define TK_ROWS(m) ((m) / 4)
#define TK_COLUMNS(n) ((n) / 8)
#define TK_TILE_EACH TK_EACH

TK_FUNCTION int tk_sums_row(int r) { return r / 4 * 16 + (tk_thread() >> 3 & 3) * 4 + r % 4; }
TK_FUNCTION int tk_columns_apart(int c) { return c / 4 * 32 + c % 4; }
TK_FUNCTION int tk_sums_column(int c) { return tk_columns_apart(c) + (tk_thread() & 7) * 4; }

/* Every four rows are followed by a gap of 16 bytes, so that rows four apart lie in different
 * banks. Unlike a swizzle, that leaves a thread's reads at constant offsets from one address. */
#define TK_TILE_BYTES(rows, columns) ((rows) * ((columns) + 1) * 4)
TK_FUNCTION TK_LOCAL u8 *tk_address_in(tk_tile t, int row, int column) {
    return t.at + (row * t.columns + column) * 4 + (row >> 2) * 16;
}

/* square[4 i + j] = element (index + i, k + j). */
TK_FUNCTION void tk_read_square(tk_factor f, int index, int k, float *square) {
    TK_LOCAL u8 *corner = f.is_by_columns ? tk_address_in(f.tile, k, f.first + index)
                                          : tk_address_in(f.tile, f.first + index, k);
    TK_EACH (line, 4) {
        tk_run run = tk_read_shared(TK_F32, 4, corner, line * f.tile.columns);
        TK_EACH (i, 4)
            square[f.is_by_columns ? 4 * i + line : 4 * line + i] = tk_float(run.word[i]);
    }
}

/* The FMAs go to and fro over up to two squares. Each then shares a factor with the one before,
 * which a GPU needn't read from its registers again. */
TK_FUNCTION void tk_multiply(float *sums, int m, int n, tk_factor a, tk_factor b) {
    const int squares = n % 64 ? 1 : 2, width = 4 * squares;
    _Pragma("unroll 4") for (int k = 0; k < tk_depth_of(b); k += 4) TK_EACH (band, m / 16) {
        float x[16], y[32];
        tk_read_square(a, tk_sums_row(4 * band), k, x);
        TK_EACH (step, TK_COLUMNS(n) / width) {
            float *corner = sums + 4 * band * TK_COLUMNS(n) + width * step;
            TK_EACH (s, squares)
                tk_read_square(b, tk_sums_column(width * step + 4 * s), k, y + 16 * s);
            TK_EACH (depth, 4)
                TK_EACH (i, 4)
                    TK_EACH (along, width) {
                        const int j = i % 2 ? width - 1 - along : along;
                        corner[i * TK_COLUMNS(n) + j] = tk_fma(x[4 * i + depth], y[4 * j + depth],
                                                               corner[i * TK_COLUMNS(n) + j]);
                    }
        }
    }
}

TK_FUNCTION void tk_reduce_rows(int how, float *values, int m, TK_LOCAL u8 *room) {
    TK_LOCAL float *parts = (TK_LOCAL float *)room;
    tk_barrier(); /* the room's last use may not be over */
    TK_EACH (r, TK_ROWS(m)) parts[tk_sums_row(r) * 8 + (tk_thread() & 7)] = values[r];
    tk_barrier();
    TK_EACH (r, TK_ROWS(m)) {
        values[r] = parts[tk_sums_row(r) * 8];
        TK_EACH (i, 7) values[r] = tk_combine(how, values[r], parts[tk_sums_row(r) * 8 + i + 1]);
    }
}

#include "targets/units/fma_operands.h"
