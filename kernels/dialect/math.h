/* Math that is the same, bit for bit, on every backend. */

/* As good as f32 allows for |angle| up to 2^24 radians, and within 2e-5 up to 2^31. The vendors'
 * versions need a stack frame for large angles, which slows the kernel that calls them. */
TK_FUNCTION void tk_sincos(float angle, float *sine, float *cosine) {
    /* In quarter turns. 2 / pi comes in two parts, and the first product is exact inside fma. */
    const float high = 0x1.45f306p-1f, low = 0x1.b93910p-26f;
    float whole = tk_round(angle * high);
    float rest = tk_fma(angle, low, tk_fma(angle, high, -whole));
    float carry = tk_round(rest);
    u32 quadrant = (u32)(i32)tk_fma(tk_round(whole * 0.25f), -4, whole) +
                   (u32)(i32)tk_max(tk_min(carry, 1e9f), -1e9f);

    /* Taylor series of sin(x pi / 2) and cos(x pi / 2), for |x| <= 1 / 2. */
    float x = rest - carry, x2 = x * x;
    float s = tk_fma(x2, tk_fma(x2, tk_fma(x2, 1.60441185e-4f, -4.68175414e-3f), 7.96926262e-2f),
                     -6.45964098e-1f);
    s = tk_fma(x, 1.57079637f, x * tk_fma(x2, s, -4.37113883e-8f));
    float c = tk_fma(x2, tk_fma(x2, tk_fma(x2, -2.52020424e-5f, 9.19260275e-4f), -2.08634808e-2f),
                     2.53669508e-1f);
    c = tk_fma(x2, tk_fma(x2, c, -1.23370055f), 1);

    *sine = tk_float(tk_bits(quadrant & 1 ? c : s) ^ (quadrant & 2) << 30);
    *cosine = tk_float(tk_bits(quadrant & 1 ? s : c) ^ ((quadrant + 1) & 2) << 30);
}
