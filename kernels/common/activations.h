/* Activations and their derivatives, accurate in their tails. At infinity an activation takes its
 * limit, but what a gradient is multiplied by is NaN, so that a loss scaler sees the overflow. */

/* The values of tern_activation_kind. */
enum { IDENTITY, GELU_TANH, GELU_ERF, SILU };

#define LOG2_E 1.44269504f
#define FLAT_BEYOND 200.0f /* past this, each is 0 or x to f32's precision */

/* SiLU and the tanh form of GELU are both x * sigmoid(z). This is z * log2(e). */
TK_FUNCTION float gate_exponent(int kind, float x) {
    return kind == SILU ? x * LOG2_E
                        : x * tk_fma(x * x, 0.0713548163f * LOG2_E, 1.59576912f * LOG2_E);
}

/* The normal distribution below x, where `bell` is exp(-x^2 / 2). Its tail is bell * t * P(t); P is
 * a minimax fit, good to a relative 1e-8. */
TK_FUNCTION float normal_below(float x, float bell) {
    const float p[] = {9.974633463e-02f,  9.952136656e-02f, 9.528857305e-02f, 7.300965504e-02f,
                       8.385991043e-02f,  1.771915422e-02f, 2.262906230e-02f, 5.586613386e-02f,
                       -6.453156378e-02f, 1.689137798e-02f};
    float t = tk_fast_reciprocal(tk_fma(tk_abs(x), 0.25f, 1)), sum = p[9];
    TK_EACH (i, 9) sum = tk_fma(sum, t, p[8 - i]);
    float tail = bell * (t * sum);
    return x < 0 ? tail : 1 - tail;
}

TK_FUNCTION float bell_curve(float x) { return tk_fast_exp2(x * x * (-0.5f * LOG2_E)); }

/* An activation is x times this. */
TK_FUNCTION float share_of(int kind, float x) {
    return kind == GELU_ERF ? normal_below(x, bell_curve(x))
                            : tk_fast_reciprocal(1 + tk_fast_exp2(-gate_exponent(kind, x)));
}

TK_FUNCTION float activate(int kind, float x) {
    return kind == IDENTITY ? x : tk_max(x, -FLAT_BEYOND) * share_of(kind, x);
}

TK_FUNCTION float activate_for_gradient(int kind, float x) {
    return kind == IDENTITY ? x : x * share_of(kind, x);
}

TK_FUNCTION float activation_derivative(int kind, float x) {
    if (kind == IDENTITY) return 1;
    if (kind == GELU_ERF) {
        float bell = bell_curve(x);
        return tk_fma(x * 0.398942280f, bell, normal_below(x, bell));
    }
    /* From the side where the exponential is small, so that 1 - sigmoid doesn't cancel. */
    float small = tk_fast_exp2(-tk_abs(gate_exponent(kind, x))),
          large_share = tk_fast_reciprocal(1 + small);
    float small_share = small * large_share;
    float dz = kind == SILU ? 1
                            : tk_fma(tk_min(x * x, FLAT_BEYOND * FLAT_BEYOND), 3 * 0.0713548163f,
                                     1.59576912f);
    return tk_fma(x * small_share, dz * large_share, x < 0 ? small_share : large_share);
}
