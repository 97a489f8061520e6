/* A team is a warp. It reads tiles by ldmatrix, and multiplies by mma.sync. */
#define TK_TEAM_THREADS 32
#define TK_PANEL(columns) 64
#define TK_TILE_BYTES(rows, columns) ((rows)*TK_ROUND_UP(columns, 64) * 2)
#define TK_BULK_COLUMNS 32
#include "targets/units/fragments.h"

TK_FUNCTION void tk_copy_chunk(tk_tile t, int row, int column, TK_GLOBAL const u8 *from,
                               int bytes) {
    tk_start_copy(tk_shared_address(t.at) + tk_chunk_offset(t, row, column), from, bytes);
}

/* The 16 x 16 elements from (index, k) on. The second factor's come with the middle pairs swapped,
 * as mma.sync takes them. Whole rows of 8 are added last, where they become a constant offset. */
TK_FUNCTION tk_operand tk_read_fragment(tk_factor f, int index, int k, int is_second) {
    int low = tk_lane() & 7, middle = tk_lane() & 8, high = tk_lane() >> 4 << 3;
    int along = is_second ? high : middle, deep = is_second ? middle : high;
    u32 address =
        tk_shared_address(f.tile.at) +
        (f.is_by_columns
             ? tk_chunk_offset(f.tile, deep + low, f.first + index + along) + k * 128
             : tk_chunk_offset(f.tile, along + low, k + deep) + f.first * 128 + index * 128);
    tk_operand x;
    if (f.is_by_columns)
        TK_LDMATRIX(x, ".trans", address);
    else
        TK_LDMATRIX(x, "", address);
    return x;
}

/* The 16 x 16 sums of `band` and `slice`. */
TK_FUNCTION void tk_mma(float *sums, int n, int band, int slice, tk_operand x, tk_operand y) {
    TK_EACH (h, 2) {
        float *top = sums + 2 * band * TK_COLUMNS(n) + 4 * slice + 2 * h,
              *bottom = top + TK_COLUMNS(n);
        asm("mma.sync.aligned.m16n8k16.row.col" TK_PTX_TYPES
            ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(top[0]), "+f"(top[1]), "+f"(bottom[0]), "+f"(bottom[1])
            : "r"(x.pair[0]), "r"(x.pair[1]), "r"(x.pair[2]), "r"(x.pair[3]), "r"(y.pair[2 * h]),
              "r"(y.pair[2 * h + 1]));
    }
}

/* tk_multiply leaves its last 16 of depth undone, so that a warp has work at hand while the first
 * reads after a barrier are on their way. Behind the sums are a flag and those fragments. */
#define TK_BEHIND_SUMS(m, n) (1 + ((m) + (n)) / 4)

TK_FUNCTION tk_operand tk_held_fragment(const float *held, int i) {
    tk_operand x;
    TK_EACH (j, 4) x.pair[j] = tk_bits(held[1 + 4 * i + j]);
    return x;
}

TK_FUNCTION void tk_pin_sums(float *sums, int m, int n) {
    float *held = sums + TK_ROWS(m) * TK_COLUMNS(n);
    if (tk_bits(held[0]))
        TK_EACH (slice, n / 16)
            TK_EACH (band, m / 16)
                tk_mma(sums, n, band, slice, tk_held_fragment(held, band),
                       tk_held_fragment(held, m / 16 + slice));
    held[0] = 0;
}

TK_FUNCTION void tk_multiply(float *sums, int m, int n, tk_factor a, tk_factor b) {
    float *held = sums + TK_ROWS(m) * TK_COLUMNS(n);
    TK_EACH (k, tk_depth_of(b) / 16) {
        tk_operand next[2 * TK_MOST_SUMS_SIDE / 16];
        TK_EACH (band, m / 16) next[band] = tk_read_fragment(a, 16 * band, 16 * k, 0);
        TK_EACH (slice, n / 16) next[m / 16 + slice] = tk_read_fragment(b, 16 * slice, 16 * k, 1);
        tk_pin_sums(sums, m, n);
        TK_EACH (i, (m + n) / 4) held[1 + i] = tk_float(next[i / 4].pair[i % 4]);
        held[0] = 1;
    }
}

/* It holds nothing back, which saves registers where no barrier follows. */
#define tk_product tk_product
TK_FUNCTION void tk_product(float *sums, int m, int n, tk_factor a, tk_factor b) {
    TK_EACH (i, TK_ROWS(m) * TK_COLUMNS(n) + TK_BEHIND_SUMS(m, n)) sums[i] = 0;
    TK_EACH (k, tk_depth_of(b) / 16) {
        tk_operand x[TK_MOST_SUMS_SIDE / 16];
        TK_EACH (band, m / 16) x[band] = tk_read_fragment(a, 16 * band, 16 * k, 0);
        TK_EACH (slice, n / 16) {
            tk_operand y = tk_read_fragment(b, 16 * slice, 16 * k, 1);
            TK_EACH (band, m / 16) tk_mma(sums, n, band, slice, x[band], y);
        }
    }
}

TK_FUNCTION void tk_multiply_operand(float *sums, int m, int n, const tk_operand *a, tk_factor b) {
    int depth = tk_depth_of(b) / 16;
    TK_EACH (k, depth)
        TK_EACH (slice, n / 16) {
            tk_operand y = tk_read_fragment(b, 16 * slice, 16 * k, 1);
            TK_EACH (band, m / 16) tk_mma(sums, n, band, slice, a[band * depth + k], y);
        }
}

TK_FUNCTION void tk_store_operand(tk_tile tile, int first, const tk_operand *operand, int m) {
    const int slices = tile.columns / 16;
    TK_EACH (i, m / 16 * slices)
        TK_EACH (j, 4) {
            u32 offset = tk_chunk_offset(tile, tk_sums_row(0), i % slices * 16 + j / 2 * 8) +
                         (first + i / slices * 16 + j % 2 * 8) * 128 + (tk_lane() & 3) * 4;
            *(TK_LOCAL u32 *)(tile.at + offset) = operand[i].pair[j];
        }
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
            tk_place at = tk_moved(corner, tk_sums_row(r), 32 * part + (tk_lane() & 3) * 8);
            if (tk_is_inside(view, at))
                tk_write(dtype, 8, view.base, tk_index_of(view, 8, at), run);
        }
}
