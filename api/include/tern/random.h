/* Dropout and random fills. A draw is a function of a tern_randomness and the element's logical
 * position alone, so it is the same on every backend and target, and for any strides. docs/ops.md
 * defines the function. */
#ifndef TERN_RANDOM_H
#define TERN_RANDOM_H

#include <tern/tensor.h>

typedef struct tern_randomness {
    size_t size;
    uint64_t seed;
    uint64_t counter;                  /* the training step */
    const tern_tensor *device_counter; /* optional: one i32 or i64, which is added to `counter` */
    uint64_t site;                     /* which of a step's calls this is */
    /* The samples that come before this tensor's axis 0, so that data-parallel ranks draw what one
     * device would. A tensor of rank 0 or 1 is one sample. */
    int64_t sample_offset;
} tern_randomness;

#define TERN_RANDOMNESS_INIT \
    { sizeof(tern_randomness), 0, 0, NULL, 0, 0 }

/* Multiplies each element by 0 with probability `rate`, and divides the rest by 1 - rate. x and out
 * are floats of one shape, and may be the very same view. No mask is stored: backward is the same
 * call on the gradient, with the same randomness. */
typedef struct tern_dropout_args {
    size_t size;
    const tern_tensor *x, *out;
    const tern_randomness *randomness;
    double rate; /* 0 to 1 */
} tern_dropout_args;

#define TERN_DROPOUT_ARGS_INIT \
    { sizeof(tern_dropout_args), NULL, NULL, NULL, 0 }

TERN_API tern_status tern_dropout(tern_stream *stream, const tern_dropout_args *args);

typedef enum tern_distribution {
    TERN_UNIFORM = 0, /* on [0, 1) */
    TERN_NORMAL = 1   /* mean 0, deviation 1 */
} tern_distribution;

/* out = shift + scale * draw, in f32, then rounded to out's float dtype. */
typedef struct tern_random_fill_args {
    size_t size;
    const tern_tensor *out;
    const tern_randomness *randomness;
    tern_distribution distribution;
    float scale, shift;
    int32_t reserved;
    uint64_t has_defaults; /* set by the INIT macro */
} tern_random_fill_args;

#define TERN_RANDOM_FILL_ARGS_INIT \
    { sizeof(tern_random_fill_args), NULL, NULL, TERN_UNIFORM, 1.0f, 0, 0, 1 }

TERN_API tern_status tern_random_fill(tern_stream *stream, const tern_random_fill_args *args);

#endif
