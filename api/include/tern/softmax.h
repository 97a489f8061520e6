/* Softmax and cross-entropy over the last axis, of any width. Tensors are f32, f16 or bf16 in any
 * mix.
 *
 * A logit of -inf has probability 0. A row of nothing but -inf has probabilities of 0, or a loss of
 * +inf and a gradient of NaN. A logit of +inf is an overflow: like a NaN, it makes its row NaN. */
#ifndef TERN_SOFTMAX_H
#define TERN_SOFTMAX_H

#include <tern/tensor.h>

/* out may be the very view that x is. */
typedef struct tern_softmax_args {
    size_t size;
    const tern_tensor *x, *out;
} tern_softmax_args;

#define TERN_SOFTMAX_ARGS_INIT \
    { sizeof(tern_softmax_args), NULL, NULL }

TERN_API tern_status tern_softmax(tern_stream *stream, const tern_softmax_args *args);

/* `out` is the forward result. dx may be the very view that dout or out is. */
typedef struct tern_softmax_backward_args {
    size_t size;
    const tern_tensor *out, *dout, *dx;
} tern_softmax_backward_args;

#define TERN_SOFTMAX_BACKWARD_ARGS_INIT \
    { sizeof(tern_softmax_backward_args), NULL, NULL, NULL }

TERN_API tern_status tern_softmax_backward(tern_stream *stream,
                                           const tern_softmax_backward_args *args);

typedef enum tern_reduction {
    TERN_REDUCE_NONE = 0,
    TERN_REDUCE_SUM = 1,
    TERN_REDUCE_MEAN =
        2 /* over the rows that aren't ignored, by their labels' weights; 0 if all are */
} tern_reduction;

/* The loss, its gradient, or both in one pass over the logits. A class's target is 1 for the label
 * and else 0, or its probability; smoothing s makes that (1 - s) * target + s / V. With w a class's
 * weight, which is 1 if there are none, a row's loss is
 *
 *     -sum(w * target * log p) + z_loss * w[label] * logsumexp(logits)^2
 *
 * where w[label] is 1 for probabilities. A softcap c first makes each logit c * tanh(logit / c),
 * but for one of -inf.
 *
 * An ignored row has a loss and a gradient of 0, whatever its logits. Any other label outside
 * [0, V) is bad data: its row's loss and gradient are NaN, and it counts as valid. */
typedef struct tern_cross_entropy_args {
    size_t size;
    const tern_tensor *logits;  /* [..., V], with V at least 1 */
    const tern_tensor *labels;  /* [...], i32 or i64; or NULL, with probabilities */
    const tern_tensor *loss;    /* optional: [...] if not reduced, else one element */
    const tern_tensor *dlogits; /* optional. May be the very view that logits is */
    const tern_tensor *dloss;   /* optional: scales the gradient. One element, or shaped as loss */
    const tern_tensor *valid_count;   /* optional: one i32 or i64, the labels that aren't ignored */
    int64_t ignore_index;             /* default -100 */
    tern_reduction reduction;         /* default TERN_REDUCE_MEAN */
    float label_smoothing;            /* 0 to 1 */
    uint64_t has_defaults;            /* set by the INIT macro */
    const tern_tensor *probabilities; /* optional: [..., V], in place of labels */
    const tern_tensor *class_weights; /* optional: [V] */
    float softcap;                    /* 0: none */
    float z_loss;
} tern_cross_entropy_args;

#define TERN_CROSS_ENTROPY_ARGS_INIT                                               \
    {                                                                              \
        sizeof(tern_cross_entropy_args), NULL, NULL, NULL, NULL, NULL, NULL, -100, \
            TERN_REDUCE_MEAN, 0, 1, NULL, NULL, 0, 0                               \
    }

TERN_API tern_status tern_cross_entropy(tern_stream *stream, const tern_cross_entropy_args *args);

/* tern_cross_entropy of the logits x weight^T + bias, and its gradients, with only a chunk of the
 * logits in scratch at a time. They are rounded to x's dtype, as is their gradient: in f16, pass
 * the loss scale as dloss. Fields that tern_cross_entropy_args has too mean the same. */
typedef struct tern_linear_cross_entropy_args {
    size_t size;
    const tern_tensor *x;      /* [T, H] */
    const tern_tensor *weight; /* [V, H], of x's dtype */
    const tern_tensor *labels; /* [T] */

    /* The other tensors are optional, and a gradient that is left out costs nothing. */
    const tern_tensor *bias, *class_weights; /* [V] */
    const tern_tensor *loss, *dloss;
    const tern_tensor *dx, *dweight, *dbias;

    int64_t ignore_index;
    /* The rows of a chunk. 0 chooses up to 4096, in at most 1 GiB if 128 rows fit that. Past four
     * chunks, or if it has another dtype than x, a 16-bit dweight is summed in f32 scratch. */
    int64_t chunk_rows;
    tern_reduction reduction;
    float label_smoothing, softcap, z_loss;
    int32_t accumulate; /* adds to dweight and dbias */
    int32_t reserved;
    uint64_t has_defaults;
} tern_linear_cross_entropy_args;

#define TERN_LINEAR_CROSS_ENTROPY_ARGS_INIT                                                     \
    {                                                                                           \
        sizeof(tern_linear_cross_entropy_args), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, \
            NULL, NULL, -100, 0, TERN_REDUCE_MEAN, 0, 0, 0, 0, 0, 1                             \
    }

TERN_API tern_status tern_linear_cross_entropy(tern_stream *stream,
                                               const tern_linear_cross_entropy_args *args);

#endif
