/* A record of a packed weight (see params.h), and how its values become a product's first factor.
 *
 * For each band of rows and each *half* of the depth, a thread has the values that lie where its
 * sums would, with rows numbered by tk_adjacent_row. They come in words, and a word's low and high
 * 16 bits hold the first and second values of some pairs, so a shift and a mask bring a pair out.
 * int4 counts from 8, and int8 is signed. A zero point is the number to add to what that leaves. */
#include "common/pairs.h"
#include "common/streaming.h"
#include "gemm/params.h"

#define HALF (RECORD_DEPTH / 2)
#define BITS PACKED_BITS(PACKED_KIND)
#define RECORD_BYTES RECORD_BYTES_OF(PACKED_KIND, GRAIN, HAS_ZEROS)
#define SCALES_AT (RECORD_ROWS * RECORD_DEPTH / 8 * BITS)
#define ZEROS_AT (SCALES_AT + RECORD_ROWS * RECORD_DEPTH / GRAIN * 2)

#define ROW_PAIRS (TK_COLUMNS(HALF) / 2)
#define PAIRS (TK_ROWS(TK_BAND) * ROW_PAIRS)
#define PAIRS_IN_WORD (16 / BITS)
#define WORDS (PAIRS / PAIRS_IN_WORD)
#define CHUNK_WORDS TK_MIN(WORDS, 4)
#define GRAINS TK_MAX(HALF / GRAIN, 1) /* in a half */

#define IS_F16 (TK_TILE_TYPE == TK_F16)
/* With an integer in its last bits, this number is that much larger. */
#define BASE (IS_F16 ? 1024 : 128)
/* What int4 and int8 hold for 0, once unpacked. */
#define UNPACKED_ZERO (PACKED_KIND == PACKED_INT4 ? BASE + 8 : IS_F16 ? BASE + 128 : 0)
/* In f16's fields, e4m3 is 256 times too small. Its scale makes up for that, since a scale of fp8
 * is often too small for f16. */
#define SCALE_FACTOR (PACKED_KIND == PACKED_FP8 && IS_F16 ? 256 : 1)

/* In bytes. `row` is the band's first in the record. */
TK_FUNCTION int chunk_at(int row, int depth, int chunk) {
    const int threads = RECORD_ROWS / TK_BAND * TK_TEAM_THREADS;
    int thread = row / TK_BAND * TK_TEAM_THREADS + (int)((u32)tk_thread() % TK_TEAM_THREADS);
    return ((depth / HALF * (WORDS / CHUNK_WORDS) + chunk) * threads + thread) * CHUNK_WORDS * 4;
}

/* In 16-bit elements, from SCALES_AT or ZEROS_AT. */
TK_FUNCTION int scale_index(int row, int r, int depth) {
    return depth / GRAIN * RECORD_ROWS + row + tk_adjacent_row(r);
}

/* A thread's share of a band's half, as it was read: work on it would wait for the loads. A word of
 * scales or zero points has those of ROWS_IN_WORD rows. */
#define ROWS_IN_WORD TK_MIN(TK_ADJACENT_ROWS, 2)
#define ROW_WORDS (TK_ROWS(TK_BAND) / ROWS_IN_WORD)
typedef struct {
    u32 words[WORDS], scales[ROW_WORDS][GRAINS], zeros[ROW_WORDS][GRAINS];
} packed_share;

/* OpenCL C has no pointer that fits both kinds of memory. */
#define DEFINE_READ_SHARE(name, space, read)                                                   \
    TK_FUNCTION packed_share name(space const u8 *record, int row, int depth) {                \
        packed_share s;                                                                        \
        TK_TILE_EACH (chunk, WORDS / CHUNK_WORDS) {                                            \
            tk_run run = read(TK_I32, CHUNK_WORDS, record + chunk_at(row, depth, chunk), 0);   \
            TK_EACH (i, CHUNK_WORDS) s.words[chunk * CHUNK_WORDS + i] = run.word[i];           \
        }                                                                                      \
        TK_EACH (r, ROW_WORDS)                                                                 \
            TK_EACH (g, GRAINS) {                                                              \
                int at = scale_index(row, r * ROWS_IN_WORD, depth + g * GRAIN);                \
                s.scales[r][g] = read(TK_F16, ROWS_IN_WORD, record + SCALES_AT, at).word[0];   \
                s.zeros[r][g] =                                                                \
                    HAS_ZEROS ? read(TK_F16, ROWS_IN_WORD, record + ZEROS_AT, at).word[0] : 0; \
            }                                                                                  \
        return s;                                                                              \
    }

/* Of a whole number that the dtype has. */
TK_FUNCTION u32 doubled(float x) {
    u32 bits = tk_bits(x);
    return 0x10001u * (!IS_F16 || x == 0
                           ? bits >> 16
                           : (bits >> 16 & 0x8000) | ((bits & 0x7fffffff) - (112 << 23)) >> 13);
}

TK_FUNCTION u32 doubled_half(u32 word, int is_high) {
    return is_high ? (word & 0xffff0000u) | word >> 16 : (word & 0xffffu) | word << 16;
}

DEFINE_READ_SHARE(read_share, TK_GLOBAL, read_once)
DEFINE_READ_SHARE(read_shared_share, TK_LOCAL, tk_read_shared)

