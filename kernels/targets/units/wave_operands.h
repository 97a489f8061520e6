/* The registers of AMD's 16 x 16 instructions. The unit defines TK_LANE_DEPTH. */
typedef struct {
    u32 word[TK_LANE_DEPTH / 2];
} tk_operand;

typedef u32 tk_chunk __attribute__((vector_size(16)));

#define TK_LANE_SUMS (256 / TK_SUBGROUP)
typedef float tk_lane_sums __attribute__((vector_size(4 * TK_LANE_SUMS)));

#ifdef __clang__
typedef _Float16 tk_half;
typedef __bf16 tk_bfloat;
#else /* a model of the chip, on the host */
typedef short tk_half, tk_bfloat;
#endif
/* As a vector of `count` times two bytes. */
#define TK_AS(type, count, x) __builtin_bit_cast(type __attribute__((vector_size(2 * (count)))), x)

TK_FUNCTION tk_words2 tk_half_of(tk_operand x, int i) { return {x.word[2 * i], x.word[2 * i + 1]}; }

/* The name of an instruction for fp8, which gets the second factor first. */
#if TK_SECOND_FP8 == TK_E4M3 && TK_FIRST_FP8 == TK_E4M3
#define TK_FOR_FP8(start, end) start##fp8_fp8##end
#elif TK_SECOND_FP8 == TK_E4M3
#define TK_FOR_FP8(start, end) start##fp8_bf8##end
#elif TK_FIRST_FP8 == TK_E4M3
#define TK_FOR_FP8(start, end) start##bf8_fp8##end
#else
#define TK_FOR_FP8(start, end) start##bf8_bf8##end
#endif
