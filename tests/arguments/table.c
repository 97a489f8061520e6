#include "tests/arguments/table.h"

#include <math.h>
#include <stdio.h>

/* Of the struct that ARGS names. */
#define MEMBER(field, ...) \
    { #field, offsetof(ARGS, field), sizeof((ARGS *)0)->field, __VA_ARGS__ }
#define ONE(field, roles) MEMBER(field, .kind = TENSOR, .traits = (roles))
#define MANY(field, roles) MEMBER(field, .kind = TENSORS, .traits = (roles))
#define REAL_IN(field, least, most) MEMBER(field, .kind = REAL, .low = (least), .high = (most))
#define WHOLE_IN(field, least, most) MEMBER(field, .kind = WHOLE, .low = (least), .high = (most))
#define INNER(field, layout, roles) \
    MEMBER(field, .kind = NESTED, .traits = (roles), .nested = &(layout))
#define TEXT_OF(field) MEMBER(field, .kind = TEXT)
#define FINITE(field) REAL_IN(field, -FLT_MAX, FLT_MAX)
#define ANY_WHOLE(field) WHOLE_IN(field, -INFINITY, INFINITY)
#define RESERVED WHOLE_IN(reserved, 0, 0)
#define HAS_DEFAULTS ANY_WHOLE(has_defaults)
#define ACTIVATION WHOLE_IN(activation, TERN_IDENTITY, TERN_SILU)
#define RANDOMNESS INNER(randomness, randomness_layout, 0)
#define LIST_COUNT WHOLE_IN(count, 0, INFINITY)
#define AXIS WHOLE_IN(axis, -TERN_MAX_RANK, TERN_MAX_RANK - 1)

#define LAYOUT(name, init, ...)                                               \
    static const ARGS name##_defaults = init;                                 \
    static const args_layout name##_layout = {sizeof(ARGS), &name##_defaults, \
                                              (const member[]){__VA_ARGS__, {0}}}

enum { MAP_IN = FLOATS | PLACE_1, MAP_OUT = MAP_IN | OUT | FREE };
enum { HEADS = FLOATS | ALIKE_1 | LEADS, GRADIENT = HEADS | OPTIONAL | FREE };

#define ARGS tern_randomness
LAYOUT(randomness, TERN_RANDOMNESS_INIT, ANY_WHOLE(seed), ANY_WHOLE(counter),
       ONE(device_counter, INDICES | OPTIONAL | SINGLE), ANY_WHOLE(site),
       WHOLE_IN(sample_offset, 0, INFINITY));
#undef ARGS
#define ARGS tern_activation_args
LAYOUT(activation, TERN_ACTIVATION_ARGS_INIT, ONE(x, MAP_IN), ONE(out, MAP_OUT), ACTIVATION,
       RESERVED);
#undef ARGS
#define ARGS tern_activation_backward_args
LAYOUT(activation_backward, TERN_ACTIVATION_BACKWARD_ARGS_INIT, ONE(x, MAP_IN), ONE(dout, MAP_IN),
       ONE(dx, MAP_OUT), ACTIVATION, RESERVED);
#undef ARGS
#define ARGS tern_swiglu_args
LAYOUT(swiglu, TERN_SWIGLU_ARGS_INIT, ONE(gate, MAP_IN), ONE(up, MAP_IN), ONE(out, MAP_OUT));
#undef ARGS
#define ARGS tern_swiglu_backward_args
LAYOUT(swiglu_backward, TERN_SWIGLU_BACKWARD_ARGS_INIT, ONE(gate, MAP_IN), ONE(up, MAP_IN),
       ONE(dout, MAP_IN), ONE(dgate, MAP_IN | OUT), ONE(dup, MAP_IN | OUT));
