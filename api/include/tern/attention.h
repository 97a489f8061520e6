/* Scaled dot-product attention, in memory that is linear in the lengths:
 *
 *     x       = scale * (q[i] . k[j]),               over the keys j that query i sees
 *     s[i][j] = score(softcap * tanh(x / softcap) - slope * |j - diagonal of i|) + mask[i][j]
 *     lse[i]  = ln(exp(sink) + sum over j of exp(s[i][j]))
 *     out[i]  = sum over j of dropout(exp(s[i][j] - lse[i])) * v[j]
 *
 * Each option that isn't given drops out of that. A query that sees no key gets out 0, and its sink
 * or -infinity as lse.
 *
 *     q    [B, H, Sq, D]      k    [B, G, Sk, D]      lse  [B, H, Sq], f32
 *     out  [B, H, Sq, Dv]     v    [B, G, Sk, Dv]
 *
 * G divides H, and query head h uses K/V head h / (H / G). Where heads lie in groups, any of q,
 * out, dout and dq may have the axes G and H / G in place of H. Layouts such as sbhd and fused QKV
 * are strides. q, k, v, out and their gradients have one dtype: f32, f16 or bf16. With 16-bit q and
 * no backward, k and v may instead both be e4m3, or both e5m2. D and Dv are 1 to 512, or D to 576
 * with no backward, and Sq and Sk at most 2^28. No output may overlap another tensor. If Sq or Sk
 * is 0, no input is read.
 *
 * Each sample is a sequence, unless `query_starts` and `key_starts` pack N of them into one sample
 * (B is 1). A query sees only keys of its own sequence. Tokens after the last sequence, and keys
 * past a sequence's entry in `key_counts`, belong to none: they may hold anything, NaN too, and
 * their outputs and gradients are those of a query with no key or sink, or a key that none sees.
 *
 * In a sequence of m queries and n keys, the diagonal of query i is key i with
 * TERN_CAUSAL_TOP_LEFT, and otherwise key i + n - m. `causal` and the window count from it. */
#ifndef TERN_ATTENTION_H
#define TERN_ATTENTION_H

#include <tern/random.h>
#include <tern/rope.h>

/* Either corner hides the keys after a query's diagonal. */
typedef enum tern_causal {
    TERN_CAUSAL_NONE = 0,
    TERN_CAUSAL_TOP_LEFT = 1,    /* as PyTorch's is_causal */
    TERN_CAUSAL_BOTTOM_RIGHT = 2 /* the queries are the last of the keys, as with a cache */
} tern_causal;

#define TERN_ATTENTION_UNLIMITED (-1)

/* Stands for 1 / sqrt(D). It is the largest float. */
#define TERN_ATTENTION_DEFAULT_SCALE 3.40282347e+38f

/* An entry in a map of blocks of queries and keys. */
typedef enum tern_block_kind {
    TERN_BLOCK_HIDDEN = 0,  /* it costs no work */
    TERN_BLOCK_PARTIAL = 1, /* the mask and the mask function apply */
    TERN_BLOCK_WHOLE = 2    /* they don't: all of it is seen, and nothing is added */
} tern_block_kind;

/* The side of the blocks that tern_attention_blocks sorts. */
#define TERN_ATTENTION_BLOCK 64

/* Your own functions. Each is the body of a function in the dialect (docs/dialect.md), or NULL. It
 * can use
 *
 *     int sample, head, query, key    the sequence, the query's head, and indices in the sequence
 *     const tk_tensor *tensors        to read, with tk_get and tk_index, which check no bounds
 *     float score                     but for `mask`
 *
 * as in "return score + tk_get(tensors[0], tk_index(tensors[0], head, key, 0, 0));". It may be
 * called for any query and key of a sequence, hidden ones too. Each text is compiled once. */
typedef struct tern_attention_functions {
    size_t size;
    const char *score;          /* returns the new score, a float */
    const char *derivative;     /* returns that of the new score by `score`. Backward needs it */
    const char *mask;           /* returns whether the query sees the key */
    const tern_tensor *tensors; /* an array of up to 4, of any dtype. They have no gradients */
    int32_t tensor_count;
    int32_t reserved;
} tern_attention_functions;

