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
#include <tern/random.h>

/* a and b have one dtype, f32, f16 or bf16, and the other tensors any of those. Sums are f32, and
 * f32 inputs are never rounded to TF32. M, N, K and the number of matrices are at most 2^30. The
 * leading axes of a and b broadcast to out's. */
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
} tern_gemm_args;

#define TERN_GEMM_ARGS_INIT                                                                    \
    {                                                                                          \
        sizeof(tern_gemm_args), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, \
            1.0f, 0, TERN_IDENTITY, 0, 1                                                       \
    }

TERN_API tern_status tern_gemm(tern_stream *stream, const tern_gemm_args *args);

#endif
