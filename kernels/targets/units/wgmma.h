/* A team is a warpgroup. Its products are wgmmas, which run until TK_WAIT_FOR_PRODUCTS. */
#define TK_TEAM_THREADS 128
#define TK_PANEL TK_PANEL_OF
#define TK_TILE_BYTES(rows, columns) ((rows)*TK_ROUND_UP(columns, TK_PANEL_OF(columns)) * 2)
#include "targets/units/fragments.h"
#include "targets/units/wgmma_widths.h"

#define TK_WAIT_FOR_PRODUCTS(pending) \
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory")

/* Keeps the compiler from moving uses of the sums across an asynchronous product. */
TK_FUNCTION void tk_pin_sums(float *sums, int m, int n) {
    TK_EACH (i, TK_ROWS(m) * TK_COLUMNS(n)) asm volatile("" : "+f"(sums[i])::"memory");
}

/* The descriptor of the slice from (index, k) on, in the first two words. It has the address, the
 * bytes to the next panel and to the next 8 rows, all in 16s, and the swizzle, which is as wide as
 * a panel. By columns, a factor must start at a panel, or lie within one. */
TK_FUNCTION tk_operand tk_describe(tk_factor f, int index, int k) {
    const int panel = TK_PANEL_OF(f.tile.columns), pitch = 2 * panel,
              panel_bytes = f.tile.rows * pitch;
    const int row = f.is_by_columns ? k : index, column = f.is_by_columns ? index : k;
    u32 first = tk_shared_address(f.tile.at) +
                (f.is_by_columns ? (u32)f.first / panel * panel_bytes + (u32)f.first % panel * 2
                                 : f.first * pitch);
    u32 offset = column / panel * panel_bytes + row * pitch + column % panel * 2;
    return {((first & 0x3ffff) >> 4) + (offset >> 4) +
                ((f.is_by_columns ? panel_bytes >> 4 : 1) << 16),
            (u32)(8 * pitch >> 4) | (panel == 64 ? 1u : 2u) << 30};
}

/* The factors are listed as outputs only to come first, and keep their numbers at every width. */
#define TK_WGMMA(width, how)                                                               \
    if (n == width)                                                                        \
        asm volatile("{ .reg .b64 a, b; mov.b64 a, {%2, %3}; mov.b64 b, {%0, %1};"         \
                     ".reg .pred adds; setp.ne.b32 adds, %6, 0;"                           \
                     "wgmma.mma_async.sync.aligned.m64n" #width "k16" TK_PTX_TYPES         \
                     " {" TK_REGISTERS_##width "}, " how "; }"                             \
                     : "+r"(b.pair[0]), "+r"(b.pair[1]), "+r"(a.pair[0]), "+r"(a.pair[1]), \
                       "+r"(a.pair[2]), "+r"(a.pair[3]), "+r"(adds), TK_SUMS_##width);

enum { TK_BY_ROWS, TK_BY_COLUMNS, TK_IN_REGISTERS };

/* One band, 16 deep. Each factor is a descriptor, unless it is in registers. */
TK_FUNCTION void tk_wgmma(float *top, float *bottom, int n, int a_lies, tk_operand a, int b_lies,
                          tk_operand b, int adds) {
    /* clang-format off */
    switch (2 * a_lies + b_lies) {
    case 0: TK_WIDTHS(TK_WGMMA, "a, b, adds, 1, 1, 0, 0") break;
    case 1: TK_WIDTHS(TK_WGMMA, "a, b, adds, 1, 1, 0, 1") break;
    case 2: TK_WIDTHS(TK_WGMMA, "a, b, adds, 1, 1, 1, 0") break;
    case 3: TK_WIDTHS(TK_WGMMA, "a, b, adds, 1, 1, 1, 1") break;
    case 4: TK_WIDTHS(TK_WGMMA, "{%2, %3, %4, %5}, b, adds, 1, 1, 0") break;
    case 5: TK_WIDTHS(TK_WGMMA, "{%2, %3, %4, %5}, b, adds, 1, 1, 1") break;
    }
    /* clang-format on */
}

/* One instruction is at most 256 wide. Wider sums are cut at a panel. */
TK_FUNCTION void tk_multiply_band(float *top, int n, int a_lies, tk_operand a, tk_factor b, int k,
                                  int adds) {
    const int cut = n > 256 ? 128 : 0;
    float *bottom = top + TK_COLUMNS(n);
    if (cut) tk_wgmma(top, bottom, cut, a_lies, a, b.is_by_columns, tk_describe(b, 0, k), adds);
    tk_wgmma(top + TK_COLUMNS(cut), bottom + TK_COLUMNS(cut), n - cut, a_lies, a, b.is_by_columns,
             tk_describe(b, cut, k), adds);
}

TK_FUNCTION void tk_start_tiles(float *sums, int m, int n, tk_factor a, tk_factor b, int adds) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    TK_EACH (slice, tk_depth_of(b) / 16)
        TK_EACH (band, m / 64)
            tk_multiply_band(sums + 2 * band * TK_COLUMNS(n), n, a.is_by_columns,
                             tk_describe(a, 64 * band, 16 * slice), b, 16 * slice, adds || slice);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

TK_FUNCTION void tk_start_operand(float *sums, int m, int n, tk_operand *a, tk_factor b, int adds) {
    int slices = tk_depth_of(b) / 16;
    if (adds) tk_pin_sums(sums, m, n);
    TK_EACH (i, m / 64 * slices)
        TK_EACH (j, 4) asm volatile("" : "+r"(a[i].pair[j])::"memory");
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    TK_EACH (slice, slices)
        TK_EACH (band, m / 64)
            tk_multiply_band(sums + 2 * band * TK_COLUMNS(n), n, TK_IN_REGISTERS,
                             a[band * slices + slice], b, 16 * slice, adds || slice);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

#define tk_multiply(sums, m, n, a, b) tk_start_tiles(sums, m, n, a, b, 1)
#define tk_product(sums, m, n, a, b) tk_start_tiles(sums, m, n, a, b, 0)
#define tk_multiply_operand(sums, m, n, a, b) tk_start_operand(sums, m, n, a, b, 1)
#define tk_product_of_operand(sums, m, n, a, b) tk_start_operand(sums, m, n, a, b, 0)

TK_FUNCTION void tk_stmatrix(u32 address, tk_operand x) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(x.pair[0]), "r"(x.pair[1]), "r"(x.pair[2]), "r"(x.pair[3])
                 : "memory");
}

/* Without it, wgmma and TMA may not see what a thread has written to shared memory. */
TK_FUNCTION void tk_publish_writes(void) {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

TK_FUNCTION void tk_store_operand(tk_tile tile, int first, const tk_operand *operand, int m) {
    TK_EACH (band, m / 64)
        TK_EACH (slice, tile.columns / 16)
            tk_stmatrix(tk_fragment_address(tile, first, band, slice), *operand++);
}
