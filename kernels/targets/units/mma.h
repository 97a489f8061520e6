/* Each warp of a team reads tiles by ldmatrix, and multiplies by mma.sync. */
#include "targets/units/fragments.h"
#include "targets/units/synchronous.h"

#define TK_BANDS(m) ((m) / TK_BAND)

/* The 16 x 16 elements from (index, k) on. The second factor's come with the middle pairs swapped,
 * as mma.sync takes them. Whole rows of 8 are added last, where they become a constant offset. */
TK_FUNCTION tk_operand tk_read_fragment(tk_factor f, int index, int k, int is_second) {
    int low = tk_lane() & 7, middle = tk_lane() & 8, high = tk_lane() >> 4 << 3;
    int along = is_second ? high : middle + tk_warp_row(), deep = is_second ? middle : high;
    const int pitch = 2 * TK_PANEL(f.tile.columns);
    u32 address =
        tk_shared_address(f.tile.at) +
        (f.is_by_columns
             ? tk_chunk_offset(f.tile, deep + low, f.first + index + along) + k * pitch
             : tk_chunk_offset(f.tile, along + low, k + deep) + f.first * pitch + index * pitch);
    tk_operand x;
    tk_ldmatrix(x.pair, address, f.is_by_columns);
    return x;
}

/* The 16 x 16 sums of `band` and `slice`. */
TK_FUNCTION void tk_mma(float *sums, int n, int band, int slice, tk_operand x, tk_operand y) {
    TK_EACH (h, 2) {
        float *top = sums + 2 * band * TK_COLUMNS(n) + 4 * slice + 2 * h,
              *bottom = top + TK_COLUMNS(n);
        tk_mma_sync(TK_TILE_TYPE == TK_F16, top, bottom, x.pair, y.pair + 2 * h);
    }
}

/* tk_multiply leaves its last 16 of depth undone, so that a warp has work at hand while the first
 * reads after a barrier are on their way. Behind the sums are a flag and those fragments. */
#define TK_BEHIND_SUMS(m, n) (1 + 4 * TK_BANDS(m) + (n) / 4)

TK_FUNCTION tk_operand tk_held_fragment(const float *held, int i) {
    tk_operand x;
    TK_EACH (j, 4) x.pair[j] = tk_bits(held[1 + 4 * i + j]);
    return x;
}

TK_FUNCTION void tk_pin_sums(float *sums, int m, int n) {
    float *held = sums + TK_ROWS(m) * TK_COLUMNS(n);
    if (tk_bits(held[0]))
        TK_EACH (slice, n / 16)
            TK_EACH (band, TK_BANDS(m))
                tk_mma(sums, n, band, slice, tk_held_fragment(held, band),
                       tk_held_fragment(held, TK_BANDS(m) + slice));
    held[0] = 0;
}

TK_FUNCTION void tk_multiply(float *sums, int m, int n, tk_factor a, tk_factor b) {
    float *held = sums + TK_ROWS(m) * TK_COLUMNS(n);
    TK_EACH (k, tk_depth_of(b) / 16) {
        tk_operand next[2 * TK_MOST_SUMS_SIDE / 16];
        TK_EACH (band, TK_BANDS(m)) next[band] = tk_read_fragment(a, TK_BAND * band, 16 * k, 0);
        TK_EACH (slice, n / 16)
            next[TK_BANDS(m) + slice] = tk_read_fragment(b, 16 * slice, 16 * k, 1);
        tk_pin_sums(sums, m, n);
        TK_EACH (i, TK_BEHIND_SUMS(m, n) - 1) held[1 + i] = tk_float(next[i / 4].pair[i % 4]);
        held[0] = 1;
    }
}

/* It holds nothing back, which saves registers where no barrier follows. */
TK_FUNCTION void tk_product(float *sums, int m, int n, tk_factor a, tk_factor b) {
    TK_EACH (i, TK_ROWS(m) * TK_COLUMNS(n) + TK_BEHIND_SUMS(m, n)) sums[i] = 0;
    TK_EACH (k, tk_depth_of(b) / 16) {
        tk_operand x[TK_MOST_SUMS_SIDE / 16];
        TK_EACH (band, TK_BANDS(m)) x[band] = tk_read_fragment(a, TK_BAND * band, 16 * k, 0);
        TK_EACH (slice, n / 16) {
            tk_operand y = tk_read_fragment(b, 16 * slice, 16 * k, 1);
            TK_EACH (band, TK_BANDS(m)) tk_mma(sums, n, band, slice, x[band], y);
        }
    }
}

TK_FUNCTION void tk_multiply_operand(float *sums, int m, int n, const tk_operand *a, tk_factor b) {
    int depth = tk_depth_of(b) / 16;
    TK_EACH (k, depth)
        TK_EACH (slice, n / 16) {
            tk_operand y = tk_read_fragment(b, 16 * slice, 16 * k, 1);
            TK_EACH (band, TK_BANDS(m)) tk_mma(sums, n, band, slice, a[band * depth + k], y);
        }
}

TK_FUNCTION void tk_product_of_operand(float *sums, int m, int n, tk_operand *a, tk_factor b) {
    TK_EACH (i, TK_ROWS(m) * TK_COLUMNS(n) + TK_BEHIND_SUMS(m, n)) sums[i] = 0;
    tk_multiply_operand(sums, m, n, a, b);
}

TK_FUNCTION void tk_store_operand(tk_tile tile, int first, const tk_operand *operand, int m) {
    const int slices = tile.columns / 16;
    TK_EACH (i, TK_BANDS(m) * slices)
        TK_EACH (j, 4) {
            u32 offset = tk_chunk_offset(tile, tk_sums_row(0), i % slices * 16 + j / 2 * 8) +
                         (first + i / slices * TK_BAND + j % 2 * 8) * 2 * TK_PANEL(tile.columns) +
                         (tk_lane() & 3) * 4;
            *(TK_LOCAL u32 *)(tile.at + offset) = operand[i].pair[j];
        }
}
