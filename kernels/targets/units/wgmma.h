/* A team is a warpgroup. Its products are wgmmas, which run until TK_WAIT_FOR_PRODUCTS. */
#include "targets/units/fragments.h"

#include "targets/ptx/wgmma.h"

#define TK_PRODUCTS_ARE_ASYNC 1
#define TK_WAIT_FOR_PRODUCTS(pending) tk_wgmma_wait<pending>()
#define TK_BEHIND_SUMS(m, n) 0

/* So that a whole warp can wait on one side of a branch. */
TK_FUNCTION int tk_subgroup_any(int x) { return __any_sync(~0u, x); }

/* Keeps the compiler from moving uses of the sums across an asynchronous product. */
TK_FUNCTION void tk_pin_sums(float *sums, int m, int n) {
    TK_EACH (i, TK_ROWS(m) * TK_COLUMNS(n)) tk_pin(sums[i]);
}

/* The descriptor of the slice from (index, k) on, in the first two words. It has the address, the
 * bytes to the next panel and to the next 8 rows, all in 16s, and the swizzle, which is as wide as
 * a panel. By columns, a factor must start at a panel, or lie within one. */
TK_FUNCTION tk_operand tk_describe(tk_factor f, int index, int k) {
    const int panel = TK_PANEL(f.tile.columns), pitch = 2 * panel,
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

enum { TK_BY_ROWS, TK_BY_COLUMNS, TK_IN_REGISTERS };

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
    tk_wgmma_fence();
    TK_EACH (slice, tk_depth_of(b) / 16)
        TK_EACH (band, m / 64)
            tk_multiply_band(sums + 2 * band * TK_COLUMNS(n), n, a.is_by_columns,
                             tk_describe(a, 64 * band, 16 * slice), b, 16 * slice, adds || slice);
    tk_wgmma_commit();
}

TK_FUNCTION void tk_start_operand(float *sums, int m, int n, tk_operand *a, tk_factor b, int adds) {
    int slices = tk_depth_of(b) / 16;
    if (adds) tk_pin_sums(sums, m, n);
    TK_EACH (i, m / 64 * slices)
        TK_EACH (j, 4) tk_pin(a[i].pair[j]);
    tk_wgmma_fence();
    TK_EACH (slice, slices)
        TK_EACH (band, m / 64)
            tk_multiply_band(sums + 2 * band * TK_COLUMNS(n), n, TK_IN_REGISTERS,
                             a[band * slices + slice], b, 16 * slice, adds || slice);
    tk_wgmma_commit();
}

#define tk_multiply(sums, m, n, a, b) tk_start_tiles(sums, m, n, a, b, 1)
#define tk_product(sums, m, n, a, b) tk_start_tiles(sums, m, n, a, b, 0)
#define tk_multiply_operand(sums, m, n, a, b) tk_start_operand(sums, m, n, a, b, 1)
#define tk_product_of_operand(sums, m, n, a, b) tk_start_operand(sums, m, n, a, b, 0)

TK_FUNCTION void tk_store_operand(tk_tile tile, int first, const tk_operand *operand, int m) {
    TK_EACH (band, m / 64)
        TK_EACH (slice, tile.columns / 16)
            tk_stmatrix(tk_fragment_address(tile, first, band, slice), (operand++)->pair);
}
