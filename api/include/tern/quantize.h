/* Quantising to fp8 or integers. Elements share a scale, and perhaps a zero point:
 *
 *     x is about (value - zero_point) * scale
 *
 * The scale takes the largest magnitude among them to 448 for e4m3, 57344 for e5m2, 127 for int8
 * and 7 for int4. With zero points it spreads their range, and 0, over all the integers. It is
 * never 0. If one of them is infinite or NaN then so is the scale, which shows in any product. */
#ifndef TERN_QUANTIZE_H
#define TERN_QUANTIZE_H

#include <tern/activation.h>

/* Where a call puts matrices of R rows and C columns. The shape of `scale` says which elements
 * share one. S is the number of groups in a row, and quotients are rounded up.
 *
 *     [..., R, S]         each group of a row, or with a `group` of 0 each row
 *     [..., R / 128, S]   blocks of 128 rows by a group
 *     [..., 1, S]         a group's columns in all the rows of a matrix
 *     one element         the whole tensor
 *
 * They are a TERN_PLAIN_WEIGHT. If they are fp8 with f32 scales and a group of 0 or 128, tern_gemm
 * also takes them as a and a_scale, or with both transposed as b and b_scale. */
typedef struct tern_quantized {
    size_t size;
    const tern_tensor *values;     /* e4m3, e5m2 or i8: [..., R, C] */
    const tern_tensor *scale;      /* f32, f16 or bf16. Values are found from it as it is stored */
    const tern_tensor *zero_point; /* optional, for integers: i8, of scale's shape */
    int64_t group;                 /* a multiple of 32, or 0 for all C. The last may be short */
    int32_t is_int4;               /* i8 values and zero points are from -8 to 7 */
    int32_t reserved;
} tern_quantized;

#define TERN_QUANTIZED_INIT \
    { sizeof(tern_quantized), NULL, NULL, NULL, 0, 0, 0 }

/* Quantises x, or a gated activation that is never stored, or that activation's gradient:
 *
 *     y = x
 *     y = activation(gate) * x                                           with gate
 *     y = [dout * x * activation'(gate), dout * activation(gate)]        with gate and dout
 *
 * The last has 2 C columns: the gradient of gate, and then that of x. Inputs are f32, f16 or bf16
 * in any mix. The norms can quantise their results too. */
typedef struct tern_quantize_args {
    size_t size;
    const tern_tensor *x; /* [..., R, C], or [C] */
    /* One or both. The second gets y with its last two axes swapped, and its groups run along R. */
    const tern_quantized *quantized, *transposed;
    const tern_tensor *gate, *dout; /* optional: of x's shape */
    tern_activation_kind activation;
    int32_t reserved;
} tern_quantize_args;

#define TERN_QUANTIZE_ARGS_INIT \
    { sizeof(tern_quantize_args), NULL, NULL, NULL, NULL, NULL, TERN_IDENTITY, 0 }

TERN_API tern_status tern_quantize(tern_stream *stream, const tern_quantize_args *args);

#endif