TK_FUNCTION u32 add_pairs(u32 a, u32 b) { return tk_fma_pairs(IS_F16, a, doubled(1), b); }
TK_FUNCTION u32 multiply_pairs(u32 a, u32 b) { return tk_fma_pairs(IS_F16, a, b, 0x80008000u); }

/* A pair's values, in the last bits of each half of the word. */
TK_FUNCTION u32 codes_of(const packed_share *s, int pair) {
    return s->words[pair / PAIRS_IN_WORD] >> pair % PAIRS_IN_WORD * BITS;
}

/* With its sign and fraction where f16 or bf16 has them. */
TK_FUNCTION u32 placed_fp8(int is_f16, u32 codes) {
    return tk_mask_and_flip(codes << 8, 0x80008000u, (codes & 0x007f007fu) << (is_f16 ? 7 : 4));
}

/* By way of f16. Placed as bf16, the least values are subnormal floats, which OpenCL may flush. */
TK_FUNCTION u32 fp8_as_bf16(u32 codes) {
    u32 pair = placed_fp8(1, codes);
    return tk_pack_bf16(tk_from_f16((u16)pair) * 256, tk_from_f16((u16)(pair >> 16)) * 256);
}

/* A pair's values less their zero point, which is exact. */
TK_FUNCTION u32 unscaled(u32 codes, u32 zeros) {
    const u32 base = doubled(BASE);
    if (PACKED_KIND == PACKED_FP8) return IS_F16 ? placed_fp8(1, codes) : fp8_as_bf16(codes);
    if (PACKED_KIND == PACKED_INT4)
        return add_pairs(tk_mask_and_flip(codes, 0x000f000fu, base), zeros);
    if (IS_F16) return add_pairs(tk_mask_and_flip(codes, 0x00ff00ffu, base | 0x00800080u), zeros);
    /* bf16 has room for seven bits. The eighth, the sign, turns -128 into -256. */
    u32 x = add_pairs(tk_mask_and_flip(codes, 0x007f007fu, base),
                      tk_mask_and_flip(codes, 0x00800080u, doubled(-BASE)));
    return HAS_ZEROS ? add_pairs(x, zeros) : x;
}

/* Masked where it lies, a value is a subnormal bf16 that is exactly so many times too small, and
 * one FMA by its scale made that much larger gives the weight. To keep those scales finite, the
 * weights come out SHRUNK, and whoever takes them makes up for it. */
#define TAKES_ONE_FMA \
    (TK_PAIRS_KEEP_SUBNORMALS && !IS_F16 && !HAS_ZEROS && PACKED_KIND != PACKED_INT8)
#define SHRUNK (TAKES_ONE_FMA ? 0x1p-24f : 1)
/* The most that a stored scale is multiplied by. */
#define SCALE_GROWTH (!TAKES_ONE_FMA ? 1 : PACKED_KIND == PACKED_FP8 ? 0x1p120f * SHRUNK : 0x1p109f)

TK_FUNCTION u32 shrunk_weights(const packed_share *s, int pair, u32 scale) {
    if (PACKED_KIND == PACKED_FP8)
        return multiply_pairs(placed_fp8(0, codes_of(s, pair)),
                              multiply_pairs(scale, doubled(0x1p120f * SHRUNK)));
    const int is_high = pair % 2;
    return tk_fma_pairs(0, codes_of(s, pair - is_high) & 0x000f000fu << 4 * is_high,
                        multiply_pairs(scale, doubled(is_high ? 0x1p105f : 0x1p109f)),
                        multiply_pairs(scale, doubled(-8 * SHRUNK)));
}

/* A pair's weights. A target that would widen and round for each FMA of pairs does both once. */
TK_FUNCTION u32 weights_of(u32 codes, u32 scale, u32 zeros) {
#ifdef tk_scale_pair
    const u32 placed = placed_fp8(0, codes);
    float x[2];
    TK_EACH (i, 2)
        x[i] = PACKED_KIND == PACKED_FP8    ? tk_float(i ? placed & 0xffff0000u : placed << 16)
               : PACKED_KIND == PACKED_INT4 ? (float)(codes >> 16 * i & 15)
                                            : (float)(i8)(codes >> 16 * i);
    float offset = PACKED_KIND == PACKED_INT4 ? tk_float(zeros << 16) + BASE
                   : HAS_ZEROS                ? tk_float(zeros << 16)
                                              : -0.0f;
    return tk_scale_pair(x, PACKED_KIND == PACKED_FP8 ? 0x1p120f : 1, offset,
                         tk_float(scale << 16));
#else
    return multiply_pairs(unscaled(codes, zeros), scale);
#endif
}

/* The weights times SHRUNK, as tk_operand_from_pairs takes them. */
TK_FUNCTION void unpack_share(const packed_share *s, u32 *pairs) {
    TK_TILE_EACH (i, PAIRS) {
        int r = i / ROW_PAIRS, g = i % ROW_PAIRS / (ROW_PAIRS / GRAINS);
        u32 scale = doubled_half(s->scales[r / ROWS_IN_WORD][g], r % ROWS_IN_WORD),
            zeros = HAS_ZEROS ? doubled_half(s->zeros[r / ROWS_IN_WORD][g], r % ROWS_IN_WORD)
                              : doubled(-UNPACKED_ZERO);
        pairs[i] =
            TAKES_ONE_FMA ? shrunk_weights(s, i, scale) : weights_of(codes_of(s, i), scale, zeros);
    }
}
