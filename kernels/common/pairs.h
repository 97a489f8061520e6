/* Arithmetic on a word's two f16 or bf16, for a target that has no instructions for it. */
#ifndef tk_fma_pairs
/* It may round twice, unless a * b or a * b + c is exact in f32. */
TK_FUNCTION u32 tk_fma_pairs(int is_f16, u32 a, u32 b, u32 c) {
    const int dtype = is_f16 ? TK_F16 : TK_BF16;
    tk_run run = {{a, b, c}};
    float x[8];
    tk_widen(dtype, 6, run, x);
    TK_EACH (i, 2) x[i] = tk_fma(x[i], x[2 + i], x[4 + i]);
    return tk_narrow(dtype, 2, x).word[0];
}
#endif

#ifndef TK_PAIRS_KEEP_SUBNORMALS
#define TK_PAIRS_KEEP_SUBNORMALS 0
#endif

#ifndef tk_mask_and_flip
TK_FUNCTION u32 tk_mask_and_flip(u32 x, u32 mask, u32 flipped) { return (x & mask) ^ flipped; }
#endif
