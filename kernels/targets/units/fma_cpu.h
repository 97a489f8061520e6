/* On a CPU a team is one work-item, and its sums are an array in the cache. A product takes them
 * through vector registers, four rows at a time. Only OpenCL has CPUs, so this is OpenCL C. */
#define TK_TEAM_THREADS 1
#define TK_BAND 4
#define TK_COLUMN_STEP 32
#define TK_SUMS_RUN 8
#define TK_ROWS(m) (m)
#define TK_COLUMNS(n) (n)
#define TK_TILE_BYTES(rows, columns) ((rows) * (columns)*4)
#define TK_TILE_EACH(i, count) _Pragma("unroll 1") for (int i = 0; i < (count); i++)

#ifdef __AVX512F__
#define TK_VECTORS 2
#else
#define TK_VECTORS 1
#endif
#define TK_STRIP_DEPTH 64

/* A function that is compiled once, where PoCL would compile each inlined call three times. It must
 * not ask for the thread's id, or PoCL inlines it anyway. It isn't static, so that the pool's
 * address can't be folded into it before PoCL gives each group its own. Without the width, clang
 * splits AVX-512's vectors in two. */
#define TK_OUTLINED __attribute__((noinline, min_vector_width(512)))

TK_FUNCTION int tk_sums_row(int r) { return r; }
TK_FUNCTION int tk_columns_apart(int c) { return c; }
TK_FUNCTION int tk_sums_column(int c) { return c; }

TK_FUNCTION TK_LOCAL u8 *tk_address_in(tk_tile t, int row, int column) {
    return t.at + (row * t.columns + column) * 4;
}

TK_FUNCTION TK_LOCAL const float *tk_element_at(tk_factor f, int index, int k) {
    return (TK_LOCAL const float *)(f.is_by_columns ? tk_address_in(f.tile, k, f.first + index)
                                                    : tk_address_in(f.tile, f.first + index, k));
}

/* lines[j * TK_VECTORS] = elements (index to index + 15, k + j), for j below 4. */
TK_FUNCTION void tk_read_lines(tk_factor f, int index, int k, float16 *lines) {
    if (f.is_by_columns) {
        TK_EACH (j, 4)
            lines[j * TK_VECTORS] = *(TK_LOCAL const float16 *)tk_element_at(f, index, k + j);
        return;
    }
    float16 rows[4];
    TK_EACH (i, 4) {
        TK_LOCAL const float4 *at = (TK_LOCAL const float4 *)tk_element_at(f, index + i, k);
        rows[i] =
            (float16)(at[0], at[f.tile.columns], at[2 * f.tile.columns], at[3 * f.tile.columns]);
    }
    /* Four transposes of 4 x 4, side by side. */
#define TK_LOW(a, b)                                                                              \
    (float16)(a.s0, b.s0, a.s1, b.s1, a.s4, b.s4, a.s5, b.s5, a.s8, b.s8, a.s9, b.s9, a.sc, b.sc, \
              a.sd, b.sd)
#define TK_HIGH(a, b)                                                                             \
    (float16)(a.s2, b.s2, a.s3, b.s3, a.s6, b.s6, a.s7, b.s7, a.sa, b.sa, a.sb, b.sb, a.se, b.se, \
              a.sf, b.sf)
    float16 p = TK_LOW(rows[0], rows[2]), q = TK_LOW(rows[1], rows[3]);
    float16 r = TK_HIGH(rows[0], rows[2]), s = TK_HIGH(rows[1], rows[3]);
    lines[0] = TK_LOW(p, q), lines[TK_VECTORS] = TK_HIGH(p, q);
    lines[2 * TK_VECTORS] = TK_LOW(r, s), lines[3 * TK_VECTORS] = TK_HIGH(r, s);
}

typedef float16 __attribute__((aligned(4))) tk_sixteen;

TK_OUTLINED void tk_read_strip(float16 *strip, TK_LOCAL u8 *corner, int columns, int is_by_columns,
                               int depth) {
    tk_factor b = tk_factor_of(tk_tile_at(corner, 0, columns), is_by_columns, 0);
    TK_TILE_EACH (k, depth / 4)
        TK_EACH (v, TK_VECTORS) tk_read_lines(b, 16 * v, 4 * k, strip + 4 * k * TK_VECTORS + v);
}

