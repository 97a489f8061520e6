/* The parameters of map.tk and map_many.tk, which the host includes too. */
#ifndef TK_ELEMENTWISE_MAP_PARAMS_H
#define TK_ELEMENTWISE_MAP_PARAMS_H

#include "common/layout.h"

/* Each formula's operands, in order. */
enum {
    MAP_FILL,                /* out */
    MAP_COPY,                /* x, out */
    MAP_INCREMENT,           /* counter */
    MAP_SCALE,               /* x, out */
    MAP_ADD,                 /* a, b, out */
    MAP_MULTIPLY,            /* a, b, out */
    MAP_ACTIVATION,          /* x, out */
    MAP_ACTIVATION_BACKWARD, /* x, dout, dx */
    MAP_SWIGLU,              /* gate, up, out */
    MAP_SWIGLU_BACKWARD,     /* gate, up, dout, dgate, dup */
    MAP_ADAMW,   /* weight, gradient, m, v, the rounded weight; `extra` is adamw_factors */
    MAP_SQUARES, /* x; only in map_many.tk, where `extra` gets each group's sum */
    /* These draw by position, and `extra` is the device's counter. */
    MAP_DROPOUT, /* x, out */
    MAP_UNIFORM, /* out */
    MAP_NORMAL   /* out */
};

enum { MAP_OPERANDS = 5 };

typedef struct {
    i64 extra;   /* its offset */
    i64 integer; /* a fill's value, an increment, dropout's threshold, or which factors are AdamW's
                  */
    u64 key, first_row;
    float scale, shift;
} map_constants;

typedef struct {
    tk_row_axes axes;
    tk_rows operands[MAP_OPERANDS];
    tk_divisor row_runs;
    i64 width, runs;
    map_constants constants;
} map_params;

/* OpenCL can't take pointers from memory, and promises only 1024 bytes of arguments. */
enum { MAP_MANY_BUFFERS = 40, MAP_MANY_SETS = 16 };

typedef struct {
    i64 offsets[MAP_MANY_BUFFERS]; /* set by set */
    i64 counts[MAP_MANY_SETS];
    i32 first_groups[MAP_MANY_SETS];
    float scales[MAP_MANY_SETS];
    i32 integers[MAP_MANY_SETS];
    map_constants constants;
} map_many_params;

/* What adamw_factors.tk works out once for each count of steps, as places in an array of floats. */
enum {
    ADAMW_SKIPS,
    ADAMW_RATE,
    ADAMW_GRADIENT,
    ADAMW_STEP,
    ADAMW_ROOT_CORRECTION,
    ADAMW_EPSILON,
    ADAMW_BETA1,
    ADAMW_REST1,
    ADAMW_BETA2,
    ADAMW_REST2,
    ADAMW_FACTORS
};

typedef struct {
    i64 factors, sum_of_squares, rate_at, steps_at[MAP_MANY_BUFFERS]; /* offsets */
    i64 step;
    float beta[2], rest[2], log_beta[2]; /* rest is 1 - beta, which f32 couldn't work out well */
    float rate, epsilon, max_norm, gradient_scale;
} adamw_params;

#endif
