/* Quantised weights, for products with 16-bit activations. A weight has N outputs and K inputs, and
 * each *group* of one output's inputs has a scale and perhaps a zero point:
 *
 *     w[n][k] = (value[n][k] - zero_point[n][group of k]) * scale[n][group of k]
 *
 * The scale, which for fp8 counts 256-fold, and w are each rounded to the activations' dtype. A
 * finite scale that this makes infinite is bad data. So, on NVIDIA's chips in bf16 with no zero
 * points, is one of 2^19 or more for int4, or 2^32 for fp8; there, weights and products under
 * 2^-102 lose bits.
 *
 * tern_pack_weight puts a weight into the form that suits the device, which tern_gemm takes as
 * `packed_b`. That form differs between targets and versions: make it when a model loads, and never
 * store it. */
#ifndef TERN_PACKED_H
#define TERN_PACKED_H

#include <tern/tensor.h>

typedef enum tern_weight_kind {
    TERN_INT4_WEIGHT = 1,
    TERN_INT8_WEIGHT = 2,
    TERN_FP8_WEIGHT = 3 /* e4m3, with no zero points */
} tern_weight_kind;

/* It owns nothing. Every call on the same data must describe it alike. */
typedef struct tern_packed_weight {
    size_t size;
    /* u8 [bytes], or [G, bytes] for a stack of G weights. Each is dense, and starts at a multiple
     * of 16 bytes. */
    const tern_tensor *data;
    int64_t outputs, inputs; /* N and K, from 1 to 2^30 */
    int64_t group;           /* a multiple of 32, or 0 for all K. The last group may be short */
    tern_weight_kind kind;
    tern_dtype dtype; /* of the activations: f16 or bf16 */
    int32_t has_zero_points;
    int32_t is_reordered; /* it is packed with a group_index */
} tern_packed_weight;

#define TERN_PACKED_WEIGHT_INIT \
    { sizeof(tern_packed_weight), NULL, 0, 0, 0, (tern_weight_kind)0, (tern_dtype)0, 0, 0 }

/* Of one weight, on any device: a multiple of 16. `data` isn't read. */
TERN_API tern_status tern_packed_bytes(const tern_packed_weight *weight, int64_t *bytes);

/* How a checkpoint holds a weight. P values fill an i32, the lowest bits first: 8 of int4 or 4 of
 * int8. S is the number of groups, and every quotient is rounded up.
 *
 *                              values            scale    zero_point
 *     TERN_PLAIN_WEIGHT        i8, e4m3 [N, K]   [N, S]   i8 [N, S]
 *     TERN_COMPRESSED_TENSORS  i32 [N, K / P]    [N, S]   i32 [N / P, S]
 *     TERN_GPTQ, TERN_GPTQ_V2  i32 [K / P, N]    [S, N]   i32 [S, N / P]
 *     TERN_AWQ                 i32 [K, N / 8]    [S, N]   i32 [S, N / 8]
 *
 * A plain int4 value or zero point is from -8 to 7. Packed ones are unsigned, and without zero
 * points they count from 8 or 128. TERN_GPTQ stores each word of zero points less 1 in every field.
 * A plain weight's scale and zero_point may also have one row for each 128 outputs, or one in all.
 */
typedef enum tern_weight_layout {
    TERN_PLAIN_WEIGHT = 0,
    TERN_COMPRESSED_TENSORS = 1,
    TERN_GPTQ = 2,
    TERN_GPTQ_V2 = 3,
    TERN_AWQ = 4
} tern_weight_layout;

/* For a stack, values, scale and zero_point have a leading axis of G. */
typedef struct tern_pack_weight_args {
    size_t size;
    const tern_packed_weight *packed; /* the call writes its data */
    const tern_tensor *values, *scale;
    const tern_tensor *zero_point; /* if packed has_zero_points */
    /* If packed is_reordered, which a stack can't be: i32 or i64 [K], each input's group, as in
     * GPTQ's g_idx. Each group has as many inputs as it would in order. Every product with such a
     * weight first gathers its activations, so leave out an index that rises. */
    const tern_tensor *group_index;
    tern_weight_layout layout;
    int32_t reserved;
} tern_pack_weight_args;

#define TERN_PACK_WEIGHT_ARGS_INIT \
    { sizeof(tern_pack_weight_args), NULL, NULL, NULL, NULL, NULL, TERN_PLAIN_WEIGHT, 0 }

TERN_API tern_status tern_pack_weight(tern_stream *stream, const tern_pack_weight_args *args);

/* An out of f32, f16 or bf16 gets w, so the gradient of a product's activations is tern_gemm with
 * that as b. An out of i8, or e4m3 for fp8, gets the values of TERN_PLAIN_WEIGHT. */
typedef struct tern_unpack_weight_args {
    size_t size;
    const tern_packed_weight *packed;
    const tern_tensor *out; /* [N, K], or [G, N, K] */
} tern_unpack_weight_args;

#define TERN_UNPACK_WEIGHT_ARGS_INIT \
    { sizeof(tern_unpack_weight_args), NULL, NULL }

TERN_API tern_status tern_unpack_weight(tern_stream *stream, const tern_unpack_weight_args *args);

#endif
