/* A team is a warp. It reads tiles by ldmatrix, and multiplies by mma.sync. */
#define TK_TEAM_THREADS 32
#include "dialect/sm80/fragments.h"

TK_FUNCTION void tk_copy_chunk(tk_tile t, int row, int column, TK_GLOBAL const u8 *from,
                               int bytes) {
    tk_start_copy(tk_shared_address(t.at) + tk_chunk_offset(t, row, column), from, bytes);
}

#define TK_LDMATRIX(how)                                                                   \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(x.pair[0]), "=r"(x.pair[1]), "=r"(x.pair[2]), "=r"(x.pair[3])      \
                 : "r"(address)                                                            \
                 : "memory")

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
        TK_LDMATRIX(".trans");
    else
        TK_LDMATRIX("");
    return x;
}

/* One slice, 16 deep. `a` has a fragment for each band, `spacing` apart. */
TK_FUNCTION void tk_multiply_slice(float *sums, int m, int n, const tk_operand *a, int spacing,
                                   tk_factor b, int k) {
    TK_EACH (j, n / 16) {
        tk_operand y = tk_read_fragment(b, 16 * j, k, 1);
        TK_EACH (band, m / 16)
            TK_EACH (h, 2) {
                float *top = sums + 2 * band * TK_COLUMNS(n) + 4 * j + 2 * h,
                      *bottom = top + TK_COLUMNS(n);
                tk_operand x = a[band * spacing];
                asm("mma.sync.aligned.m16n8k16.row.col" TK_PTX_TYPES
                    ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                    : "+f"(top[0]), "+f"(top[1]), "+f"(bottom[0]), "+f"(bottom[1])
                    : "r"(x.pair[0]), "r"(x.pair[1]), "r"(x.pair[2]), "r"(x.pair[3]),
                      "r"(y.pair[2 * h]), "r"(y.pair[2 * h + 1]));
            }
    }
}

TK_FUNCTION void tk_multiply(float *sums, int m, int n, tk_factor a, tk_factor b) {
    TK_EACH (slice, tk_depth_of(b) / 16) {
        tk_operand x[TK_MOST_SUMS_SIDE / 16];
        TK_EACH (band, m / 16) x[band] = tk_read_fragment(a, 16 * band, 16 * slice, 0);
        tk_multiply_slice(sums, m, n, x, 1, b, 16 * slice);
    }
}

TK_FUNCTION void tk_multiply_operand(float *sums, int m, int n, const tk_operand *a, tk_factor b) {
    int slices = tk_depth_of(b) / 16;
    TK_EACH (slice, slices) tk_multiply_slice(sums, m, n, a + slice, slices, b, 16 * slice);
}
