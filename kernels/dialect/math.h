/* Math of our own, since HIP's kernels are compiled without the vendor's library. */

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

/* To either side of 0. NaN stays. */
TK_FUNCTION float tk_clamp(float x, float most) { return x > most ? most : x < -most ? -most : x; }

/* log2(e) comes in two parts, or the error would grow with x. */
TK_FUNCTION float tk_exp(float x) {
    const float high = 0x1.715476p0f, low = 0x1.4ae0c0p-26f;
    x = tk_clamp(x, 128);
    float power = x * high, rest = tk_fma(x, low, tk_fma(x, high, -power));
    return tk_exp2(power) * tk_fma(rest, 0.693147181f, 1);
}

TK_FUNCTION float tk_log(float x) { return tk_log2(x) * 0.693147181f; }
TK_FUNCTION float tk_rsqrt(float x) { return 1 / tk_sqrt(x); }

/* x P(x^2) / Q(x^2), a minimax fit. A quotient of exponentials would cancel near 0. */
TK_FUNCTION float tk_fast_tanh(float x) {
    const float p[] = {1, 0.133839801f, 3.49899638e-3f, 2.06612658e-5f, 1.3419827e-8f};
    const float q[] = {1, 0.46717301f, 2.58902069e-2f, 3.29103874e-4f, 7.80473158e-7f};
    x = tk_clamp(x, 9);
    float x2 = x * x, above = p[4], below = q[4];
    TK_EACH (i, 4) above = tk_fma(above, x2, p[3 - i]), below = tk_fma(below, x2, q[3 - i]);
    return x * above * tk_fast_reciprocal(below);
}

TK_FUNCTION float tk_tanh(float x) { return tk_clamp(tk_fast_tanh(x), 1); }