#undef ARGS
#define ARGS tern_adamw_args
LAYOUT(adamw, TERN_ADAMW_ARGS_INIT, MANY(weights, FLOATS | OUT | LEADS), MANY(gradients, FLOATS),
       MANY(first_moments, FLOATS | OUT), MANY(second_moments, FLOATS | OUT),
       MANY(master_weights, F32 | OUT | OPTIONAL),
       MEMBER(weight_decays, .kind = REALS, .low = 0, .high = FLT_MAX),
       ONE(sum_of_squares, F32 | OPTIONAL | SINGLE),
       ONE(device_learning_rate, F32 | OPTIONAL | SINGLE),
       ONE(device_steps, INDICES | OUT | OPTIONAL | SINGLE), WHOLE_IN(step, 1, INFINITY),
       REAL_IN(beta1, 0, 1 - 0x1p-53), REAL_IN(beta2, 0, 1 - 0x1p-53),
       REAL_IN(learning_rate, 0, FLT_MAX), REAL_IN(epsilon, 0, FLT_MAX),
       REAL_IN(weight_decay, 0, FLT_MAX), REAL_IN(max_norm, 0, INFINITY), FINITE(gradient_scale),
       LIST_COUNT, HAS_DEFAULTS, MANY(device_step_counts, INDICES | OUT | OPTIONAL | SINGLE));
#undef ARGS
#define ARGS tern_add_args
LAYOUT(add, TERN_ADD_ARGS_INIT, ONE(a, MAP_IN), ONE(b, MAP_IN), ONE(out, MAP_OUT), FINITE(b_scale),
       RESERVED, HAS_DEFAULTS);
#undef ARGS
#define ARGS tern_add_backward_args
LAYOUT(add_backward, TERN_ADD_BACKWARD_ARGS_INIT, ONE(dout, FLOATS | FREE),
       ONE(da, FLOATS | OUT | OPTIONAL), ONE(db, FLOATS | OUT | OPTIONAL), FINITE(b_scale),
       ANY_WHOLE(accumulate), HAS_DEFAULTS);
#undef ARGS
#define ARGS tern_multiply_args
LAYOUT(multiply, TERN_MULTIPLY_ARGS_INIT, ONE(a, MAP_IN), ONE(b, MAP_IN), ONE(out, MAP_OUT));
#undef ARGS
#define ARGS tern_multiply_backward_args
LAYOUT(multiply_backward, TERN_MULTIPLY_BACKWARD_ARGS_INIT, ONE(a, FLOATS | OPTIONAL),
       ONE(b, FLOATS | OPTIONAL), ONE(dout, FLOATS | FREE), ONE(da, FLOATS | OUT | OPTIONAL),
       ONE(db, FLOATS | OUT | OPTIONAL), ANY_WHOLE(accumulate), RESERVED);
#undef ARGS
#define ARGS tern_scale_args
LAYOUT(scale, TERN_SCALE_ARGS_INIT, ONE(x, MAP_IN), ONE(out, MAP_OUT), FINITE(scale), RESERVED,
       HAS_DEFAULTS);
#undef ARGS
#define ARGS tern_increment_args
LAYOUT(increment, TERN_INCREMENT_ARGS_INIT, ONE(counter, INDICES | OUT | FREE), ANY_WHOLE(by),
       HAS_DEFAULTS);
#undef ARGS
#define ARGS tern_attention_functions
LAYOUT(functions, TERN_ATTENTION_FUNCTIONS_INIT, TEXT_OF(score), TEXT_OF(derivative), TEXT_OF(mask),
       MANY(tensors, ANY_DTYPE | FREE), WHOLE_IN(tensor_count, 0, 4), RESERVED);
#undef ARGS
#define FUNCTIONS INNER(functions, functions_layout, OPTIONAL)
#define ARGS tern_attention_blocks_args
LAYOUT(attention_blocks, TERN_ATTENTION_BLOCKS_ARGS_INIT, ONE(mask, FLOATS | BOOLS | OPTIONAL),
       FUNCTIONS, ONE(blocks, 1 << TERN_U8 | OUT), WHOLE_IN(queries, 0, 1 << 28),
       WHOLE_IN(keys, 0, 1 << 28));
