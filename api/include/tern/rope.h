/* Rotary position embedding, of one tensor or of Q, K and V in one launch.
 *
 * The first R channels of each head form pairs (a, b), and the rest are copied:
 *     out[a] = x[a] * cos[a] - x[b] * sin[a]
 *     out[b] = x[b] * cos[b] + x[a] * sin[b]
 *
 * Tensors are [B, H, S, D], or [B, G, H / G, S, D] where heads lie in groups. Layouts such as sbhd
 * and fused QKV are strides. All have one dtype (f32, f16 or bf16) and the same B and S; Q and K
 * have the same D. Any of the three may be left out. V is copied and never rotated.
 *
 * An output may have a multiple of its input's heads: each head is then repeated, so that output
 * head h comes from input head h / copies. An output may be the very view that its input is, to
 * work in place. Otherwise it overlaps no other tensor.
 *
 * Give exactly one source of angles:
 *     cos and sin   [P, W] or [B, P, W], any values, f32, f16 or bf16
 *     angles        [P, W] or [B, P, W], in radians, f32, f16 or bf16
 *     frequencies   [R / 2], f32: the angle is position * frequency, in f32
 * W is R, with an entry for each channel, or R / 2, with one for each pair. A token's position
 * picks its row of a table, and must be in [0, P). A table's B may be 1.
 *
 * A token's position is first_position plus either
 *     positions     [S] or [B, S] (B may be 1), i32 or i64, or
 *     its index in its sequence, plus that sequence's entry in `offsets`, i32 or i64, if given.
 * Each sample is a sequence, unless `sequence_starts` packs N of them into one sample (B is 1):
 * [N + 1], i32 or i64, rising from 0 to at most S. Tokens after the last sequence become zeros. */
#ifndef TERN_ROPE_H
#define TERN_ROPE_H

#include <tern/tensor.h>

typedef enum tern_rope_pairs {
    TERN_ROPE_HALF_SPLIT = 0, /* channel i with i + R / 2, as in Llama and GPT-NeoX */
    TERN_ROPE_ADJACENT = 1    /* channel 2i with 2i + 1, as in GPT-J */
} tern_rope_pairs;

#define TERN_ROPE_WHOLE_HEAD (-1)

typedef struct tern_rope_args {
    size_t size;
    const tern_tensor *q, *k, *v;
    const tern_tensor *q_out, *k_out, *v_out;
    const tern_tensor *cos, *sin, *angles, *frequencies;
    const tern_tensor *positions, *offsets, *sequence_starts;
    int64_t first_position;
    int64_t rotated; /* R, even. Default TERN_ROPE_WHOLE_HEAD */
    tern_rope_pairs pairs;
    float scale;           /* multiplies cos and sin. Default 1 */
    uint64_t has_defaults; /* set by the INIT macro */
} tern_rope_args;

#define TERN_ROPE_ARGS_INIT                                                                       \
    {                                                                                             \
        sizeof(tern_rope_args), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, \
            NULL, NULL, 0, TERN_ROPE_WHOLE_HEAD, TERN_ROPE_HALF_SPLIT, 1.0f, 1                    \
    }

TERN_API tern_status tern_rope(tern_stream *stream, const tern_rope_args *args);

typedef struct tern_rope_backward_args {
    size_t size;
    /* The forward call's arguments. Its outputs are not used, and its q and k only for dcos and
     * dsin, for which they must still hold the values from before the rotation. */
    const tern_rope_args *forward;
    /* The outputs' gradients. One left out counts as zeros. */
    const tern_tensor *dq_out, *dk_out, *dv_out;
    /* The inputs' gradients: repeated heads are summed. Each may be its d*_out, to work in place.
     */
    const tern_tensor *dq, *dk, *dv;
    /* Optional, both or neither: shaped as cos, in any float dtype. Every row is written. */
    const tern_tensor *dcos, *dsin;
    int32_t accumulate; /* add to dcos and dsin instead of overwriting them */
    int32_t reserved;
} tern_rope_backward_args;

#define TERN_ROPE_BACKWARD_ARGS_INIT \
    { sizeof(tern_rope_backward_args), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0 }

TERN_API tern_status tern_rope_backward(tern_stream *stream, const tern_rope_backward_args *args);

typedef enum tern_rope_scaling {
    TERN_ROPE_DEFAULT = 0,
    TERN_ROPE_LINEAR = 1,
    TERN_ROPE_DYNAMIC = 2,
    TERN_ROPE_LLAMA3 = 3,
    TERN_ROPE_YARN = 4,
    TERN_ROPE_LONGROPE = 5,
    TERN_ROPE_PROPORTIONAL = 6
} tern_rope_scaling;

/* A field of tern_rope_frequencies_args that a model's configuration doesn't have. */
#define TERN_ROPE_UNSET (-1)

/* Fields have the names and meanings of a Hugging Face configuration. */
typedef struct tern_rope_frequencies_args {
    size_t size;
    tern_rope_scaling scaling;
    int32_t truncate; /* yarn. Default 1 */
    int64_t head_dim;
    int64_t max_position_embeddings;          /* dynamic, and a default for the next */
    int64_t original_max_position_embeddings; /* llama3, yarn, longrope */
    int64_t length;                           /* dynamic, longrope: the largest position + 1 */
    double theta;                             /* default 10000 */
    double partial_rotary_factor;             /* default 1 */
    double factor;
    double attention_factor;                  /* yarn, longrope */
    double low_freq_factor, high_freq_factor; /* llama3. Defaults 1 and 4 */
    double beta_fast, beta_slow;              /* yarn. Defaults 32 and 1 */
    double mscale, mscale_all_dim;            /* yarn */
    const double *short_factor,
        *long_factor; /* longrope: `factor_count` of each, one for each pair */
    int64_t factor_count;
    uint64_t has_defaults; /* set by the INIT macro */
} tern_rope_frequencies_args;

#define TERN_ROPE_FREQUENCIES_ARGS_INIT                                                  \
    {                                                                                    \
        sizeof(tern_rope_frequencies_args), TERN_ROPE_DEFAULT, 1, 0, TERN_ROPE_UNSET,    \
            TERN_ROPE_UNSET, 0, 10000, 1, TERN_ROPE_UNSET, TERN_ROPE_UNSET, 1, 4, 32, 1, \
            TERN_ROPE_UNSET, TERN_ROPE_UNSET, NULL, NULL, 0, 1                           \
    }

/* Runs on the host. `frequencies` has room for head_dim / 2 and gets `rotated` / 2 of them. Pass
 * them, with `rotated` and `scale`, to tern_rope. */
TERN_API tern_status tern_rope_frequencies(const tern_rope_frequencies_args *args,
                                           float *frequencies, int64_t *rotated, float *scale);

#endif
