/* Conversions and fast math for chips with no instruction of their own for them. */
TK_FUNCTION u32 tk_to_bf16(float x) {
    u32 bits = tk_bits(x);
    return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
TK_FUNCTION u32 tk_pack_bf16(float low, float high) {
    return tk_to_bf16(low) | tk_to_bf16(high) << 16;
}
TK_FUNCTION u32 tk_pack_f16(float low, float high) {
    return tk_to_f16(low) | (u32)tk_to_f16(high) << 16;
}

TK_FUNCTION float tk_fast_exp2(float x) { return tk_exp2(x); }
TK_FUNCTION float tk_fast_reciprocal(float x) { return 1 / x; }