#undef ARGS
static const args_layout rope_layout;
#define ARGS tern_attention_args
LAYOUT(attention, TERN_ATTENTION_ARGS_INIT, ONE(q, FLOATS | ALIKE_1 | LEADS),
       ONE(k, FLOATS | ALIKE_1), ONE(v, FLOATS | ALIKE_1), ONE(out, FLOATS | ALIKE_1 | OUT),
       ONE(lse, F32 | OUT | OPTIONAL), ONE(mask, FLOATS | BOOLS | OPTIONAL),
       ONE(query_starts, INDICES | LEADS | OPTIONAL), ONE(key_starts, INDICES),
       ONE(key_counts, INDICES | OPTIONAL), RANDOMNESS, REAL_IN(dropout_rate, 0, 1),
       WHOLE_IN(window_left, -1, INFINITY), WHOLE_IN(window_right, -1, INFINITY), FINITE(scale),
       WHOLE_IN(causal, TERN_CAUSAL_NONE, TERN_CAUSAL_BOTTOM_RIGHT), HAS_DEFAULTS,
       ONE(blocks, 1 << TERN_U8 | BOOLS | OPTIONAL), WHOLE_IN(block_queries, 0, 1 << 28),
       WHOLE_IN(block_keys, 0, 1 << 28), ONE(alibi_slopes, FLOATS | OPTIONAL),
       ONE(sinks, FLOATS | OPTIONAL), FUNCTIONS, ONE(page_table, INDICES | OPTIONAL | FREE),
       ONE(new_k, FLOATS | ALIKE_1 | LEADS), ONE(new_v, FLOATS | ALIKE_1),
       INNER(rope, rope_layout, OPTIONAL), REAL_IN(softcap, 0, 1e18f), ANY_WHOLE(batch_invariant),
       ONE(k_scale, F32 | OPTIONAL), ONE(v_scale, F32 | OPTIONAL));
#undef ARGS
#define ARGS tern_attention_backward_args
LAYOUT(attention_backward, TERN_ATTENTION_BACKWARD_ARGS_INIT,
       INNER(forward, attention_layout, SAVED), ONE(dout, FLOATS | ALIKE_1),
       ONE(dlse, F32 | OPTIONAL), ONE(dq, FLOATS | ALIKE_1 | OUT), ONE(dk, FLOATS | ALIKE_1 | OUT),
       ONE(dv, FLOATS | ALIKE_1 | OUT), ANY_WHOLE(deterministic), RESERVED,
       ONE(dmask, FLOATS | OUT | OPTIONAL), ONE(dsinks, FLOATS | OUT | OPTIONAL));
#undef ARGS
#define ARGS tern_fill_args
LAYOUT(fill, TERN_FILL_ARGS_INIT, ONE(out, ANY_DTYPE | OUT | FREE), REAL_IN(value, NAN, NAN));
#undef ARGS
#define ARGS tern_copy_args
LAYOUT(copy, TERN_COPY_ARGS_INIT, ONE(x, ANY_DTYPE | PLACE_1),
       ONE(out, ANY_DTYPE | OUT | PLACE_1 | FREE));
#undef ARGS
#define ARGS tern_concatenate_args
LAYOUT(concatenate, TERN_CONCATENATE_ARGS_INIT, MANY(parts, ANY_DTYPE),
       ONE(out, ANY_DTYPE | OUT | LEADS), LIST_COUNT, AXIS);
#undef ARGS
#define ARGS tern_concatenate_backward_args
LAYOUT(concatenate_backward, TERN_CONCATENATE_BACKWARD_ARGS_INIT, ONE(dout, ANY_DTYPE | LEADS),
       MANY(dparts, ANY_DTYPE | OUT), LIST_COUNT, AXIS);
#undef ARGS
#define ARGS tern_embedding_args
LAYOUT(embedding, TERN_EMBEDDING_ARGS_INIT, ONE(table, FLOATS), ONE(ids, INDICES),
       ONE(out, FLOATS | OUT | LEADS));
