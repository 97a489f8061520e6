/* RDNA's matrix instruction, for waves.h. A fragment is 16 deep. On RDNA 4 a lane holds half of
 * that, and on RDNA 3 all of it, so that each half of the wave has a copy. */
#ifdef __GFX11__
#define TK_LANE_DEPTH 16
#define TK_SWIZZLE_PAIRS 8
#define TK_WMMA(type) __builtin_amdgcn_wmma_f32_16x16x16_##type##_w32
#else
#define TK_LANE_DEPTH 8
#define TK_SWIZZLE_PAIRS 16
#define TK_WMMA(type) __builtin_amdgcn_wmma_f32_16x16x16_##type##_w32_gfx12
#endif
#define TK_READS_AHEAD 0
#define tk_subgroup_any(x) (__builtin_amdgcn_ballot_w32(x) != 0)

#include "targets/units/wave_operands.h"

/* Result i goes to half i % 2 of the wave on RDNA 3, and to half i / 8 on RDNA 4. */
TK_FUNCTION int tk_pair_of_lane(int i) {
    int half = TK_LANE_DEPTH == 16 ? i & 1 : i >> 3, held = TK_LANE_DEPTH == 16 ? i >> 1 : i & 7;
    return (held & 4) * 2 + half * 4 + (held & 3);
}

TK_FUNCTION tk_lane_sums tk_instruction(tk_lane_sums sums, tk_operand a, tk_operand b) {
#if TK_FIRST_FP8
    TK_EACH (i, 2)
        sums = TK_FOR_FP8(__builtin_amdgcn_wmma_f32_16x16x16_, _w32_gfx12)(
            TK_AS(int, 4, tk_half_of(a, i)), TK_AS(int, 4, tk_half_of(b, i)), sums);
    return sums;
#elif TK_TILE_TYPE == TK_F16
    return TK_WMMA(f16)(TK_AS(tk_half, TK_LANE_DEPTH, a), TK_AS(tk_half, TK_LANE_DEPTH, b), sums);
#else
    return TK_WMMA(bf16)(TK_AS(short, TK_LANE_DEPTH, a), TK_AS(short, TK_LANE_DEPTH, b), sums);
#endif
}

TK_FUNCTION void tk_suit_to_unit(tk_chunk *chunks, int count) {}

/* A WMMA takes the vector unit itself, so nothing runs under it. */
TK_FUNCTION void tk_interleave(int instructions) {}

#include "targets/units/waves.h"
