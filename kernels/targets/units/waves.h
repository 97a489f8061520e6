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

/* Where this lane's part of a slice starts. */
TK_FUNCTION int tk_lane_k(int lane) {
    return TK_LANE_DEPTH == 8 ? (lane >> 4 & (TK_SLICE / 8 - 1)) * 8 : 0;
}

/* A tile goes by pairs of rows. A *line* of 128 bytes, one for each bank, has 32 columns of a pair.
 * Its eight chunks are XORed with this, which spreads each of the reads below over all the banks.
 * It repeats after TK_SWIZZLE_PAIRS: those that 8 neighbouring lanes read lie within so many. */
TK_FUNCTION int tk_swizzle(int pair) {
    return (pair & 3) ^ ((pair >> 2 ^ (pair & (TK_SWIZZLE_PAIRS - 1)) >> 3) & 1) * 6;
}
TK_FUNCTION int tk_pair_bytes(tk_tile t) { return TK_TILE_BYTES(2, t.columns); }

TK_FUNCTION int tk_offset_in(tk_tile t, int row, int column) {
    int chunk = ((row & 1) * 4 + (column >> 3 & 3)) ^ tk_swizzle(row >> 1);
    return (row >> 1) * tk_pair_bytes(t) + (column >> 5) * 128 + chunk * 16 + (column & 7) * 2;
}
TK_FUNCTION u8 *tk_address_in(tk_tile t, int row, int column) {
    return t.at + tk_offset_in(t, row, column);
}

/* From a lane's own offset, on by a constant number of rows and columns, which have no low bits in
 * common with the lane's. So all its reads take a few registers for their addresses. */
TK_FUNCTION u8 *tk_address_from(tk_tile t, int own, int rows, int columns) {
    const int pitch = tk_pair_bytes(t), on = tk_offset_in(t, rows, columns);
    /* What is XORed stays in a register. Two reads that go as one have little reach of their own.
     */
    const int held = on & (127 | (!TK_READS_AHEAD || pitch & (pitch - 1) ? 0 : 3 * pitch));
    return t.at + (own ^ held) + (on - held);
}

/* The lane's part of row `row` + `more` of the slice at k, where `more` is a constant. */
TK_FUNCTION tk_operand tk_read_along(tk_tile t, int lane, int row, int more, int k) {
    const int rest = more % (2 * TK_SWIZZLE_PAIRS);
    int own = tk_offset_in(t, row + rest, tk_lane_k(lane));
    tk_operand x;
    TK_EACH (i, TK_LANE_DEPTH / 8) {
        tk_run run = tk_read_shared(TK_F32, 4, tk_address_from(t, own, more - rest, k + 8 * i), 0);
        TK_EACH (j, 4) x.word[4 * i + j] = run.word[j];
    }
    return x;
}

/* Two neighbouring columns in row `i` of the lane's part of the slice at k, or the row after that
 * if `is_odd`. A tile may end halfway through a slice, where zeros follow. */
TK_FUNCTION u32 tk_read_down(tk_tile t, int lane, int column, int more, int k, int i, int is_odd) {
    int is_past = k + TK_SLICE > t.rows && tk_lane_k(lane) >= 16;
    int own = tk_offset_in(t, (is_past ? 0 : tk_lane_k(lane)) + is_odd, column + more % 32);
    u32 two = *(const u32 *)tk_address_from(t, own, k + i, more & -32);
    return is_past ? 0 : two;
}

/* A factor is read in two steps, so that products can run between them. By columns, what the first
 * step gives is still to be transposed. */

/* Of the first factor, for row `r` of the lane's sums. By columns a lane reads every other row of
 * the tile. It has the rest for its other row, or else trades with its neighbour. */
TK_FUNCTION tk_operand tk_read_band(tk_factor a, int lane, int r, int k) {
    int index = a.first + tk_lane_row(lane);
    if (!a.is_by_columns) return tk_read_along(a.tile, lane, index, tk_rows_apart(r), k);
    tk_operand x;
    TK_EACH (i, TK_LANE_DEPTH / 2)
        x.word[i] = tk_read_down(a.tile, lane, index & -2, tk_rows_apart(r) & -2, k,
                                 2 * i + (tk_rows_apart(r) & 1), index & !TK_PAIRS_ROWS);
    return x;
}

/* Words of two columns, from the even and the odd rows, become words of two rows. */
TK_FUNCTION void tk_transpose_pair(tk_operand *two) {
    TK_EACH (i, TK_LANE_DEPTH / 2) {
        u32 upper = two[0].word[i], lower = two[1].word[i];
        two[0].word[i] = tk_join_halves(upper, lower, TK_LOW_HALVES);
        two[1].word[i] = tk_join_halves(upper, lower, TK_HIGH_HALVES);
    }
}

TK_FUNCTION void tk_transpose_bands(tk_operand *bands, int m) {
    const u32 swapped_high_halves = 0x03020706;
    TK_EACH (i, TK_PAIRS_ROWS ? m / 32 : 0) tk_transpose_pair(bands + 2 * i);
    TK_EACH (r, TK_PAIRS_ROWS ? 0 : TK_ROWS(m))
        TK_EACH (i, TK_LANE_DEPTH / 2) {
            u32 own = bands[r].word[i];
            bands[r].word[i] = tk_join_halves(own, tk_word_of_lane_xor(own, 1),
                                              tk_lane() & 1 ? swapped_high_halves : TK_LOW_HALVES);
        }
}