#undef ARGS
#define ARGS tern_embedding_backward_args
LAYOUT(embedding_backward, TERN_EMBEDDING_BACKWARD_ARGS_INIT, ONE(ids, INDICES),
       ONE(dout, FLOATS | LEADS), ONE(dtable, FLOATS | OUT), ANY_WHOLE(accumulate), RESERVED);
#undef ARGS
#define ARGS tern_scatter_args
LAYOUT(scatter, TERN_SCATTER_ARGS_INIT, ONE(rows, FLOATS | LEADS), ONE(indices, INDICES),
       ONE(out, FLOATS | OUT));
#undef ARGS
#define ARGS tern_scatter_backward_args
LAYOUT(scatter_backward, TERN_SCATTER_BACKWARD_ARGS_INIT, ONE(indices, INDICES), ONE(dout, FLOATS),
       ONE(drows, FLOATS | OUT | LEADS));
#undef ARGS
#define ARGS tern_packed_weight
#define PACKED_LAYOUT(name, data_traits)                                                    \
    LAYOUT(name, TERN_PACKED_WEIGHT_INIT, ONE(data, 1 << TERN_U8 | (data_traits)),          \
           WHOLE_IN(outputs, 1, 1 << 30), WHOLE_IN(inputs, 1, 1 << 30),                     \
           WHOLE_IN(group, 0, INFINITY), WHOLE_IN(kind, TERN_INT4_WEIGHT, TERN_FP8_WEIGHT), \
           WHOLE_IN(dtype, TERN_F16, TERN_BF16), ANY_WHOLE(has_zero_points),                \
           ANY_WHOLE(is_reordered))
PACKED_LAYOUT(packed, 0);
PACKED_LAYOUT(packed_output, OUT);
#undef ARGS
enum { CODES = 1 << TERN_I8 | 1 << TERN_E4M3 };
#define ARGS tern_pack_weight_args
LAYOUT(pack_weight, TERN_PACK_WEIGHT_ARGS_INIT, INNER(packed, packed_output_layout, 0),
       ONE(values, CODES | 1 << TERN_I32), ONE(scale, FLOATS),
       ONE(zero_point, CODES | 1 << TERN_I32), ONE(group_index, INDICES),
       WHOLE_IN(layout, TERN_PLAIN_WEIGHT, TERN_AWQ), RESERVED);
#undef ARGS
#define ARGS tern_unpack_weight_args
LAYOUT(unpack_weight, TERN_UNPACK_WEIGHT_ARGS_INIT, INNER(packed, packed_layout, 0),
       ONE(out, FLOATS | CODES | OUT));
#undef ARGS
#define ARGS tern_gemm_args
LAYOUT(gemm, TERN_GEMM_ARGS_INIT, ONE(a, FLOATS | FP8 | ALIKE_1), ONE(b, FLOATS | FP8 | ALIKE_1),
       ONE(out, FLOATS | OUT | PLACE_1 | FREE), ONE(bias, FLOATS | OPTIONAL),
       ONE(gate, FLOATS | OPTIONAL | PLACE_2), ONE(residual, FLOATS | OPTIONAL | PLACE_1),
       ONE(saved_product, FLOATS | OPTIONAL | PLACE_1), ONE(product_out, FLOATS | OUT | OPTIONAL),
       ONE(dgate, FLOATS | OUT | OPTIONAL | PLACE_2), RANDOMNESS, REAL_IN(dropout_rate, 0, 1),
       FINITE(alpha), FINITE(beta), ACTIVATION, RESERVED, HAS_DEFAULTS,
       ONE(a_scale, F32 | OPTIONAL | SINGLE), ONE(b_scale, F32 | OPTIONAL | SINGLE),
       INNER(packed_b, packed_layout, 0), ONE(group_ends, INDICES | OPTIONAL),
       ONE(gate_b, FLOATS | OPTIONAL | ALIKE_1), ONE(norm_weight, FLOATS | OPTIONAL),
       INNER(packed_gate_b, packed_layout, OPTIONAL), REAL_IN(norm_epsilon, 0, FLT_MAX),
       ANY_WHOLE(fast_accumulation));
