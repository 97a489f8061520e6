/* Math that gives the same bits on every chip, which no vendor's division, exponential or logarithm
 * does. It has only correctly rounded operations, and no product that a compiler could fuse with a
 * sum. */
#define LN_2 0.693147181f
#define ROUNDER 0x1.8p23f /* adding it leaves the nearest integer in the last bits */

/* Of 1e-37 to 1e37, by Newton's method from a guess that is within an eighth. */
TK_FUNCTION float same_reciprocal(float x) {
    float y = tk_float(0x7f000000u - tk_bits(x));
    TK_EACH (i, 4) y = tk_fma(tk_fma(-x, y, 1), y, y);
    return y;
}

/* 2^-x, for x from 0 to 126, is the result over 2^whole. */
TK_FUNCTION float same_halvings(float x, int *whole) {
    float rounded = x + ROUNDER, rest = (rounded - ROUNDER) - x;
    *whole = (int)(tk_bits(rounded) & 0xff);
    const float taylor[] = {
        1, LN_2, 2.40226507e-1f, 5.55041087e-2f, 9.61812911e-3f, 1.33335581e-3f, 1.54035304e-4f};
    float sum = taylor[6];
    TK_EACH (i, 6) sum = tk_fma(sum, rest, taylor[5 - i]);
    return sum;
}

/* ln(1 + x), for x from -0.3 to 0.42, as 2 atanh(x / (2 + x)). */
TK_FUNCTION float same_log1p(float x) {
    float s = x * same_reciprocal(2 + x), s2 = s * s;
    float series = tk_fma(tk_fma(tk_fma(s2, 2.0f / 9, 2.0f / 7), s2, 2.0f / 5), s2, 2.0f / 3);
    return tk_fma(s, tk_fma(series, s2, 2), 0);
}

/* Of a normal, positive number. */
TK_FUNCTION float same_log(float x) {
    int exponent = (i32)(tk_bits(x) - tk_bits(0.70710678f)) >> 23;
    return tk_fma((float)exponent, LN_2,
                  same_log1p(tk_float(tk_bits(x) - ((u32)exponent << 23)) - 1));
}

/* Within 3e-7. */
TK_FUNCTION float same_tanh(float x) {
    int whole;
    float e = same_halvings(tk_min(tk_abs(x) * (2 / LN_2), 64), &whole);
    e = tk_float(tk_bits(e) - ((u32)whole << 23));
    float size = (1 - e) * same_reciprocal(1 + e);
    return x < 0 ? -size : size;
}