#define TERN_ATTENTION_FUNCTIONS_INIT \
    { sizeof(tern_attention_functions), NULL, NULL, NULL, NULL, 0, 0 }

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

    /* A tern_block_kind for each block, u8; or bool, where true is partial. It broadcasts to
     * [B, H, Sq / block_queries, Sk / block_keys], rounded up. Keys that it hides are as those that
     * `mask` does. Without it, each call makes its own from the mask and the mask function. */
    const tern_tensor *blocks;
    int32_t block_queries, block_keys; /* any sizes. 0 stands for TERN_ATTENTION_BLOCK */

    const tern_tensor *alibi_slopes; /* floats that broadcast to [B, H], or [N, H] if packed */
    const tern_tensor *sinks;        /* [H], floats */
    const tern_attention_functions *functions;

    /* [B, M], or [N, M] if packed, i32 or i64. k and v are then pools of P pages of any size,
     * [P, G, page, D], and Sk is M * page. Key j of a sequence lies in the page that entry j / page
     * of its row names. Packed queries need no key_starts then, and each sequence's keys count from
     * 0 in a mask. What no sequence has may hold anything. An entry out of range matters only to a
     * query that sees one of its keys: its outputs are NaN, as its sequence's gradients may be. */
    const tern_tensor *page_table;

    /* Both or neither: [B, G, Sn, D] and [B, G, Sn, Dv]. They are first written into k and v,
     * behind each sequence's `key_counts` keys, and are then its last keys. If packed, there is one
     * for each query. key_counts must be given, and doesn't change. Backward doesn't write them
     * again. */
    const tern_tensor *new_k, *new_v;
    /* Rotates q and new_k, where Sn is Sq, before all else. It gives the angles and the options,
     * and no other tensor but perhaps `positions`. Without those, a token's position is its key's
     * index.
     */
    const tern_rope_args *rope;

    float softcap; /* 0 for none */
    /* A sequence's results then don't depend, in any bit, on the other sequences of the call, nor
     * on how many of its queries the call has. Few queries with many keys take longer. Backward is
     * then deterministic. */
    int32_t batch_invariant;

    /* For k and v of e4m3 or e5m2: f32 that broadcast to [G], and 1 if left out. A key is its
     * elements times its head's scale. New keys are divided by it, and saturate. */
    const tern_tensor *k_scale, *v_scale;
} tern_attention_args;

#define TERN_ATTENTION_ARGS_INIT                                                                   \
    {                                                                                              \
        sizeof(tern_attention_args), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,   \
            0, TERN_ATTENTION_UNLIMITED, TERN_ATTENTION_UNLIMITED, TERN_ATTENTION_DEFAULT_SCALE,   \
            TERN_CAUSAL_NONE, 1, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, \
            NULL                                                                                   \
    }

TERN_API tern_status tern_attention(tern_stream *stream, const tern_attention_args *args);

/* Sorts the blocks of a mask and a mask function, on the device, for any number of calls. */
typedef struct tern_attention_blocks_args {
    size_t size;
    const tern_tensor *mask;                   /* broadcasts to [B, H, queries, keys] */
    const tern_attention_functions *functions; /* either may be NULL */
    /* [B, H, queries / 64, keys / 64], rounded up, u8. Give B or H as 1 if nothing depends on it.
     */
    const tern_tensor *blocks;
    int64_t queries, keys;
} tern_attention_blocks_args;

#define TERN_ATTENTION_BLOCKS_ARGS_INIT \
    { sizeof(tern_attention_blocks_args), NULL, NULL, NULL, 0, 0 }

TERN_API tern_status tern_attention_blocks(tern_stream *stream,
                                           const tern_attention_blocks_args *args);

typedef struct tern_attention_backward_args {
    size_t size;
    /* The forward call's arguments, with out and lse as it wrote them. */
    const tern_attention_args *forward;
    const tern_tensor *dout;
    const tern_tensor *dlse; /* optional, f32 */
    /* With pages, dk and dv are [B, G, Sk, D], or [N, G, Sk, D]: each sequence's own, in order,
     * since sequences may share pages. They are those of the keys as k holds them, rotated. */
    const tern_tensor *dq, *dk, *dv;
    /* By default dq is summed by atomic additions, and its last bits may differ from run to run.
     * This takes a second pass for it instead. dk and dv always repeat. */
    int32_t deterministic;
    int32_t reserved;
    /* Optional, floats, in the shapes of a float mask and of the sinks. Where the mask is
     * broadcast, dmask is summed as dq is. */
    const tern_tensor *dmask, *dsinks;
} tern_attention_backward_args;

#define TERN_ATTENTION_BACKWARD_ARGS_INIT \
    { sizeof(tern_attention_backward_args), NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL }

TERN_API tern_status tern_attention_backward(tern_stream *stream,
                                             const tern_attention_backward_args *args);

#endif