#undef ARGS
#define ARGS tern_quantized
LAYOUT(quantized, TERN_QUANTIZED_INIT, ONE(values, FP8 | 1 << TERN_I8 | OUT),
       ONE(scale, FLOATS | OUT | SINGLE), ONE(zero_point, 1 << TERN_I8 | OUT | OPTIONAL),
       WHOLE_IN(group, 0, 1 << 30), ANY_WHOLE(is_int4), RESERVED);
#undef ARGS
#define SIDES \
    INNER(quantized, quantized_layout, OPTIONAL), INNER(transposed, quantized_layout, OPTIONAL)
#define ARGS tern_quantize_args
LAYOUT(quantize, TERN_QUANTIZE_ARGS_INIT, ONE(x, FLOATS | LEADS), SIDES,
       ONE(gate, FLOATS | OPTIONAL), ONE(dout, FLOATS | OPTIONAL), ACTIVATION, RESERVED);
#undef ARGS
#define ARGS tern_route_args
LAYOUT(route, TERN_ROUTE_ARGS_INIT, ONE(logits, FLOATS), ONE(indices, INDICES | OUT),
       ONE(weights, FLOATS | OUT), ANY_WHOLE(renormalize), RESERVED);
#undef ARGS
#define ARGS tern_route_backward_args
LAYOUT(route_backward, TERN_ROUTE_BACKWARD_ARGS_INIT, ONE(logits, FLOATS), ONE(indices, INDICES),
       ONE(dweights, FLOATS), ONE(dlogits, FLOATS | OUT), ANY_WHOLE(renormalize), RESERVED);
#undef ARGS
#define ARGS tern_dispatch_args
LAYOUT(dispatch, TERN_DISPATCH_ARGS_INIT, ONE(indices, INDICES), ONE(group_ends, INDICES | OUT),
       ONE(places, INDICES | OUT), ONE(x, FLOATS | LEADS), ONE(rows, FLOATS | OUT));
#undef ARGS
#define ARGS tern_combine_args
LAYOUT(combine, TERN_COMBINE_ARGS_INIT, ONE(rows, FLOATS), ONE(places, INDICES),
       ONE(out, MAP_IN | OUT | LEADS), ONE(weights, FLOATS | OPTIONAL),
       ONE(residual, MAP_IN | OPTIONAL));
#undef ARGS
#define ARGS tern_combine_backward_args
LAYOUT(combine_backward, TERN_COMBINE_BACKWARD_ARGS_INIT, ONE(dout, FLOATS | LEADS),
       ONE(places, INDICES), ONE(weights, FLOATS | OPTIONAL), ONE(rows, MAP_IN),
       ONE(drows, MAP_IN | OUT | OPTIONAL), ONE(dweights, FLOATS | OUT | OPTIONAL));
#undef ARGS
#define ARGS tern_norm_args
LAYOUT(norm, TERN_NORM_ARGS_INIT, ONE(x, MAP_IN | LEADS), ONE(out, MAP_IN | OUT | OPTIONAL),
       ONE(weight, FLOATS | OPTIONAL), ONE(bias, FLOATS | OPTIONAL),
       ONE(residual, MAP_IN | OPTIONAL), ONE(residual_out, MAP_IN | OUT | OPTIONAL),
       ONE(mean, F32 | OUT | OPTIONAL), ONE(rstd, F32 | OUT | OPTIONAL),
       REAL_IN(epsilon, 0, FLT_MAX), RESERVED, HAS_DEFAULTS, SIDES);
#undef ARGS
#define ARGS tern_norm_backward_args
LAYOUT(norm_backward, TERN_NORM_BACKWARD_ARGS_INIT, ONE(x, FLOATS | LEADS),
       ONE(weight, FLOATS | OPTIONAL), ONE(mean, F32), ONE(rstd, F32), ONE(dout, MAP_IN),
       ONE(dresidual_out, MAP_IN | OPTIONAL), ONE(dx, MAP_IN | OUT | OPTIONAL),
       ONE(dresidual, MAP_IN | OUT | OPTIONAL), ONE(dweight, FLOATS | OUT | OPTIONAL),
       ONE(dbias, FLOATS | OUT | OPTIONAL), ANY_WHOLE(accumulate), RESERVED);
