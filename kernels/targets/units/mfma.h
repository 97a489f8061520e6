/* CDNA's matrix instruction, for waves.h. A lane holds 8 of a fragment's depth of 32. Before gfx950
 * that takes two instructions, each with four of every lane's elements. */
#define TK_LANE_DEPTH 8
#define TK_SWIZZLE_PAIRS 8
#define TK_READS_AHEAD 1
#define TK_KEEPS_FACTORS 1
#define tk_subgroup_any(x) (__builtin_amdgcn_ballot_w64(x) != 0)

#include "targets/units/wave_operands.h"

TK_FUNCTION int tk_pair_of_lane(int i) { return i; }

TK_FUNCTION tk_lane_sums tk_instruction(tk_lane_sums sums, tk_operand a, tk_operand b) {
#if TK_FIRST_FP8
    TK_EACH (i, 2)
        sums = TK_FOR_FP8(__builtin_amdgcn_mfma_f32_16x16x32_, )(
            __builtin_bit_cast(i64, tk_half_of(a, i)), __builtin_bit_cast(i64, tk_half_of(b, i)),
            sums, 0, 0, 0);
#elif defined __gfx950__ && TK_TILE_TYPE == TK_F16
    sums = __builtin_amdgcn_mfma_f32_16x16x32_f16(TK_AS(tk_half, 8, a), TK_AS(tk_half, 8, b), sums,
                                                  0, 0, 0);
#elif defined __gfx950__
    sums = __builtin_amdgcn_mfma_f32_16x16x32_bf16(TK_AS(tk_bfloat, 8, a), TK_AS(tk_bfloat, 8, b),
                                                   sums, 0, 0, 0);
#else
    TK_EACH (i, 2) {
        tk_words2 x = tk_half_of(a, i), y = tk_half_of(b, i);
#if TK_TILE_TYPE == TK_BF16
        sums = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(TK_AS(short, 4, x), TK_AS(short, 4, y),
                                                         sums, 0, 0, 0);
#elif defined __gfx90a__
        /* Its f16 instruction takes subnormals for 0, and gradients are full of them. */
        float xs[4], ys[4];
        tk_widen(TK_F16, 4, tk_run{{x.x, x.y}}, xs), tk_widen(TK_F16, 4, tk_run{{y.x, y.y}}, ys);
        TK_EACH (k, 4) sums = __builtin_amdgcn_mfma_f32_16x16x4f32(xs[k], ys[k], sums, 0, 0, 0);
#else
        sums = __builtin_amdgcn_mfma_f32_16x16x16f16(TK_AS(tk_half, 4, x), TK_AS(tk_half, 4, y),
                                                     sums, 0, 0, 0);
#endif
    }
#endif
    return sums;
}

/* gfx942's e4m3 is the "fnuz" kind. The same bits are worth half, -0 is its NaN, and our NaN is a
 * number. */
#if TK_FIRST_FP8 && !defined __gfx950__
#define TK_FP8_SUMS_FACTOR 4
TK_FUNCTION void tk_suit_to_unit(tk_chunk *chunks, int count) {
    const u32 ones = 0x01010101, signs = 0x80 * ones;
    u32 any_nan = 0;
    TK_EACH (i, 4 * count) {
        u32 x = chunks[i / 4][i % 4], sizes = x & ~signs;
        chunks[i / 4][i % 4] = (x & (sizes + ~signs)) | sizes, any_nan |= sizes + ones;
    }
    if (__builtin_expect(!(any_nan & signs), 1)) return;
    TK_EACH (i, 4 * count) {
        u32 x = tk_opaque((u32)chunks[i / 4][i % 4]), nans = ((x & ~signs) + ones) & signs;
        chunks[i / 4][i % 4] = (x | nans) & ~(nans - (nans >> 7));
    }
}
#else
TK_FUNCTION void tk_suit_to_unit(tk_chunk *chunks, int count) {}
#endif

/* Three other instructions can issue while an MFMA runs. This asks the compiler for such an order.
 */
TK_FUNCTION void tk_interleave(int instructions) {
    enum { VECTOR = 0x2, MATRIX = 0x8, SHARED_READ = 0x100 };
    TK_EACH (i, 2 * instructions) {
        __builtin_amdgcn_sched_group_barrier(MATRIX, 1, 0);
        __builtin_amdgcn_sched_group_barrier(SHARED_READ, 1, 0);
        __builtin_amdgcn_sched_group_barrier(VECTOR, 2, 0);
    }
}

/* Of a run of sums, every other one lies in neighbouring registers. */
#define tk_exponentiate tk_exponentiate
TK_FUNCTION float tk_exponentiate(float *sums, int count, float factor, float term) {
    tk_two_floats totals[2];
    TK_EACH (i, count / 4)
        TK_EACH (j, 2) {
            float *two = sums + 4 * i + j;
            tk_two_floats x =
                tk_fma_two(tk_two_floats{two[0], two[2]}, factor, tk_two_floats{term, term});
            two[0] = x[0], two[2] = x[1];
        }
    TK_EACH (i, count) sums[i] = tk_fast_exp2(sums[i]);
    TK_EACH (i, count / 2) {
        tk_two_floats two = {sums[2 * i], sums[2 * i + 1]};
        totals[i % 2] = i < 2 ? two : totals[i % 2] + two;
    }
    return (totals[0][0] + totals[0][1]) + (totals[1][0] + totals[1][1]);
}

#include "targets/units/waves.h"
