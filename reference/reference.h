/* Checks a call's results against plain f64 C. Tests and tern-bench both use it. It is built on
 * the public API alone, and shares no index or mask code with the library.
 *
 *     ref_expectation *expected = ref_expect_rope(stream, &args);   reads the inputs
 *     tern_rope(stream, &args);
 *     const char *wrong = ref_verify(expected);                     reads the outputs
 *
 * Views may be small windows of huge tensors: only their elements are read. A failure to allocate
 * or to copy ends the process with a message. */
#ifndef TERN_REFERENCE_REFERENCE_H
#define TERN_REFERENCE_REFERENCE_H

#include <tern/tern.h>

typedef struct ref_expectation ref_expectation;

ref_expectation *ref_expect_rope(tern_stream *stream, const tern_rope_args *args);
ref_expectation *ref_expect_rope_backward(tern_stream *stream, const tern_rope_backward_args *args);

ref_expectation *ref_expect_activation(tern_stream *stream, const tern_activation_args *args);
ref_expectation *ref_expect_activation_backward(tern_stream *stream,
                                                const tern_activation_backward_args *args);
ref_expectation *ref_expect_swiglu(tern_stream *stream, const tern_swiglu_args *args);
ref_expectation *ref_expect_swiglu_backward(tern_stream *stream,
                                            const tern_swiglu_backward_args *args);

ref_expectation *ref_expect_add(tern_stream *stream, const tern_add_args *args);
ref_expectation *ref_expect_add_backward(tern_stream *stream, const tern_add_backward_args *args);
ref_expectation *ref_expect_multiply(tern_stream *stream, const tern_multiply_args *args);
ref_expectation *ref_expect_multiply_backward(tern_stream *stream,
                                              const tern_multiply_backward_args *args);
ref_expectation *ref_expect_scale(tern_stream *stream, const tern_scale_args *args);
ref_expectation *ref_expect_increment(tern_stream *stream, const tern_increment_args *args);

ref_expectation *ref_expect_fill(tern_stream *stream, const tern_fill_args *args);
ref_expectation *ref_expect_copy(tern_stream *stream, const tern_copy_args *args);
ref_expectation *ref_expect_concatenate(tern_stream *stream, const tern_concatenate_args *args);
ref_expectation *ref_expect_concatenate_backward(tern_stream *stream,
                                                 const tern_concatenate_backward_args *args);

ref_expectation *ref_expect_dropout(tern_stream *stream, const tern_dropout_args *args);
ref_expectation *ref_expect_random_fill(tern_stream *stream, const tern_random_fill_args *args);

ref_expectation *ref_expect_sum(tern_stream *stream, const tern_sum_args *args);
ref_expectation *ref_expect_sum_backward(tern_stream *stream, const tern_sum_backward_args *args);
ref_expectation *ref_expect_argmax(tern_stream *stream, const tern_argmax_args *args);
ref_expectation *ref_expect_sample(tern_stream *stream, const tern_sample_args *args);
ref_expectation *ref_expect_sum_of_squares(tern_stream *stream,
                                           const tern_sum_of_squares_args *args);

ref_expectation *ref_expect_layer_norm(tern_stream *stream, const tern_norm_args *args);
ref_expectation *ref_expect_rms_norm(tern_stream *stream, const tern_norm_args *args);
ref_expectation *ref_expect_layer_norm_backward(tern_stream *stream,
                                                const tern_norm_backward_args *args);
ref_expectation *ref_expect_rms_norm_backward(tern_stream *stream,
                                              const tern_norm_backward_args *args);

ref_expectation *ref_expect_quantize(tern_stream *stream, const tern_quantize_args *args);

ref_expectation *ref_expect_softmax(tern_stream *stream, const tern_softmax_args *args);
ref_expectation *ref_expect_softmax_backward(tern_stream *stream,
                                             const tern_softmax_backward_args *args);
ref_expectation *ref_expect_cross_entropy(tern_stream *stream, const tern_cross_entropy_args *args);
ref_expectation *ref_expect_linear_cross_entropy(tern_stream *stream,
                                                 const tern_linear_cross_entropy_args *args);

ref_expectation *ref_expect_embedding(tern_stream *stream, const tern_embedding_args *args);
ref_expectation *ref_expect_embedding_backward(tern_stream *stream,
                                               const tern_embedding_backward_args *args);
ref_expectation *ref_expect_scatter(tern_stream *stream, const tern_scatter_args *args);
ref_expectation *ref_expect_scatter_backward(tern_stream *stream,
                                             const tern_scatter_backward_args *args);

ref_expectation *ref_expect_route(tern_stream *stream, const tern_route_args *args);
ref_expectation *ref_expect_route_backward(tern_stream *stream,
                                           const tern_route_backward_args *args);
ref_expectation *ref_expect_dispatch(tern_stream *stream, const tern_dispatch_args *args);
ref_expectation *ref_expect_combine(tern_stream *stream, const tern_combine_args *args);
ref_expectation *ref_expect_combine_backward(tern_stream *stream,
                                             const tern_combine_backward_args *args);

ref_expectation *ref_expect_gemm(tern_stream *stream, const tern_gemm_args *args);
ref_expectation *ref_expect_pack_weight(tern_stream *stream, const tern_pack_weight_args *args);
/* `made_by` is the call that packed the weight. Only this shows whether that one was right. */
ref_expectation *ref_expect_unpack_weight(tern_stream *stream, const tern_unpack_weight_args *args,
                                          const tern_pack_weight_args *made_by);

ref_expectation *ref_expect_attention(tern_stream *stream, const tern_attention_args *args);
ref_expectation *ref_expect_attention_backward(tern_stream *stream,
                                               const tern_attention_backward_args *args);
ref_expectation *ref_expect_attention_blocks(tern_stream *stream,
                                             const tern_attention_blocks_args *args);

/* Attention's diagonal and dropout depend on positions, so a window must say where it starts in
 * the whole call, which may not be packed, or have key counts, pages or a map of blocks. */
typedef struct {
    const tern_attention_args *whole;
    int64_t sample, head, query, key;
} ref_attention_origin;

/* A window holds some queries and every key that they see; in backward its dk and dv are NULL. Or
 * it holds some keys and every query that sees them; then dq is NULL, and out and lse are trusted.
 */
ref_expectation *ref_expect_attention_window(tern_stream *stream, const tern_attention_args *args,
                                             ref_attention_origin origin);
ref_expectation *ref_expect_attention_backward_window(tern_stream *stream,
                                                      const tern_attention_backward_args *args,
                                                      ref_attention_origin origin);

ref_expectation *ref_expect_adamw(tern_stream *stream, const tern_adamw_args *args);

/* Frees the expectation. Returns NULL if every output is right, else a description of the first
 * wrong element, valid until this thread's next call. */
const char *ref_verify(ref_expectation *expected);

#endif