#undef ARGS
#define ARGS tern_dropout_args
LAYOUT(dropout, TERN_DROPOUT_ARGS_INIT, ONE(x, MAP_IN), ONE(out, MAP_IN | OUT | LEADS), RANDOMNESS,
       REAL_IN(rate, 0, 1));
#undef ARGS
#define ARGS tern_random_fill_args
LAYOUT(random_fill, TERN_RANDOM_FILL_ARGS_INIT, ONE(out, FLOATS | OUT | FREE), RANDOMNESS,
       WHOLE_IN(distribution, TERN_UNIFORM, TERN_NORMAL), FINITE(scale), FINITE(shift), RESERVED,
       HAS_DEFAULTS);
#undef ARGS
#define ARGS tern_sum_args
LAYOUT(sum, TERN_SUM_ARGS_INIT, ONE(x, FLOATS | FREE), ONE(out, FLOATS | OUT), ACTIVATION,
       FINITE(scale), ANY_WHOLE(accumulate), RESERVED, HAS_DEFAULTS);
#undef ARGS
#define ARGS tern_sum_backward_args
LAYOUT(sum_backward, TERN_SUM_BACKWARD_ARGS_INIT, ONE(x, MAP_IN), ONE(dout, MAP_IN),
       ONE(dx, MAP_OUT), ACTIVATION, FINITE(scale), HAS_DEFAULTS);
#undef ARGS
#define ARGS tern_argmax_args
LAYOUT(argmax, TERN_ARGMAX_ARGS_INIT, ONE(x, FLOATS | FREE), ONE(out, INDICES | OUT));
#undef ARGS
#define ARGS tern_sample_args
LAYOUT(sample, TERN_SAMPLE_ARGS_INIT, ONE(logits, FLOATS | FREE), ONE(tokens, INDICES | OUT),
       INNER(randomness, randomness_layout, OPTIONAL), ONE(seeds, INDICES | OPTIONAL),
       ONE(positions, INDICES | OPTIONAL), ONE(seen, BOOLS | 1 << TERN_U8 | OUT | OPTIONAL),
       ONE(temperatures, F32 | OPTIONAL), ONE(top_ks, INDICES | OPTIONAL),
       ONE(top_ps, F32 | OPTIONAL), ONE(min_ps, F32 | OPTIONAL),
       ONE(repetition_penalties, F32 | OPTIONAL), REAL_IN(temperature, 0, FLT_MAX),
       WHOLE_IN(top_k, 0, INFINITY), REAL_IN(top_p, 0, 1), REAL_IN(min_p, 0, 1),
       REAL_IN(repetition_penalty, FLT_MIN, FLT_MAX), REAL_IN(softcap, 0, FLT_MAX), HAS_DEFAULTS);
#undef ARGS
#define ARGS tern_sum_of_squares_args
LAYOUT(sum_of_squares, TERN_SUM_OF_SQUARES_ARGS_INIT, MANY(tensors, FLOATS | FREE),
       ONE(out, F32 | OUT | SINGLE), LIST_COUNT, ANY_WHOLE(accumulate));
#undef ARGS
#define ARGS tern_rope_args
LAYOUT(rope, TERN_ROPE_ARGS_INIT, ONE(q, HEADS | PLACE_1), ONE(k, HEADS | PLACE_2),
       ONE(v, HEADS | PLACE_3), ONE(q_out, HEADS | OUT | PLACE_1),
       ONE(k_out, HEADS | OUT | PLACE_2), ONE(v_out, HEADS | OUT | PLACE_3),
       ONE(cos, FLOATS | ALIKE_2), ONE(sin, FLOATS | ALIKE_2), ONE(angles, FLOATS),
       ONE(frequencies, F32), ONE(positions, INDICES | OPTIONAL), ONE(offsets, INDICES | OPTIONAL),
       ONE(sequence_starts, INDICES | OPTIONAL | FREE), ANY_WHOLE(first_position),
       WHOLE_IN(rotated, TERN_ROPE_WHOLE_HEAD, 1 << 20),
       WHOLE_IN(pairs, TERN_ROPE_HALF_SPLIT, TERN_ROPE_ADJACENT), FINITE(scale), HAS_DEFAULTS);
