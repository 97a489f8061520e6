/* Activations. Tensors are f32, f16 or bf16 in any mix, and inputs broadcast to the output's shape.
 * An output may be the very view that an input is. At an infinite input an activation takes its
 * limit, and its gradient is NaN, so that a loss scaler sees the overflow. */
#ifndef TERN_ACTIVATION_H
#define TERN_ACTIVATION_H

#include <tern/tensor.h>

typedef enum tern_activation_kind {
    TERN_IDENTITY = 0,
    TERN_GELU_TANH = 1, /* x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) */
    TERN_GELU_ERF = 2,  /* x / 2 * (1 + erf(x / sqrt(2))) */
    TERN_SILU = 3       /* x / (1 + exp(-x)) */
} tern_activation_kind;

typedef struct tern_activation_args {
    size_t size;
    const tern_tensor *x, *out;
    tern_activation_kind activation;
    int32_t reserved;
} tern_activation_args;

#define TERN_ACTIVATION_ARGS_INIT \
    { sizeof(tern_activation_args), NULL, NULL, TERN_IDENTITY, 0 }

TERN_API tern_status tern_activation(tern_stream *stream, const tern_activation_args *args);

typedef struct tern_activation_backward_args {
    size_t size;
    const tern_tensor *x, *dout, *dx;
    tern_activation_kind activation;
    int32_t reserved;
} tern_activation_backward_args;

#define TERN_ACTIVATION_BACKWARD_ARGS_INIT \
    { sizeof(tern_activation_backward_args), NULL, NULL, NULL, TERN_IDENTITY, 0 }

TERN_API tern_status tern_activation_backward(tern_stream *stream,
                                              const tern_activation_backward_args *args);

/* out = silu(gate) * up. The two are often the halves of one tensor. */
typedef struct tern_swiglu_args {
    size_t size;
    const tern_tensor *gate, *up, *out;
} tern_swiglu_args;

#define TERN_SWIGLU_ARGS_INIT \
    { sizeof(tern_swiglu_args), NULL, NULL, NULL }

TERN_API tern_status tern_swiglu(tern_stream *stream, const tern_swiglu_args *args);

typedef struct tern_swiglu_backward_args {
    size_t size;
    const tern_tensor *gate, *up, *dout;
    const tern_tensor *dgate, *dup; /* of one shape */
} tern_swiglu_backward_args;

#define TERN_SWIGLU_BACKWARD_ARGS_INIT \
    { sizeof(tern_swiglu_backward_args), NULL, NULL, NULL, NULL, NULL }

TERN_API tern_status tern_swiglu_backward(tern_stream *stream,
                                          const tern_swiglu_backward_args *args);

#endif
