/* A team is a wave, and a product is 16 x 16 x 16 MFMAs. The instruction gets its factors swapped,
 * which leaves a lane with one row and runs of four columns: the layout of an operand. */
#define TK_TEAM_THREADS 64
#define TK_BAND 16
#define TK_COLUMN_STEP 16
#define TK_SUMS_RUN 4
#define TK_ROWS(m) ((m) / 16)
#define TK_COLUMNS(n) ((n) / 4)
#define TK_TILE_EACH TK_EACH
#define TK_TILE_BYTES(rows, columns) ((rows)*TK_ROUND_UP(columns, 64) * 2)
#define TK_HELD_TYPE TK_TILE_TYPE
#define TK_TEAM_ROOM_BYTES(m, n) 0
#define TK_OPERAND(name, m, k) tk_operand name[(m) / 16 * ((k) / 16)]

typedef tk_words2 tk_operand; /* four elements */
typedef short tk_four_shorts __attribute__((vector_size(8)));
#ifdef __clang__
typedef _Float16 tk_four_halves __attribute__((vector_size(8)));
#else /* a model of the chip, on the host */
typedef tk_four_shorts tk_four_halves;
#endif
typedef float tk_four_sums __attribute__((vector_size(16)));

TK_FUNCTION int tk_sums_row(int r) { return r * 16 + (tk_thread() & 15); }
TK_FUNCTION int tk_columns_apart(int c) { return c / 4 * 16 + c % 4; }
TK_FUNCTION int tk_sums_column(int c) { return tk_columns_apart(c) + (tk_thread() >> 4 & 3) * 4; }

/* Panels of 64 columns. A row's 16 runs of four are XORed with the row, so that 16 rows of one run
 * cover the 32 banks, as do 16 columns of four rows that are four apart. */
TK_FUNCTION u8 *tk_address_in(tk_tile t, int row, int column) {
    return t.at + ((column >> 6) * t.rows + row) * 128 + ((column >> 2 ^ row) & 15) * 8 +
           (column & 3) * 2;
}

TK_FUNCTION void tk_copy_chunk(tk_tile t, int row, int column, const u8 *from, int bytes) {
    tk_run run = tk_read_chunk(from, bytes);
    TK_EACH (i, 2)
        *(tk_words2 *)tk_address_in(t, row, column + 4 * i) =
            tk_words2{run.word[2 * i], run.word[2 * i + 1]};
}

/* This lane's part of the 16 x 16 elements from (index, k) on. */
TK_FUNCTION tk_operand tk_read_fragment(tk_factor f, int index, int k) {
    index += f.first + tk_sums_row(0), k += tk_sums_column(0);
    if (!f.is_by_columns) return *(const tk_operand *)tk_address_in(f.tile, index, k);
    u32 four[4];
    TK_EACH (i, 4) four[i] = *(const u16 *)tk_address_in(f.tile, k + i, index);
    return tk_operand{four[0] | four[1] << 16, four[2] | four[3] << 16};
}

TK_FUNCTION void tk_mfma(float *sums, tk_operand a, tk_operand b) {
    tk_four_sums four = {sums[0], sums[1], sums[2], sums[3]};
#if TK_TILE_TYPE == TK_F16 && defined __gfx90a__
    /* Its f16 instruction takes subnormals for 0, and gradients are full of them. */
    float x[4], y[4];
    tk_widen(TK_F16, 4, tk_run{{a.x, a.y}}, x), tk_widen(TK_F16, 4, tk_run{{b.x, b.y}}, y);
    TK_EACH (i, 4) four = __builtin_amdgcn_mfma_f32_16x16x4f32(y[i], x[i], four, 0, 0, 0);
#elif TK_TILE_TYPE == TK_F16
    four =
        __builtin_amdgcn_mfma_f32_16x16x16f16(__builtin_bit_cast(tk_four_halves, b),
                                              __builtin_bit_cast(tk_four_halves, a), four, 0, 0, 0);
#else
    four = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(__builtin_bit_cast(tk_four_shorts, b),
                                                     __builtin_bit_cast(tk_four_shorts, a), four, 0,
                                                     0, 0);
#endif
    TK_EACH (i, 4) sums[i] = four[i];
}

/* One band, 16 deep. The compiler reads b once for all bands. */
TK_FUNCTION void tk_multiply_band(float *sums, int n, tk_operand a, tk_factor b, int k) {
    TK_EACH (j, n / 16) tk_mfma(sums + 4 * j, a, tk_read_fragment(b, 16 * j, k));
}

TK_FUNCTION void tk_multiply(float *sums, int m, int n, tk_factor a, tk_factor b) {
    TK_EACH (slice, tk_depth_of(b) / 16)
        TK_EACH (band, m / 16) {
            tk_operand x = tk_read_fragment(a, 16 * band, 16 * slice);
            tk_multiply_band(sums + band * TK_COLUMNS(n), n, x, b, 16 * slice);
        }
}

TK_FUNCTION void tk_multiply_operand(float *sums, int m, int n, const tk_operand *a, tk_factor b) {
    int slices = tk_depth_of(b) / 16;
    TK_EACH (slice, slices)
        TK_EACH (band, m / 16)
            tk_multiply_band(sums + band * TK_COLUMNS(n), n, a[band * slices + slice], b,
                             16 * slice);
}

TK_FUNCTION void tk_operand_from_sums(tk_operand *operand, const float *sums, int m, int n,
                                      u8 *room) {
    TK_EACH (i, m / 16 * (n / 16)) {
        tk_run run = tk_narrow(TK_TILE_TYPE, 4, sums + 4 * i);
        operand[i] = tk_operand{run.word[0], run.word[1]};
    }
}

TK_FUNCTION void tk_operand_from_tile(tk_operand *operand, int m, tk_tile tile, int first) {
    TK_EACH (band, m / 16)
        TK_EACH (slice, tile.columns / 16)
            *operand++ = tk_read_fragment(tk_factor_of(tile, 0, first), 16 * band, 16 * slice);
}

TK_FUNCTION void tk_store_operand(tk_tile tile, int first, const tk_operand *operand, int m) {
    TK_EACH (band, m / 16)
        TK_EACH (slice, tile.columns / 16)
            *(tk_operand *)tk_address_in(tile, first + tk_sums_row(band),
                                         tk_sums_column(4 * slice)) = *operand++;
}

TK_FUNCTION void tk_reduce_rows(int how, float *values, int m, u8 *room) {
    TK_EACH (r, TK_ROWS(m))
        TK_EACH (level, 2)
            values[r] = tk_combine(how, values[r], tk_subgroup_xor(values[r], 16 << level));
}

#include "targets/units/plain.h"