#undef ARGS
#define ARGS tern_rope_backward_args
LAYOUT(rope_backward, TERN_ROPE_BACKWARD_ARGS_INIT, INNER(forward, rope_layout, SAVED),
       ONE(dq_out, GRADIENT | PLACE_1), ONE(dk_out, GRADIENT | PLACE_2),
       ONE(dv_out, GRADIENT | PLACE_3), ONE(dq, GRADIENT | OUT | PLACE_1),
       ONE(dk, GRADIENT | OUT | PLACE_2), ONE(dv, GRADIENT | OUT | PLACE_3),
       ONE(dcos, FLOATS | OUT | ALIKE_3), ONE(dsin, FLOATS | OUT | ALIKE_3), ANY_WHOLE(accumulate),
       RESERVED);
#undef ARGS
#define ARGS tern_softmax_args
LAYOUT(softmax, TERN_SOFTMAX_ARGS_INIT, ONE(x, MAP_IN | LEADS), ONE(out, MAP_IN | OUT));
#undef ARGS
#define ARGS tern_softmax_backward_args
LAYOUT(softmax_backward, TERN_SOFTMAX_BACKWARD_ARGS_INIT, ONE(out, MAP_IN | LEADS),
       ONE(dout, MAP_IN), ONE(dx, MAP_IN | OUT));
#undef ARGS
#define ARGS tern_cross_entropy_args
LAYOUT(cross_entropy, TERN_CROSS_ENTROPY_ARGS_INIT, ONE(logits, MAP_IN | FREE),
       ONE(labels, INDICES), ONE(loss, FLOATS | OUT | OPTIONAL | SINGLE),
       ONE(dlogits, MAP_IN | OUT | OPTIONAL), ONE(dloss, FLOATS | OPTIONAL | SINGLE),
       ONE(valid_count, INDICES | OUT | OPTIONAL | SINGLE), ANY_WHOLE(ignore_index),
       WHOLE_IN(reduction, TERN_REDUCE_NONE, TERN_REDUCE_MEAN), REAL_IN(label_smoothing, 0, 1),
       HAS_DEFAULTS, ONE(probabilities, FLOATS), ONE(class_weights, FLOATS | OPTIONAL),
       REAL_IN(softcap, 0, FLT_MAX), REAL_IN(z_loss, 0, FLT_MAX));
#undef ARGS
#define ARGS tern_linear_cross_entropy_args
LAYOUT(linear_cross_entropy, TERN_LINEAR_CROSS_ENTROPY_ARGS_INIT, ONE(x, FLOATS | ALIKE_1 | LEADS),
       ONE(weight, FLOATS | ALIKE_1 | FREE), ONE(labels, INDICES), ONE(bias, FLOATS | OPTIONAL),
       ONE(class_weights, FLOATS | OPTIONAL), ONE(loss, FLOATS | OUT | OPTIONAL | SINGLE),
       ONE(dloss, FLOATS | OPTIONAL | SINGLE), ONE(dx, FLOATS | OUT | OPTIONAL),
       ONE(dweight, FLOATS | OUT | OPTIONAL), ONE(dbias, FLOATS | OUT | OPTIONAL),
       ANY_WHOLE(ignore_index), WHOLE_IN(chunk_rows, 0, INFINITY),
       WHOLE_IN(reduction, TERN_REDUCE_NONE, TERN_REDUCE_MEAN), REAL_IN(label_smoothing, 0, 1),
       REAL_IN(softcap, 0, FLT_MAX), REAL_IN(z_loss, 0, FLT_MAX), ANY_WHOLE(accumulate), RESERVED,
       HAS_DEFAULTS);
