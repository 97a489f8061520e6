/* One AdamW step on many tensors, in place, as torch.optim.AdamW takes it:
 *
 *     g = gradient * gradient_scale * clip
 *     m = beta1 * m + (1 - beta1) * g
 *     v = beta2 * v + (1 - beta2) * g^2
 *     u = m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + epsilon)
 *     w = w * (1 - learning_rate * weight_decay) - learning_rate * u
 *
 * With sum_of_squares, the norm is sqrt(sum_of_squares) * |gradient_scale|, and clip is
 * min(1, max_norm / (norm + 1e-6)). If the sum isn't finite, the step is skipped and nothing
 * changes. Without it, clip is 1. */
#ifndef TERN_ADAMW_H
#define TERN_ADAMW_H

#include <float.h>
#include <tern/tensor.h>

typedef struct tern_adamw_args {
    size_t size;
    /* Arrays of `count` tensors, f32, f16 or bf16. The i-th of each have one shape. No memory may
     * stand twice: list tied weights once. */
    const tern_tensor *weights, *gradients, *first_moments, *second_moments;
    /* Optional, f32. The step is then taken on these, and `weights` get them rounded. An entry of
     * all zero bytes means that this weight has none. */
    const tern_tensor *master_weights;
    const float *weight_decays; /* optional: one for each tensor, instead of `weight_decay` */

    const tern_tensor *sum_of_squares;       /* optional: one f32 */
    const tern_tensor *device_learning_rate; /* optional: one f32, instead of `learning_rate` */
    /* Optional, instead of `step`: one i32 or i64, the steps taken so far. Unless the step is
     * skipped, this is incremented and then is t. */
    const tern_tensor *device_steps;
    int64_t step;          /* t, from 1. Default 1 */
    double beta1, beta2;   /* defaults 0.9 and 0.999 */
    float learning_rate;   /* default 1e-3 */
    float epsilon;         /* default 1e-8 */
    float weight_decay;    /* default 0.01 */
    float max_norm;        /* default FLT_MAX, which never clips */
    float gradient_scale;  /* default 1 */
    int32_t count;         /* of each array */
    uint64_t has_defaults; /* set by the INIT macro */
    /* Optional, instead of `device_steps`: `count` tensors like it, of one dtype. Each is its own
     * weight's, so weights that have missed steps can share a call. */
    const tern_tensor *device_step_counts;
} tern_adamw_args;

#define TERN_ADAMW_ARGS_INIT                                                                   \
    {                                                                                          \
        sizeof(tern_adamw_args), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0.9, \
            0.999, 1e-3f, 1e-8f, 0.01f, FLT_MAX, 1.0f, 0, 1, NULL                              \
    }

TERN_API tern_status tern_adamw(tern_stream *stream, const tern_adamw_args *args);

#endif
