/* The RMSNorm that a product of few rows may start with. A row's squares are added as they are, and
 * also shrunk, in case those overflow. */
#define SHRINK 0x1p-80f

TK_FUNCTION float rstd_of(const float *squares, gemv_params p) {
    float mean = squares[0] / (float)p.a.columns, shrunk = squares[1] / (float)p.a.columns;
    return mean < TK_INFINITY ? tk_rsqrt(mean + p.norm_epsilon) : tk_rsqrt(shrunk) * SHRINK;
}
