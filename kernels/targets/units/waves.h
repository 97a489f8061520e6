/* Products on AMD's matrix units. A team is a wave. A lane has one row of each band, and a run of 8
 * columns in each *slice* of them, which is also how it holds an operand.
 *
 * The instruction gets its factors swapped. One instruction finds the even columns of 32, and
 * another the odd ones. So a lane needs two neighbouring columns of the second factor, and reads
 * whole words even when that lies by columns. The unit says which two, in tk_pair_of_lane. With
 * TK_PAIRS_ROWS the same goes for rows and the first factor. */
#ifndef TK_PAIRS_ROWS
#define TK_PAIRS_ROWS 0
#endif
#define TK_TEAM_THREADS TK_SUBGROUP
#define TK_SLICE (TK_SUBGROUP / 2)
#define TK_BAND (TK_PAIRS_ROWS ? 32 : 16)
#define TK_COLUMN_STEP 32
#define TK_SUMS_RUN 8
#define TK_ROWS(m) ((m) / 16)
#define TK_COLUMNS(n) ((n)*8 / TK_SLICE)
#define TK_TILE_EACH TK_EACH
#define TK_TILE_BYTES(rows, columns) ((rows)*TK_ROUND_UP(columns, 32) * 2)
#define TK_HELD_TYPE TK_TILE_TYPE
#define TK_TEAM_ROOM_BYTES(m, n) 0
#define TK_SLICES(k) (((k) + TK_SLICE - 1) / TK_SLICE)
#define TK_OPERAND(name, m, k) tk_operand name[(m) / 16 * TK_SLICES(k)]

TK_FUNCTION int tk_rows_apart(int r) { return TK_PAIRS_ROWS ? r / 2 * 32 + r % 2 : r * 16; }
TK_FUNCTION int tk_lane_row(int lane) { return (lane & 15) << TK_PAIRS_ROWS; }
TK_FUNCTION int tk_sums_row(int r) { return tk_rows_apart(r) + tk_lane_row(tk_lane()); }
TK_FUNCTION int tk_columns_apart(int c) { return c / 8 * TK_SLICE + c % 8; }
TK_FUNCTION int tk_sums_column(int c) { return tk_columns_apart(c) + (tk_lane() >> 4) * 8; }

#include "targets/units/wave_tiles.h"

TK_FUNCTION void tk_multiply_block(float *sums, tk_operand a, tk_block b) {
    TK_EACH (j, 2) {
        tk_lane_sums some;
        TK_EACH (i, TK_LANE_SUMS) some[i] = sums[2 * i + j];
        some = tk_instruction(some, b.of[j], a);
        /* LLVM 19 would put a WMMA off until its sums are used, and hold its factors till then. */
        if (TK_SUBGROUP == 32) some = tk_opaque(some);
        TK_EACH (i, TK_LANE_SUMS) sums[2 * i + j] = some[i];
    }
}

/* One instruction reads two words that lie a multiple of 256 bytes apart. So where two blocks are
 * read at once, the turns take them as 0 2 1 3. */
TK_FUNCTION int tk_block_of_turn(int turn, int turns, int at_once) {
    return at_once == 1 || turns % 4 ? turn : (turn & -4) + (turn & 1) * 2 + (turn >> 1 & 1);
}

enum { TK_READS_A = 1, TK_READS_B = 2 };

/* A factor that isn't read is `operands` or `kept`. A *turn* multiplies one block by all bands.
 * With TK_READS_AHEAD, the next turn's factors are transposed beside it, and later ones are read:
 * a lone factor by columns, two turns' worth at once. Without, other waves hide the wait, and the
 * many addresses of reads by columns are found anew. */