/* Of the second factor: the even and the odd ones of 32 columns of the sums. */
typedef struct {
    tk_operand of[2];
} tk_block;

TK_FUNCTION tk_block tk_read_block(tk_factor b, int lane, int block, int k) {
    int index = b.first + 2 * tk_pair_of_lane(lane & 15);
    tk_block x;
    TK_EACH (j, b.is_by_columns ? 0 : 2)
        x.of[j] = tk_read_along(b.tile, lane, index + j, 32 * block, k);
    TK_EACH (i, b.is_by_columns ? TK_LANE_DEPTH : 0)
        x.of[i % 2].word[i / 2] = tk_read_down(b.tile, lane, index, 32 * block, k, i, 0);
    return x;
}

TK_FUNCTION void tk_multiply_block(float *sums, tk_operand a, tk_block b) {
    TK_EACH (j, 2) {
        tk_lane_sums some;
        TK_EACH (i, TK_LANE_SUMS) some[i] = sums[2 * i + j];
        some = tk_instruction(some, b.of[j], a);
        if (!TK_READS_AHEAD)
            some = tk_opaque(some); /* or LLVM 19 puts it off, even into a branch */
        TK_EACH (i, TK_LANE_SUMS) sums[2 * i + j] = some[i];
    }
}

/* The first factor is `operands` if it has them, and else `a`. A *turn* multiplies one block by all
 * bands. With TK_READS_AHEAD, the next turn's factors are transposed beside it, and later ones are
 * read. Without, other waves hide the wait, and the many addresses of reads by columns are found
 * anew. */
TK_FUNCTION void tk_multiply_either(float *sums, int m, int n, int has_operands,
                                    const tk_operand *operands, tk_factor a, tk_factor b) {
    const int slices = TK_SLICES(tk_depth_of(b)), blocks = n / 32, turns = slices * blocks;
    const int lane =
        TK_READS_AHEAD || !(a.is_by_columns || b.is_by_columns) ? tk_lane() : tk_opaque(tk_lane());
    tk_operand bands[3][TK_MOST_SUMS_SIDE / 16];
    tk_block held[3];
    TK_EACH (count, turns + 2) {
        const int turn = count - 2, next = turn + TK_READS_AHEAD;
        const int for_a = next + TK_READS_AHEAD * a.is_by_columns,
                  for_b = next + TK_READS_AHEAD * b.is_by_columns;
        if (turn >= 0) __builtin_amdgcn_sched_barrier(0);
        if (!has_operands && (u32)for_a < turns && for_a % blocks == 0)
            TK_EACH (r, TK_ROWS(m))
                bands[for_a / blocks % 3][r] = tk_read_band(a, lane, r, for_a / blocks * TK_SLICE);
        if ((u32)for_b < turns)
            held[for_b % 3] = tk_read_block(b, lane, for_b % blocks, for_b / blocks * TK_SLICE);
        if (!has_operands && a.is_by_columns && (u32)next < turns && next % blocks == 0)
            tk_transpose_bands(bands[next / blocks % 3], m);
        if (b.is_by_columns && (u32)next < turns) tk_transpose_pair(held[next % 3].of);
        if (turn < 0) continue;
        const int slice = turn / blocks;
        TK_EACH (r, TK_ROWS(m))
            tk_multiply_block(sums + r * TK_COLUMNS(n) + turn % blocks * TK_COLUMNS(32),
                              has_operands ? operands[r * slices + slice] : bands[slice % 3][r],
                              held[turn % 3]);
        tk_interleave(2 * TK_ROWS(m));
    }
    __builtin_amdgcn_sched_barrier(0);
}

TK_FUNCTION void tk_multiply(float *sums, int m, int n, tk_factor a, tk_factor b) {
    tk_multiply_either(sums, m, n, 0, 0, a, b);
}

TK_FUNCTION void tk_multiply_operand(float *sums, int m, int n, const tk_operand *a, tk_factor b) {
    tk_multiply_either(sums, m, n, 1, a, b, b);
}

/* As tk_narrow to bf16, for 8 values from arithmetic, whose NaNs have a bit in the high half.
 * Rounding two at once takes fewer instructions. The last two keep a NaN from carrying. */
TK_FUNCTION tk_run tk_round_results(const float *values) {
    typedef u16 halves __attribute__((vector_size(16)));
    typedef short signed_halves __attribute__((vector_size(16)));
    tk_chunk kept, lost;
    TK_EACH (i, 4) {
        u32 low = tk_bits(values[2 * i]), high = tk_bits(values[2 * i + 1]);
        kept[i] = tk_join_halves(low, high, TK_HIGH_HALVES);
        lost[i] = tk_join_halves(low, high, TK_LOW_HALVES) | (kept[i] & 0x10001);
    }
    halves carry = __builtin_elementwise_sub_sat((halves)lost, halves{} + 1) >> 15;
    signed_halves sum = (signed_halves)__builtin_elementwise_add_sat((halves)kept, carry);
    kept = (tk_chunk)__builtin_elementwise_max(sum, (signed_halves)kept);
    return tk_run{{kept[0], kept[1], kept[2], kept[3]}};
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
        tk_run run = TK_TILE_TYPE == TK_BF16 && !TK_PACKS_BF16
                         ? tk_round_results(sums + 8 * i)
                         : tk_narrow(TK_TILE_TYPE, 8, sums + 8 * i);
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
