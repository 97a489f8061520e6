/* The matrix product, and what can be fused after it:
 *
 *     p   = alpha * a b + bias
 *     y   = activation(p), or with a gate, activation(gate) * p
 *     out = dropout(y) + residual + beta * out
 *
 * With `saved_product`, a forward call's p, the call takes the gradient back through those steps
 * instead. Its own p is then the gradient of that call's dropout(y), and g = dropout(p):
 *
 *     out   = g * activation'(saved_product) + residual + beta * out
 *
 * or with that call's gate,
 *
 *     out   = g * activation(gate) + residual + beta * out
 *     dgate = g * saved_product * activation'(gate)
 *
 * The product's own gradients are two more calls, on transposed views: see docs/ops.md. */
#ifndef TERN_GEMM_H
#define TERN_GEMM_H

#include <tern/activation.h>
#include <tern/packed.h>
#include <tern/random.h>

/* a and b have one dtype, f32, f16 or bf16, or each is e4m3 or e5m2. The other tensors are f32, f16
 * or bf16. Sums are f32, and f32 inputs are never rounded to TF32. M, N, K and the number of
 * matrices are at most 2^30. The leading axes of a and b broadcast to out's. */
typedef struct tern_gemm_args {
    size_t size;
    const tern_tensor *a;   /* [..., M, K] */
    const tern_tensor *b;   /* [..., K, N] */
    const tern_tensor *out; /* [..., M, N] */

    /* All the rest are optional. */
    const tern_tensor *bias; /* [N] */
    /* These broadcast to out's shape. out may be the very view that residual or saved_product is,
     * and dgate the very view that gate is. */
    const tern_tensor *gate, *residual, *saved_product;
    /* Outputs of out's shape. The first gets p, in a forward call. The second is for a call with
     * gate and saved_product. */
    const tern_tensor *product_out, *dgate;

    const tern_randomness *randomness; /* drops what tern_dropout would, on out's shape */
    double dropout_rate;
    float alpha; /* default 1 */
    float beta;  /* default 0, with which out isn't read */
    tern_activation_kind activation;
    int32_t reserved;
    uint64_t has_defaults; /* set by the INIT macro */

    /* For fp8: f32 factors of the elements of a and b, whose leading axes broadcast as theirs do.
     * Along M or N there is one in all, one for each element, or one for each 128. Along K there is
     * one in all or one for each 128. So rows of a have [M, 1], and blocks of b [K / 128, N / 128],
     * rounded up. A tensor of one element may have any rank. */
    const tern_tensor *a_scale, *b_scale;

    /* In place of b: a weight of N outputs and K inputs, whose dtype is a's. */
    const tern_packed_weight *packed_b;

    /* i32 or i64 [G], for a grouped product. Group g runs from the end before it, or 0, to end g.
     * With a [M, K], b [G, K, N] and out [M, N], each group of a's rows has its own b, and a b of 0
     * serves the rows past the last end. With a [M, K], b [K, N] and out [G, M, N], each group of K
     * has its own out, as the gradient of such a b needs. */
    const tern_tensor *group_ends;

    /* For inference, where a few rows make these one launch with the product. With gate_b, which is
     * like b, or packed_gate_b, which is like packed_b, the gate is a times that. With norm_weight
     * [K], a is first replaced by what tern_rms_norm makes of it. None goes with fp8 or groups. */
    const tern_tensor *gate_b, *norm_weight;
    const tern_packed_weight *packed_gate_b;
    float norm_epsilon;

    /* Hopper adds fp8 products with 14 bits, so on sm90 and sm120 sums move to f32 after each 128
     * of K. With this, and no scales along K, they needn't: that is faster, and worse as K grows.
     */
    int32_t fast_accumulation;
} tern_gemm_args;

#define TERN_GEMM_ARGS_INIT                                                                    \
    {                                                                                          \
        sizeof(tern_gemm_args), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, \
            1.0f, 0, TERN_IDENTITY, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0       \
    }

TERN_API tern_status tern_gemm(tern_stream *stream, const tern_gemm_args *args);

#endif
