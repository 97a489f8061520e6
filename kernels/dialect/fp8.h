/* Pairs of fp8, for a target that has no instructions for them. */
#ifndef tk_pack_fp8
TK_FUNCTION u32 tk_to_fp8(int is_e5m2, float x) {
    const int dropped = is_e5m2 ? 21 : 20, bias = is_e5m2 ? 15 : 7;
    /* The last bit of this number is worth the least subnormal, so adding it rounds to those. */
    const u32 rounder = (u32)(128 - bias + dropped) << 23;
    float size = tk_min(tk_abs(x), is_e5m2 ? 57344.0f : 448.0f);
    u32 bits = tk_bits(size) - ((u32)(127 - bias) << 23);
    u32 code = (i32)bits < 1 << 23
                   ? tk_bits(size + tk_float(rounder)) - rounder
                   : (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    return x != x ? 0x7f : code | (tk_bits(x) >> 24 & 0x80);
}

TK_FUNCTION u16 tk_pack_fp8(int is_e5m2, float low, float high) {
    return (u16)(tk_to_fp8(is_e5m2, low) | tk_to_fp8(is_e5m2, high) << 8);
}

/* To a pair of f16, which is exact. */
TK_FUNCTION u32 tk_widen_fp8(int is_e5m2, u16 two) {
    u32 pair = (two & 0xffu) << 8 | (two & 0xff00u) << 16;
    if (is_e5m2) return pair;
    /* In f16's fields e4m3 is 256 times too small. Only its NaN carries into the top exponent. */
    u32 sizes = (pair & 0x7f007f00u) >> 1;
    pair = (pair & 0x80008000u) | sizes | ((sizes + 0x00800080u) & 0x40004000u);
    return tk_pack_f16(tk_from_f16((u16)pair) * 256, tk_from_f16((u16)(pair >> 16)) * 256);
}
#endif
