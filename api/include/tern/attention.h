/* Scaled dot-product attention, in memory that is linear in the lengths:
 *
 *     s[i][j] = scale * (q[i] . k[j]) + mask[i][j],  over the keys j that query i sees
 *     lse[i]  = ln(sum over j of exp(s[i][j]))
 *     out[i]  = sum over j of dropout(exp(s[i][j] - lse[i])) * v[j]
 *
 * A query that sees no key gets out 0 and lse -infinity.
 *
 *     q    [B, H, Sq, D]      k    [B, G, Sk, D]      lse  [B, H, Sq], f32
 *     out  [B, H, Sq, Dv]     v    [B, G, Sk, Dv]
 *
 * G divides H, and query head h uses K/V head h / (H / G). Where heads lie in groups, any of q,
 * out, dout and dq may have the axes G and H / G in place of H. Layouts such as sbhd and fused QKV
 * are strides. q, k, v, out and their gradients have one dtype: f32, f16 or bf16. D and Dv are 1 to
 * 256, and Sq and Sk at most 2^28. No output may overlap another tensor. If Sq or Sk is 0, no input
 * is read.
 *
 * Each sample is a sequence, unless `query_starts` and `key_starts` pack N of them into one sample
 * (B is 1). A query sees only keys of its own sequence. Tokens after the last sequence, and keys
 * past a sequence's entry in `key_counts`, belong to none: they may hold anything, NaN too, and
 * their outputs and gradients are those of a query that sees no key, or a key that none sees.
 *
 * In a sequence of m queries and n keys, the diagonal of query i is key i with
 * TERN_CAUSAL_TOP_LEFT, and otherwise key i + n - m. `causal` and the window count from it. */
#ifndef TERN_ATTENTION_H
#define TERN_ATTENTION_H

#include <tern/random.h>

/* Either corner hides the keys after a query's diagonal. */
typedef enum tern_causal {
    TERN_CAUSAL_NONE = 0,
    TERN_CAUSAL_TOP_LEFT = 1,    /* as PyTorch's is_causal */
    TERN_CAUSAL_BOTTOM_RIGHT = 2 /* the queries are the last of the keys, as with a cache */
} tern_causal;

#define TERN_ATTENTION_UNLIMITED (-1)

/* Stands for 1 / sqrt(D). It is the largest float. */
#define TERN_ATTENTION_DEFAULT_SCALE 3.40282347e+38f

typedef struct tern_attention_args {
    size_t size;
    const tern_tensor *q, *k, *v, *out;

    /* All the rest are optional. */
    const tern_tensor *lse; /* an output, which backward needs */
    /* Broadcasts to [B, H, Sq, Sk]. A bool mask hides a key where it is false. A float one is added
     * to the scores, and hides a key where it is -infinity. A key that the mask hides from all the
     * queries of its K/V head may hold anything. */
    const tern_tensor *mask;
    /* Both or neither: [N + 1], i32 or i64, rising from 0 to at most Sq and Sk. If either doesn't,
     * every output is NaN. */
    const tern_tensor *query_starts, *key_starts;
    /* [B], or [N] if packed, i32 or i64: how many of a sequence's keys exist. A count that is
     * negative or too large makes all of its sequence's outputs NaN. */
    const tern_tensor *key_counts;

    /* Drops the weights that tern_dropout would, on [B, H, Sq, Sk], except that a packed key's
     * column is its index in its sequence. */
    const tern_randomness *randomness;
    double dropout_rate; /* 0 to 1 */
    /* The most keys that a query sees before its diagonal, and after it. A causal window of W keys
     * is window_left = W - 1. Default TERN_ATTENTION_UNLIMITED */
    int64_t window_left, window_right;
    float scale; /* default TERN_ATTENTION_DEFAULT_SCALE */
    tern_causal causal;
    uint64_t has_defaults; /* set by the INIT macro */
} tern_attention_args;

#define TERN_ATTENTION_ARGS_INIT                                                                 \
    {                                                                                            \
        sizeof(tern_attention_args), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, \
            0, TERN_ATTENTION_UNLIMITED, TERN_ATTENTION_UNLIMITED, TERN_ATTENTION_DEFAULT_SCALE, \
            TERN_CAUSAL_NONE, 1                                                                  \
    }

TERN_API tern_status tern_attention(tern_stream *stream, const tern_attention_args *args);

/* The mask has no gradient. */
typedef struct tern_attention_backward_args {
    size_t size;
    /* The forward call's arguments, with out and lse as it wrote them. */
    const tern_attention_args *forward;
    const tern_tensor *dout;
    const tern_tensor *dlse; /* optional, f32 */
    const tern_tensor *dq, *dk, *dv;
    /* By default dq is summed by atomic additions, and its last bits may differ from run to run.
     * This takes a second pass for it instead. dk and dv always repeat. */
    int32_t deterministic;
    int32_t reserved;
} tern_attention_backward_args;

#define TERN_ATTENTION_BACKWARD_ARGS_INIT \
    { sizeof(tern_attention_backward_args), NULL, NULL, NULL, NULL, NULL, NULL, 0, 0 }

TERN_API tern_status tern_attention_backward(tern_stream *stream,
                                             const tern_attention_backward_args *args);

#endif