/* Element (i, k) of the first factor is a[i * row_step + k * depth_step]. */
TK_OUTLINED void tk_multiply_strip(float *sums, int m, int n, TK_LOCAL const float *a, i64 row_step,
                                   i64 depth_step, const float16 *strip, int depth) {
    TK_TILE_EACH (band, m / 4) {
        float16 held[4 * TK_VECTORS];
        TK_EACH (i, 4)
            TK_EACH (v, TK_VECTORS) held[i * TK_VECTORS + v] = ((tk_sixteen *)(sums + i * n))[v];
        TK_LOCAL const float *column = a;
        const float16 *line = strip;
        TK_TILE_EACH (step, depth / 4)
            TK_EACH (k, 4) {
                TK_EACH (i, 4)
                    TK_EACH (v, TK_VECTORS)
                        held[i * TK_VECTORS + v] += column[i * row_step] * line[v];
                column += depth_step, line += TK_VECTORS;
            }
        TK_EACH (i, 4)
            TK_EACH (v, TK_VECTORS) ((tk_sixteen *)(sums + i * n))[v] = held[i * TK_VECTORS + v];
        sums += 4 * n, a += 4 * row_step;
    }
}

TK_FUNCTION void tk_multiply(float *sums, int m, int n, tk_factor a, tk_factor b) {
    float16 strip[TK_STRIP_DEPTH * TK_VECTORS];
    _Pragma("unroll 1") for (int start = 0; start < tk_depth_of(b); start += TK_STRIP_DEPTH)
        TK_TILE_EACH (i, n / (16 * TK_VECTORS)) {
        int depth = TK_MIN(tk_depth_of(b) - start, TK_STRIP_DEPTH), column = i * 16 * TK_VECTORS;
        tk_read_strip(strip, (TK_LOCAL u8 *)tk_element_at(b, column, start), b.tile.columns,
                      b.is_by_columns, depth);
        tk_multiply_strip(sums + column, m, n, tk_element_at(a, 0, start),
                          a.is_by_columns ? 1 : a.tile.columns,
                          a.is_by_columns ? a.tile.columns : 1, strip, depth);
    }
}

typedef ushort16 __attribute__((aligned(2))) tk_sixteen_halves;

TK_FUNCTION float16 tk_load_sixteen(TK_GLOBAL const u8 *from) {
    if (TK_TILE_TYPE == TK_F32) return *(TK_GLOBAL const tk_sixteen *)from;
    if (TK_TILE_TYPE == TK_F16) return vload_half16(0, (TK_GLOBAL const half *)from);
    return as_float16(convert_uint16(*(TK_GLOBAL const tk_sixteen_halves *)from) << 16);
}

/* A thread's rows of a tile, from a matrix that has `rows_left` x `columns_left` elements there. */
TK_OUTLINED void tk_copy_rows(int thread, TK_LOCAL u8 *tile, int rows, int columns,
                              TK_GLOBAL const u8 *corner, u64 row_bytes, int rows_left,
                              int columns_left) {
    const int size = TK_SIZE(TK_TILE_TYPE), chunk = 16 / size;
    _Pragma("unroll 1") for (int row = thread; row < rows; row += TK_THREADS) {
        TK_LOCAL u8 *to = tile + row * columns * 4;
        TK_GLOBAL const u8 *from = corner + row * row_bytes;
        int inside = row < rows_left ? TK_MIN(columns_left, columns) : 0, x = 0;
        _Pragma("unroll 1") for (; x + 16 <= inside; x += 16) *
            (TK_LOCAL tk_sixteen *)(to + 4 * x) = tk_load_sixteen(from + x * size);
        _Pragma("unroll 1") for (; x < columns; x += chunk)
            tk_copy_as_floats(to + 4 * x, to + 4 * x + 16, from + x * size,
                              TK_MAX(TK_MIN(inside - x, chunk), 0) * size);
    }
}

TK_FUNCTION void tk_reduce_rows(int how, float *values, int m, TK_LOCAL u8 *room) {}

#include "targets/units/fma_operands.h"
