/* A team is a warpgroup. Its products are wgmmas, which run until TK_WAIT_FOR_PRODUCTS. */
#define TK_TEAM_THREADS 128
#include "dialect/sm80/fragments.h"
#include "dialect/sm90/wgmma_widths.h"

#define TK_WAIT_FOR_PRODUCTS(pending) \
    asm volatile("wgmma.wait_group.sync.aligned " #pending ";" ::: "memory")

/* Keeps the compiler from moving uses of the sums across an asynchronous product. */
TK_FUNCTION void tk_pin_sums(float *sums, int m, int n) {
    TK_EACH (i, TK_ROWS(m) * TK_COLUMNS(n)) asm volatile("" : "+f"(sums[i])::"memory");
}

/* A descriptor's high word: the 128-byte swizzle, and 1024 bytes from 8 rows to the next 8. */
#define TK_DESCRIPTOR_HIGH 0x40000040u

/* The low word, for the slice from (index, k) on: its address and, by columns, the bytes from one
 * panel to the next. Both are in 16s. By columns, a factor must start at a panel. */
TK_FUNCTION u32 tk_describe(tk_factor f, int index, int k) {
    tk_tile t = f.tile;
    u32 first = f.is_by_columns ? (f.first >> 6) * t.rows * 128 : f.first * 128;
    u32 offset = f.is_by_columns ? tk_chunk_offset(t, k, index) : tk_chunk_offset(t, index, k);
    return (((tk_shared_address(t.at) + first) & 0x3ffff) >> 4) + (offset >> 4) +
           ((f.is_by_columns ? t.rows * 8 : 1) << 16);
}

/* The factors are listed as outputs only to come first, and keep their numbers at every width. */
#define TK_WGMMA(width, how)                                                                   \
    if (n == width)                                                                            \
        asm volatile("{ .reg .b64 a, b; mov.b64 a, {%2, %1}; mov.b64 b, {%0, %1};"             \
                     "wgmma.mma_async.sync.aligned.m64n" #width "k16" TK_PTX_TYPES             \
                     " {" TK_REGISTERS_##width "}, " how "; }"                                 \
                     : "+r"(b), "+r"(high), "+r"(a.pair[0]), "+r"(a.pair[1]), "+r"(a.pair[2]), \
                       "+r"(a.pair[3]), TK_SUMS_##width);

enum { TK_BY_ROWS, TK_BY_COLUMNS, TK_IN_REGISTERS };

/* One band, 16 deep. Unless `a` is in registers, its first word is a descriptor's. */
TK_FUNCTION void tk_wgmma(float *top, int n, int a_lies, tk_operand a, int b_lies, u32 b) {
    float *bottom = top + TK_COLUMNS(n);
    u32 high = TK_DESCRIPTOR_HIGH;
    /* clang-format off */
    switch (2 * a_lies + b_lies) {
    case 0: TK_WIDTHS(TK_WGMMA, "a, b, 1, 1, 1, 0, 0") break;
    case 1: TK_WIDTHS(TK_WGMMA, "a, b, 1, 1, 1, 0, 1") break;
    case 2: TK_WIDTHS(TK_WGMMA, "a, b, 1, 1, 1, 1, 0") break;
    case 3: TK_WIDTHS(TK_WGMMA, "a, b, 1, 1, 1, 1, 1") break;
    case 4: TK_WIDTHS(TK_WGMMA, "{%2, %3, %4, %5}, b, 1, 1, 1, 0") break;
    case 5: TK_WIDTHS(TK_WGMMA, "{%2, %3, %4, %5}, b, 1, 1, 1, 1") break;
    }
    /* clang-format on */
}

TK_FUNCTION void tk_multiply(float *sums, int m, int n, tk_factor a, tk_factor b) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    TK_EACH (slice, tk_depth_of(b) / 16)
        TK_EACH (band, m / 64)
            tk_wgmma(sums + 2 * band * TK_COLUMNS(n), n, a.is_by_columns,
                     tk_operand{tk_describe(a, 64 * band, 16 * slice)}, b.is_by_columns,
                     tk_describe(b, 0, 16 * slice));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

TK_FUNCTION void tk_multiply_operand(float *sums, int m, int n, tk_operand *a, tk_factor b) {
    int slices = tk_depth_of(b) / 16;
    tk_pin_sums(sums, m, n);
    TK_EACH (i, m / 64 * slices)
        TK_EACH (j, 4) asm volatile("" : "+r"(a[i].pair[j])::"memory");
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    TK_EACH (slice, slices)
        TK_EACH (band, m / 64)
            tk_wgmma(sums + 2 * band * TK_COLUMNS(n), n, TK_IN_REGISTERS, a[band * slices + slice],
                     b.is_by_columns, tk_describe(b, 0, 16 * slice));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