#undef ARGS

/* `names` has a space on either side of each. */
static bool is_among(const char *name, const char *names) {
    char word[64];
    snprintf(word, sizeof word, " %s ", name);
    return strstr(names, word);
}

static bool is_of_draws(const char *name) {
    return is_among(name, " randomness device_counter sample_offset ");
}

static bool gemm_ignores(const void *args, const char *name) {
    return ((const tern_gemm_args *)args)->dropout_rate == 0 && is_of_draws(name);
}

static bool attention_ignores(const void *args, const char *name) {
    return ((const tern_attention_args *)args)->dropout_rate == 0 && is_of_draws(name);
}

static bool attention_backward_ignores(const void *args, const char *name) {
    return attention_ignores(((const tern_attention_backward_args *)args)->forward, name);
}

static bool rope_backward_ignores(const void *args, const char *name) {
    const tern_rope_backward_args *a = args;
    return is_among(name, " v q_out k_out v_out ") ||
           (!(a->dcos && a->dq_out) && is_among(name, " q ")) ||
           (!(a->dcos && a->dk_out) && is_among(name, " k "));
}

static bool adamw_ignores(const void *args, const char *name) {
    const tern_adamw_args *a = args;
    return (a->device_steps || a->device_step_counts) && is_among(name, " step ");
}

static bool multiply_backward_ignores(const void *args, const char *name) {
    const tern_multiply_backward_args *a = args;
    return (!a->db && is_among(name, " a ")) || (!a->da && is_among(name, " b "));
}

static bool sum_backward_ignores(const void *args, const char *name) {
    return !((const tern_sum_backward_args *)args)->activation && is_among(name, " x ");
}

#define OP(name, args, ignores) \
    { "tern_" #name, &args##_layout, ignores }
#define PLAIN(name) OP(name, name, NULL)
#define CHOOSY(name) OP(name, name, name##_ignores)

const op ops[] = {PLAIN(activation),
                  PLAIN(activation_backward),
                  PLAIN(swiglu),
                  PLAIN(swiglu_backward),
                  CHOOSY(adamw),
                  PLAIN(add),
                  PLAIN(add_backward),
                  PLAIN(multiply),
                  CHOOSY(multiply_backward),
                  PLAIN(scale),
                  PLAIN(increment),
                  CHOOSY(attention),
                  CHOOSY(attention_backward),
                  PLAIN(attention_blocks),
                  PLAIN(fill),
                  PLAIN(copy),
                  PLAIN(concatenate),
                  PLAIN(concatenate_backward),
                  PLAIN(embedding),
                  PLAIN(embedding_backward),
                  PLAIN(scatter),
                  PLAIN(scatter_backward),
                  CHOOSY(gemm),
                  PLAIN(pack_weight),
                  PLAIN(unpack_weight),
                  OP(layer_norm, norm, NULL),
                  OP(rms_norm, norm, NULL),
                  OP(layer_norm_backward, norm_backward, NULL),
                  OP(rms_norm_backward, norm_backward, NULL),
                  PLAIN(quantize),
                  PLAIN(route),
                  PLAIN(route_backward),
                  PLAIN(dispatch),
                  PLAIN(combine),
                  PLAIN(combine_backward),
                  PLAIN(dropout),
                  PLAIN(random_fill),
                  PLAIN(sum),
                  CHOOSY(sum_backward),
                  PLAIN(argmax),
                  PLAIN(sample),
                  PLAIN(sum_of_squares),
                  PLAIN(rope),
                  CHOOSY(rope_backward),
                  PLAIN(softmax),
                  PLAIN(softmax_backward),
                  PLAIN(cross_entropy),
                  PLAIN(linear_cross_entropy),
                  {0}};

const op *find_op(const char *name, size_t length) {
    for (const op *o = ops; o->name; o++)
        if (strlen(o->name) == length && !strncmp(o->name, name, length)) return o;
    return NULL;
}
