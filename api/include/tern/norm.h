/* LayerNorm and RMSNorm over the last axis, of any width, with an optional residual add before:
 *
 *     h   = x + residual, rounded to residual_out's dtype if that is given
 *     out = (h - mean) * rstd * weight + bias,  rstd = 1 / sqrt(mean((h - mean)^2) + epsilon)
 *
 * For RMSNorm the mean is 0, and the tensor `mean` must be NULL. Tensors are f32, f16 or bf16 in
 * any mix. Values may be as large as 1e37. */
#ifndef TERN_NORM_H
#define TERN_NORM_H

#include <tern/quantize.h>

/* out and residual_out may each be the very view that x or residual is. */
typedef struct tern_norm_args {
    size_t size;
    const tern_tensor *x, *out;                 /* [..., C] */
    const tern_tensor *weight, *bias;           /* optional: [C] */
    const tern_tensor *residual, *residual_out; /* optional: [..., C]. The second gets h */
    const tern_tensor *mean, *rstd;             /* optional outputs, for backward: [...], f32 */
    float epsilon;
    int32_t reserved;
    uint64_t has_defaults; /* set by the INIT macro */
    /* Optional, as in tern_quantize. They get out as it is stored, or unrounded if out is NULL. */
    const tern_quantized *quantized, *transposed;
} tern_norm_args;

#define TERN_NORM_ARGS_INIT                                                                        \
    {                                                                                              \
        sizeof(tern_norm_args), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1e-5f, 0, 1, NULL, \
            NULL                                                                                   \
    }

TERN_API tern_status tern_layer_norm(tern_stream *stream, const tern_norm_args *args);
TERN_API tern_status tern_rms_norm(tern_stream *stream, const tern_norm_args *args);

/* x and residual have the same gradient: the norm's, plus dresidual_out. dx and dresidual both get
 * it, in their own dtypes, and may each be the very view that dout or dresidual_out is. Every
 * output is optional. */
typedef struct tern_norm_backward_args {
    size_t size;
    const tern_tensor *x;           /* what was normalised: residual_out, if there was a residual */
    const tern_tensor *weight;      /* if the forward call had one */
    const tern_tensor *mean, *rstd; /* from the forward call */
    const tern_tensor *dout;
    const tern_tensor *dresidual_out; /* optional */
    const tern_tensor *dx, *dresidual;
    const tern_tensor *dweight, *dbias;
    int32_t accumulate; /* add to dweight and dbias instead of overwriting them */
    int32_t reserved;
} tern_norm_backward_args;

#define TERN_NORM_BACKWARD_ARGS_INIT                                                           \
    {                                                                                          \
        sizeof(tern_norm_backward_args), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, \
            NULL, 0, 0                                                                         \
    }

TERN_API tern_status tern_layer_norm_backward(tern_stream *stream,
                                              const tern_norm_backward_args *args);
TERN_API tern_status tern_rms_norm_backward(tern_stream *stream,
                                            const tern_norm_backward_args *args);

#endif
