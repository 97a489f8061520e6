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

/* log2(e) comes in two parts, or the error would grow with x. */
TK_FUNCTION float tk_exp(float x) {
    const float high = 0x1.715476p0f, low = 0x1.4ae0c0p-26f;
    x = x > 128 ? 128 : x < -128 ? -128 : x; /* NaN stays */
    float power = x * high, rest = tk_fma(x, low, tk_fma(x, high, -power));
    return tk_exp2(power) * tk_fma(rest, 0.693147181f, 1);
}

TK_FUNCTION float tk_log(float x) { return tk_log2(x) * 0.693147181f; }
TK_FUNCTION float tk_rsqrt(float x) { return 1 / tk_sqrt(x); }

/* Near 0 the quotient would cancel, so a Taylor series takes over. */
TK_FUNCTION float tk_tanh(float x) {
    const float c[] = {-1.f / 3,         2.f / 15,          -17.f / 315,          62.f / 2835,
                       -1382.f / 155925, 21844.f / 6081075, -929569.f / 638512875};
    float x2 = x * x, sum = c[6];
    TK_EACH (i, 6) sum = tk_fma(sum, x2, c[5 - i]);
    float far = 1 - 2 / (1 + tk_exp(2 * tk_abs(x)));
    return x2 < 0.25f ? x * tk_fma(sum, x2, 1) : x < 0 ? -far : far;
}