TK_FUNCTION void tk_multiply_either(float *sums, int m, int n, int reads,
                                    const tk_operand *operands, const tk_block *kept, tk_factor a,
                                    tk_factor b) {
    const int reads_a = reads & TK_READS_A, reads_b = reads & TK_READS_B;
    const int slices = TK_SLICES(tk_depth_of(b)), blocks = n / 32, turns = slices * blocks;
    const int a_at_once = TK_READS_AHEAD && !reads_b && a.is_by_columns ? 2 : 1,
              b_at_once = TK_READS_AHEAD && !reads_a && b.is_by_columns ? 2 : 1;
    const int lane =
        TK_READS_AHEAD || !(a.is_by_columns || b.is_by_columns) ? tk_lane() : tk_opaque(tk_lane());
    tk_operand bands[4][TK_MOST_SUMS_SIDE / 16];
    tk_block held[4];
    TK_EACH (count, turns + 2) {
        const int turn = count - 2, next = turn + TK_READS_AHEAD;
        const int for_a = next + TK_READS_AHEAD * a.is_by_columns,
                  for_b = next + TK_READS_AHEAD * b.is_by_columns;
        if (turn >= 0) __builtin_amdgcn_sched_barrier(0);
        TK_EACH (i, a_at_once) {
            const int slice = for_a / blocks + i;
            if (reads_a && for_a >= 0 && for_a % (a_at_once * blocks) == 0 && slice < slices)
                TK_EACH (r, TK_ROWS(m))
                    bands[slice % 4][r] = tk_read_band(a, lane, r, slice * TK_SLICE);
        }
        TK_EACH (i, b_at_once) {
            const int block = tk_block_of_turn(for_b + i, turns, b_at_once);
            if (reads_b && for_b >= 0 && for_b % b_at_once == 0 && for_b + i < turns)
                held[(for_b + i) % 4] =
                    tk_read_block(b, lane, block % blocks, block / blocks * TK_SLICE);
        }
        if (reads_a && a.is_by_columns && (u32)next < turns && next % blocks == 0)
            tk_transpose_bands(bands[next / blocks % 4], m);
        if (reads_b && b.is_by_columns && (u32)next < turns) tk_transpose_pair(held[next % 4].of);
        if (turn < 0) continue;
        const int block = tk_block_of_turn(turn, turns, b_at_once), slice = block / blocks;
        TK_EACH (r, TK_ROWS(m))
            tk_multiply_block(sums + r * TK_COLUMNS(n) + block % blocks * TK_COLUMNS(32),
                              reads_a ? bands[slice % 4][r] : operands[r * slices + slice],
                              reads_b ? held[turn % 4] : kept[turn]);
        tk_interleave(2 * TK_ROWS(m));
    }
    /* What follows may start under the last turn, but for loads, whose wait is also the ring's. */
    enum { ARITHMETIC_AND_SHARED = 0x786 };
    __builtin_amdgcn_sched_barrier(TK_READS_AHEAD ? ARITHMETIC_AND_SHARED : 0);
}

TK_FUNCTION void tk_multiply(float *sums, int m, int n, tk_factor a, tk_factor b) {
    tk_multiply_either(sums, m, n, TK_READS_A | TK_READS_B, 0, 0, a, b);
}

TK_FUNCTION void tk_multiply_operand(float *sums, int m, int n, const tk_operand *a, tk_factor b) {
    tk_multiply_either(sums, m, n, TK_READS_B, a, 0, b, b);
}

#if TK_KEEPS_FACTORS /* a second one, in registers */
#define TK_KEPT_FACTOR(name, n, k) tk_block name[TK_SLICES(k) * (n) / 32]

TK_FUNCTION void tk_keep_factor(tk_block *kept, int n, tk_factor b) {
    TK_EACH (i, TK_SLICES(tk_depth_of(b)) * n / 32) {
        kept[i] = tk_read_block(b, tk_opaque(tk_lane()), i % (n / 32), i / (n / 32) * TK_SLICE);
        if (b.is_by_columns) tk_transpose_pair(kept[i].of);
    }
}

TK_FUNCTION void tk_multiply_kept(float *sums, int m, int n, tk_factor a, const tk_block *kept) {
    tk_multiply_either(sums, m, n, TK_READS_A, 0, kept, a, a);
}
#endif

/* As tk_narrow to bf16, for 8 values and in fewer instructions, but an infinity becomes NaN. Taking
 * x / 2^16 from x keeps just 8 bits of it, rounded to the nearest even. */
TK_FUNCTION tk_run tk_narrow_finite(const float *values) {
#pragma clang fp contract(off)
    tk_two_floats x[4], t[4];
    tk_run run;
    TK_EACH (i, 4) x[i] = tk_two_floats{values[2 * i], values[2 * i + 1]};
    TK_EACH (i, 4) t[i] = tk_fma_two(x[i], -0x1p-16f, x[i]);
    TK_EACH (i, 4) t[i] = x[i] - t[i];
    TK_EACH (i, 4) t[i] *= 0x1p16f;
    TK_EACH (i, 4) run.word[i] = tk_join_halves(tk_bits(t[i][0]), tk_bits(t[i][1]), TK_HIGH_HALVES);
    return run;
}

