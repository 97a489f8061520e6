/* What a mixture of experts needs around its grouped products. T tokens each go to K of E experts:
 *
 *     tern_route      logits                 ->  indices, weights
 *     tern_dispatch   indices, x             ->  rows, group_ends, places
 *     tern_gemm       rows, group_ends       ->  the experts' rows
 *     tern_combine    rows, places, weights  ->  out
 *
 * Data is f32, f16 or bf16 in any mix, and integers are i32 or i64. E is from 1 to 8192, and T K is
 * under 2^31. An index or a place out of range is bad data: see tern_stream_wait. */
#ifndef TERN_EXPERTS_H
#define TERN_EXPERTS_H

#include <tern/tensor.h>

/* The K largest logits of each token, the largest first, and their shares of the softmax of all E.
 * The first of equals wins. A token with a NaN gets K different experts, and weights of NaN. */
typedef struct tern_route_args {
    size_t size;
    const tern_tensor *logits;            /* [T, E] */
    const tern_tensor *indices, *weights; /* outputs: [T, K], with K from 1 to E */
    int32_t renormalize;                  /* divide each token's weights by their sum */
    int32_t reserved;
} tern_route_args;

#define TERN_ROUTE_ARGS_INIT \
    { sizeof(tern_route_args), NULL, NULL, NULL, 0, 0 }

TERN_API tern_status tern_route(tern_stream *stream, const tern_route_args *args);

typedef struct tern_route_backward_args {
    size_t size;
    const tern_tensor *logits, *indices; /* as tern_route had and gave them */
    const tern_tensor *dweights, *dlogits;
    int32_t renormalize;
    int32_t reserved;
} tern_route_backward_args;

#define TERN_ROUTE_BACKWARD_ARGS_INIT \
    { sizeof(tern_route_backward_args), NULL, NULL, NULL, NULL, 0, 0 }

TERN_API tern_status tern_route_backward(tern_stream *stream, const tern_route_backward_args *args);

/* Sorts the pairs (t, k) by expert, and keeps the order of each expert's. Pairs with a bad index go
 * past the last end. The gradient of x is tern_combine of the rows' gradient, with no weights. */
typedef struct tern_dispatch_args {
    size_t size;
    const tern_tensor *indices;    /* [T, K], from tern_route or any other router */
    const tern_tensor *group_ends; /* output: [E], where each expert's rows end */
    const tern_tensor *places;     /* output: [T, K], each pair's row */
    /* Both or neither: x is [T, C], and rows [T K, C] gets rows[places[t, k]] = x[t]. */
    const tern_tensor *x, *rows;
} tern_dispatch_args;

#define TERN_DISPATCH_ARGS_INIT \
    { sizeof(tern_dispatch_args), NULL, NULL, NULL, NULL, NULL }

TERN_API tern_status tern_dispatch(tern_stream *stream, const tern_dispatch_args *args);

/* out[t] = residual[t] + the sum over k of weights[t, k] * rows[places[t, k]]. A token with a bad
 * place gets NaN. */
typedef struct tern_combine_args {
    size_t size;
    const tern_tensor *rows;     /* [T K, C] */
    const tern_tensor *places;   /* [T, K] */
    const tern_tensor *out;      /* [T, C] */
    const tern_tensor *weights;  /* optional: [T, K] */
    const tern_tensor *residual; /* optional: [T, C]. out may be the very same view */
} tern_combine_args;

#define TERN_COMBINE_ARGS_INIT \
    { sizeof(tern_combine_args), NULL, NULL, NULL, NULL, NULL }

TERN_API tern_status tern_combine(tern_stream *stream, const tern_combine_args *args);

/* Both outputs are optional. Places must all differ, as tern_dispatch's do. The residual's gradient
 * is dout itself. */
typedef struct tern_combine_backward_args {
    size_t size;
    const tern_tensor *dout, *places;
    const tern_tensor *weights; /* if the forward call had them */
    const tern_tensor *rows;    /* for dweights. drows may be the very same view */
    const tern_tensor *drows, *dweights;
} tern_combine_backward_args;

#define TERN_COMBINE_BACKWARD_ARGS_INIT \
    { sizeof(tern_combine_backward_args), NULL, NULL, NULL, NULL, NULL, NULL }

TERN_API tern_status tern_combine_backward(tern_stream *stream,
                                           const tern_combine_backward_args *args);

#endif
