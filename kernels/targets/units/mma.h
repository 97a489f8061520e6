/* Each warp of a team reads tiles by ldmatrix, and multiplies by mma.sync. */
#include "targets/units/fragments.h"
#define tk_subgroup_any tk_vote_any
#include "targets/units/synchronous.h"

#define TK_BANDS(m) ((m) / TK_BAND)

/* `own` is this lane's offset in the tile, and the rest constants. Kept apart, the tile's address
 * stays in a uniform register, and the constants in the instruction. */
TK_FUNCTION u32 tk_lane_address(tk_tile tile, u32 own, int row, int column) {
    const int panel = TK_PANEL(tile.columns);
    return tk_opaque(tk_shared_address(tile.at) + own) +
           (column / panel * tile.rows + row) * panel * 2;
}

/* The 16 x 16 elements from (index, k) on. The second factor's come with the middle pairs swapped,
 * as mma.sync takes them. Within a panel, a XOR moves a lane along its row unless columns carry,
 * which the compiler can mostly rule out. */
TK_FUNCTION tk_operand tk_read_fragment(tk_factor f, int index, int k, int is_second) {
    int low = tk_lane() & 7, middle = tk_lane() & 8, high = tk_lane() >> 4 << 3;
    int along = is_second ? high : middle + tk_warp_row(), deep = is_second ? middle : high;
    const int panel = TK_PANEL(f.tile.columns), row = f.is_by_columns ? k : index,
              column = f.is_by_columns ? index : k, within = column % panel;
    u32 own;
    if (!f.is_by_columns)
        own = (tk_opaque(tk_chunk_offset(f.tile, along + low, deep)) ^ within * 2) +
              f.first * panel * 2;
    else if ((f.first + along) & within)
        own = tk_chunk_offset(f.tile, deep + low, f.first + along + within);
    else
        own = tk_opaque(tk_chunk_offset(f.tile, deep + low, f.first + along)) ^ within * 2;
    tk_operand x;
    tk_ldmatrix(x.pair, tk_lane_address(f.tile, own, row, column), f.is_by_columns);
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
    const int slices = tile.columns / 16, panel = TK_PANEL(tile.columns);
    u32 own = tk_opaque(tk_chunk_offset(tile, tk_sums_row(0), 0) + (tk_lane() & 3) * 4);
    TK_EACH (i, TK_BANDS(m) * slices)
        TK_EACH (j, 4) {
            int column = i % slices * 16 + j / 2 * 8, row = i / slices * TK_BAND + j % 2 * 8;
            u32 address =
                tk_lane_address(tile, (own ^ column % panel * 2) + first * panel * 2, row, column);
            *(TK_LOCAL u32 *)tk_shared_pointer(address) = operand[i].pair[j];
        }
}