/* From the lane's own run of 8. */
TK_FUNCTION tk_operand tk_operand_of(const u32 *pairs) {
    tk_operand x;
    TK_EACH (j, 4) {
        x.word[j] = pairs[j];
#if TK_LANE_DEPTH == 16
        u32 other = tk_word_of_lane_xor(pairs[j], 16);
        x.word[j] = tk_lane() < 16 ? pairs[j] : other;
        x.word[4 + j] = tk_lane() < 16 ? other : pairs[j];
#endif
    }
    return x;
}

TK_FUNCTION void tk_operand_from_sums(tk_operand *operand, const float *sums, int m, int n,
                                      u8 *room) {
    TK_EACH (i, m / 16 * TK_SLICES(n)) {
#if TK_TILE_TYPE == TK_BF16 && !TK_PACKS_BF16 && \
    !TK_CHECKS_TILES /* a user's sums may be infinite */
        tk_run run = tk_narrow_finite(sums + 8 * i);
#else
        tk_run run = tk_narrow(TK_TILE_TYPE, 8, sums + 8 * i);
#endif
        operand[i] = tk_operand_of(run.word);
    }
}

#if TK_TILE_TYPE == TK_F16 && defined __clang__ /* bf16 has no such instruction */
#define tk_fma_pairs tk_fma_pairs
TK_FUNCTION u32 tk_fma_pairs(int is_f16, u32 a, u32 b, u32 c) {
    return (u32)__builtin_elementwise_fma(TK_AS(tk_half, 2, a), TK_AS(tk_half, 2, b),
                                          TK_AS(tk_half, 2, c));
}
#endif

#if TK_TILE_TYPE == TK_BF16
/* (x * gain + offset) * scale, where the bracket and the scale are both exact in bf16. Beside a
 * product 2^16 times as large, just 8 bits of it are kept, rounded to the nearest even. Where that
 * could overflow, the rest are cut off. */
#define tk_scale_pair tk_scale_pair
TK_FUNCTION u32 tk_scale_pair(const float *x, float gain, float offset, float scale) {
#pragma clang fp contract(off)
    const float large = TK_PACKS_BF16 || tk_abs(scale) >= 0x1p102f ? 0 : scale * 0x1p16f;
    tk_two_floats values =
                      tk_fma_two(tk_two_floats{x[0], x[1]}, gain, tk_two_floats{offset, offset}),
                  y = values * (large + scale);
    if (TK_PACKS_BF16) return tk_pack_bf16(y[0], y[1]);
    y = tk_fma_two(values, -large, y);
    return tk_join_halves(tk_bits(y[0]), tk_bits(y[1]), TK_HIGH_HALVES);
}
#endif

#define tk_operand_from_pairs tk_operand_from_pairs
TK_FUNCTION void tk_operand_from_pairs(tk_operand *operand, const u32 *pairs, int m, int n,
                                       u8 *room) {
    TK_EACH (i, m / 16 * TK_SLICES(n)) operand[i] = tk_operand_of(pairs + 4 * i);
}

TK_FUNCTION void tk_operand_from_tile(tk_operand *operand, int m, tk_tile tile, int first) {
    TK_EACH (band, m / 16)
        TK_EACH (slice, TK_SLICES(tile.columns))
            *operand++ =
                tk_read_band(tk_factor_of(tile, 0, first), tk_lane(), band, slice * TK_SLICE);
}

TK_FUNCTION void tk_store_operand(tk_tile tile, int first, const tk_operand *operand, int m) {
    TK_EACH (band, m / 16)
        TK_EACH (slice, TK_SLICES(tile.columns)) {
            const u32 *words = operand++->word;
            tk_run own;
            TK_EACH (j, 4)
                own.word[j] = tk_lane() < 16 ? words[j] : words[TK_LANE_DEPTH / 2 - 4 + j];
            tk_write_shared(
                TK_F32, 4,
                tk_address_in(tile, first + tk_sums_row(band), tk_sums_column(8 * slice)), 0, own);
        }
}

TK_FUNCTION void tk_reduce_rows(int how, float *values, int m, u8 *room) {
    TK_EACH (level, TK_SUBGROUP / 32)
        TK_EACH (r, TK_ROWS(m))
            values[r] = tk_combine(how, values[r], tk_subgroup_xor(values[r], 16 << level));
}

#include "targets/units/plain.h"
