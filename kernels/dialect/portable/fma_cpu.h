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

TK_FUNCTION int tk_sums_row(int r) { return r; }
TK_FUNCTION int tk_columns_apart(int c) { return c; }
TK_FUNCTION int tk_sums_column(int c) { return c; }

TK_FUNCTION TK_LOCAL u8 *tk_four_at(tk_tile t, int row, int column) {
    return t.at + (row * t.columns + column) * 4;
}

TK_FUNCTION TK_LOCAL const float *tk_element_at(tk_factor f, int index, int k) {
    return (TK_LOCAL const float *)(f.is_by_columns ? tk_four_at(f.tile, k, f.first + index)
                                                    : tk_four_at(f.tile, f.first + index, k));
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

/* Four rows of sums, from `row` on, by a strip of b. */
TK_FUNCTION void tk_multiply_strip(float *sums, int n, tk_factor a, int row, int start, int depth,
                                   const float16 *strip) {
    float16 held[4 * TK_VECTORS];
    TK_EACH (i, 4)
        TK_EACH (v, TK_VECTORS)
            held[i * TK_VECTORS + v] = ((tk_sixteen *)(sums + (row + i) * n))[v];
    _Pragma("unroll 4") for (int k = 0; k < depth; k++) TK_EACH (i, 4) TK_EACH (v, TK_VECTORS)
        held[i * TK_VECTORS + v] +=
        *tk_element_at(a, row + i, start + k) * strip[k * TK_VECTORS + v];
    TK_EACH (i, 4)
        TK_EACH (v, TK_VECTORS)
            ((tk_sixteen *)(sums + (row + i) * n))[v] = held[i * TK_VECTORS + v];
}

TK_FUNCTION void tk_multiply(float *sums, int m, int n, tk_factor a, tk_factor b) {
    float16 strip[TK_STRIP_DEPTH * TK_VECTORS];
    for (int start = 0; start < tk_depth_of(b); start += TK_STRIP_DEPTH)
        TK_TILE_EACH (i, n / (16 * TK_VECTORS)) {
            int depth = TK_MIN(tk_depth_of(b) - start, TK_STRIP_DEPTH),
                column = i * 16 * TK_VECTORS;
            TK_TILE_EACH (k, depth / 4)
                TK_EACH (v, TK_VECTORS)
                    tk_read_lines(b, column + 16 * v, start + 4 * k,
                                  strip + 4 * k * TK_VECTORS + v);
            TK_TILE_EACH (band, m / 4)
                tk_multiply_strip(sums + column, n, a, 4 * band, start, depth, strip);
        }
}

TK_FUNCTION void tk_reduce_rows(int how, float *values, int m, TK_LOCAL u8 *room) {}
