#include "tests/suite/suite.h"
#include "tests/support/differences.h"

static tern_rope_args with_frequencies(test_context *t, const tern_tensor *q) {
    tern_rope_args a = TERN_ROPE_ARGS_INIT;
    a.q = q, a.q_out = blank_like(t, q);
    a.frequencies = uniform(t, TERN_F32, SHAPE(q->shape[q->rank - 1] / 2), 0, 1);
    return a;
}

static tern_rope_args with_tables(test_context *t, const tern_tensor *q, int64_t rows) {
    tern_rope_args a = TERN_ROPE_ARGS_INIT;
    a.q = q, a.q_out = blank_like(t, q);
    a.cos = normal(t, q->dtype, SHAPE(rows, q->shape[q->rank - 1])), a.sin = normal_like(t, a.cos);
    return a;
}

static tern_rope_backward_args backward_of(test_context *t, const tern_rope_args *a,
                                           bool with_table_gradients) {
    tern_rope_backward_args b = TERN_ROPE_BACKWARD_ARGS_INIT;
    b.forward = a;
    b.dq_out = normal_like(t, a->q_out), b.dq = blank_like(t, a->q);
    if (a->k) b.dk_out = normal_like(t, a->k_out), b.dk = blank_like(t, a->k);
    if (a->v) b.dv_out = normal_like(t, a->v_out), b.dv = blank_like(t, a->v);
    if (with_table_gradients) b.dcos = blank_like(t, a->cos), b.dsin = blank_like(t, a->sin);
    return b;
}

TEST(rope_positions_keep_their_precision_in_bf16) {
    tern_rope_args a =
        with_frequencies(t, filled(t, TERN_BF16, SHAPE(1, 1, 2, 2), VALUES(1, 0, 1, 0)));
    a.frequencies = constant(t, TERN_F32, SHAPE(1), 1);
    a.positions = filled(t, TERN_I64, SHAPE(2), VALUES(256, 257));
    check_rope(t, &a);
    expect_values(t, a.q_out, VALUES(-0.0398, -0.9992, 0.8193, -0.5734), 0.002);
}

TEST(rope_positions_differ_by_sample) {
    tern_rope_args both = with_frequencies(t, normal(t, TERN_BF16, SHAPE(2, 1, 2, 2)));
    both.positions = filled(t, TERN_I64, SHAPE(2, 2), VALUES(0, 1, 7, 0));
    check_rope(t, &both);
    for (int b = 0; b < 2; b++) {
        tern_rope_args alone = both;
        alone.q = sliced(t, both.q, 0, b, b + 1), alone.q_out = blank_like(t, alone.q);
        alone.positions = selected(t, both.positions, 0, b);
        OK(tern_rope(t->stream, &alone));
        expect_values(t, sliced(t, both.q_out, 0, b, b + 1), values_of(t, alone.q_out), 0);
    }
}

TEST(rope_of_one_k_head_in_place_stays_equal_to_its_q_head) {
    tern_rope_args a = with_frequencies(t, normal(t, TERN_F16, SHAPE(1, 2, 5, 16)));
    a.k = filled(t, TERN_F16, SHAPE(1, 1, 5, 16), values_of(t, a.q));
    a.q_out = a.q, a.k_out = a.k;
    check_rope(t, &a);
    expect_values(t, a.k, values_of(t, a.q), 0);
}

TEST(rope_of_an_empty_batch_writes_nothing) {
    tern_rope_args a = with_tables(t, normal(t, TERN_BF16, SHAPE(0, 2, 3, 8)), 3);
    check_rope(t, &a);
    tern_rope_backward_args b = backward_of(t, &a, false);
    check_rope_backward(t, &b);
}

TEST(rope_table_gradient_of_an_empty_batch_is_zero) {
    tern_rope_args a = with_tables(t, normal(t, TERN_F32, SHAPE(0, 2, 3, 8)), 3);
    tern_rope_backward_args b = backward_of(t, &a, true);
    check_rope_backward(t, &b);
    expect_constant(t, b.dcos, 0, 0);
}

TEST(rope_of_a_misaligned_view_gives_the_aligned_result) {
    tern_rope_args aligned = with_tables(t, normal(t, TERN_BF16, SHAPE(1, 3, 2, 64)), 2),
                   shifted = aligned;
    t->layout = SHIFTED;
    shifted.q = filled(t, TERN_BF16, 4, aligned.q->shape, values_of(t, aligned.q));
    shifted.q_out = blank_like(t, shifted.q);
    check_rope(t, &aligned);
    check_rope(t, &shifted);
    expect_values(t, shifted.q_out, values_of(t, aligned.q_out), 0);
}

TEST(rope_takes_qkv_interleaved_by_group_and_writes_its_gradient) {
    tern_tensor *fused[2], *q[2], *k[2], *v[2];
    for (int i = 0; i < 2; i++) { /* [B, S, G, H / G + 2, D], as [B, G, H / G + 2, S, D] */
        fused[i] = (i ? blank : normal)(t, TERN_BF16, SHAPE(2, 3, 2, 6, 32));
        fused[i] = transposed(t, transposed(t, fused[i], 1, 2), 2, 3);
        q[i] = sliced(t, fused[i], 2, 0, 4), k[i] = selected(t, fused[i], 2, 4),
        v[i] = selected(t, fused[i], 2, 5);
    }
    tern_rope_args a = with_tables(t, q[0], 3);
    a.k = k[0], a.k_out = blank(t, TERN_BF16, SHAPE(2, 8, 3, 32));
    check_rope(t, &a);
    tern_rope_backward_args b = backward_of(t, &a, false);
    b.dq = q[1], b.dk = k[1], b.dv = v[1];
    check_rope_backward(t, &b);
    expect_constant(t, b.dv, 0, 0);
}

TEST(rope_is_accurate_for_large_angles) {
    tern_rope_args a = TERN_ROPE_ARGS_INIT;
    a.q = normal(t, TERN_F32, SHAPE(1, 1, 32, 16)), a.q_out = blank_like(t, a.q);
    for (int bits = 0; bits <= 24; bits += 8) {
        a.angles = uniform(t, TERN_F32, SHAPE(32, 16), -ldexp(1, bits), ldexp(1, bits));
        check_rope(t, &a);
    }
}

TEST(rope_position_outside_the_table_gives_nan_and_one_report) {
    tern_rope_args a = with_tables(t, normal(t, TERN_F32, SHAPE(1, 2, 4, 8)), 5);
    a.positions = filled(t, TERN_I64, SHAPE(4), VALUES(4, 5, -1, 1e15));
    t->fault = "position outside";
    check_rope(t, &a);
    expect_constant(t, sliced(t, a.q_out, 2, 1, 4), NAN, 0);
    tern_rope_backward_args b = backward_of(t, &a, true);
    check_rope_backward(t, &b);
}

TEST(rope_bad_sequence_starts_give_nan_and_one_report) {
    static const struct {
        double starts[4];
        int first_bad, last_bad;
    } cases[] = {{{0, 2, 9, 6}, 2, 6},
                 {{0, 4, 2, 6}, 0, 6},
                 {{1, 2, 4, 6}, 0, 2},
                 {{0, 2, 4, 7}, 4, 6},
                 {{0, -3, 4, 6}, 0, 4}};
    tern_rope_args a = with_frequencies(t, constant(t, TERN_F32, SHAPE(1, 1, 6, 2), 1));
    a.frequencies = constant(t, TERN_F32, SHAPE(1), 0);
    for (int i = 0; i < COUNT(cases); i++) {
        double expected[12];
        for (int at = 0; at < 12; at++)
            expected[at] = at / 2 >= cases[i].first_bad && at / 2 < cases[i].last_bad ? NAN : 1;
        a.sequence_starts = filled(t, TERN_I32, SHAPE(4), cases[i].starts);
        OK(tern_rope(t->stream, &a));
        FAILS(tern_stream_wait(t->stream), TERN_ERROR_DEVICE_DATA, "sequence_starts");
        OK(tern_stream_wait(t->stream));
        expect_values(t, a.q_out, expected, 0);
    }
}

TEST(rope_table_gradient_sums_many_tokens_at_few_positions) {
    int64_t length = t->is_tiny ? 300 : 17000; /* past one pass of the sort's merge */
    tern_rope_args a = with_tables(t, normal(t, TERN_F32, SHAPE(1, 1, length, 8)), 5);
    a.positions = uniform(t, TERN_I64, SHAPE(length), 1, 4);
    tern_rope_backward_args b = backward_of(t, &a, true);
    check_rope_backward(t, &b);
}

TEST(rope_takes_more_than_65535_tokens) {
    if (t->is_tiny) skip();
    tern_rope_args a = with_frequencies(t, normal(t, TERN_BF16, SHAPE(65537, 1, 1, 2)));
    a.positions = uniform(t, TERN_I64, SHAPE(65537, 1), 0, 100);
    check_rope(t, &a);
}

TEST(rope_reaches_past_32_bit_offsets) {
    const int64_t far = ((int64_t)1 << 32) + 64;
    require_gpu_memory(2 * far + 4096, 2 * far);
    tern_tensor whole;
    OK(tern_tensor_create(device, TERN_BF16, SHAPE(far + 64), &whole));
    tern_tensor *near = normal(t, TERN_BF16, SHAPE(2, 1, 1, 64));
    for (int axis = 0; axis < 3; axis++) {
        tern_rope_args a = with_tables(t, transposed(t, near, 0, axis), 2);
        tern_tensor out = *a.q_out;
        out.buffer = whole.buffer, out.offset = 0, out.strides[axis] = far;
        a.q_out = &out;
        check_rope(t, &a);
        a.q = &out, a.q_out = blank_like(t, &out);
        check_rope(t, &a);
    }
    tern_buffer_destroy(whole.buffer);
}

TEST(rope_backward_reference_agrees_with_differences) {
    for (int variant = 0; variant < 4; variant++) {
        tern_rope_args a = with_tables(t, normal(t, TERN_F32, SHAPE(2, 2, 2, 5)), 3);
        a.rotated = 4, a.scale = 1.5f, a.pairs = (tern_rope_pairs)(variant % 2);
        a.cos = normal(t, TERN_F32, SHAPE(3, variant < 2 ? 4 : 2)), a.sin = normal_like(t, a.cos);
        a.positions = filled(t, TERN_I32, SHAPE(2, 2), VALUES(2, 0, 0, 0));
        a.k = normal(t, TERN_F32, SHAPE(2, 1, 2, 5)), a.k_out = blank_like(t, a.q);
        a.v = normal_like(t, a.k), a.v_out = blank_like(t, a.q);
        tern_rope_backward_args b = backward_of(t, &a, true);
        check_by_differences(
            t, (reference_call){expect_rope, &a},
            (named[]){{"q_out", b.dq_out}, {"k_out", b.dk_out}, {"v_out", b.dv_out}, {0}},
            (reference_call){expect_rope_backward, &b},
            (named[]){
                {"dq", a.q}, {"dk", a.k}, {"dv", a.v}, {"dcos", a.cos}, {"dsin", a.sin}, {0}});
    }
}

TEST(rope_refuses_bad_arguments_and_writes_nothing) {
    const tern_rope_args good = with_tables(t, normal(t, TERN_F16, SHAPE(2, 2, 3, 8)), 3);
    tern_rope_args a;
#define REFUSES(change, words) \
    a = good, change;          \
    REFUSED(tern_rope(t->stream, &a), words)
    REFUSES(a.q_out = NULL, "tern_rope: only one of q and q_out");
    REFUSES(a.q = a.q_out = NULL, "all NULL");
    REFUSES(a.q = selected(t, good.q, 0, 0), "q has shape [2, 3, 8]; expected [B, H, S, D]");
    REFUSES(a.q = normal(t, TERN_F32, 4, good.q->shape), "q_out is f16; expected f32");
    REFUSES(a.q = blank(t, TERN_I32, 4, good.q->shape), "q is i32; expected f32 or f16 or bf16");
    REFUSES(a.q = normal(t, TERN_F16, SHAPE(2, 3, 3, 8)), "expected a multiple of the 3");
    REFUSES(a.q = sliced(t, good.q, 2, 0, 2), "S 2");
    REFUSES(a.sin = NULL, "only one of cos and sin");
    REFUSES(a.angles = good.cos, "2 sources");
    REFUSES(a.rotated = 3, "rotated is 3");
    REFUSES(a.rotated = 10, "rotated is 10");
    REFUSES(a.rotated = 6, "W 6 or 3");
    REFUSES(a.first_position = 1, "don't cover");
    REFUSES(a.first_position = -1, "don't cover");
    REFUSES(a.scale = NAN, "scale is");
    REFUSES(a.pairs = (tern_rope_pairs)2, "pairs is 2");
    REFUSES(a.positions = blank(t, TERN_I32, SHAPE(2)), "positions has shape [2]");
    REFUSES(a.offsets = blank(t, TERN_I32, SHAPE(3)), "offsets has shape [3]; expected [2]");
    REFUSES(a.sequence_starts = blank(t, TERN_I32, SHAPE(3)), "expected 1 with sequence_starts");
    REFUSES(a.q = transposed(t, good.q_out, 0, 1), "q_out overlaps q");
    REFUSES(a.q_out = broadcast(t, selected(t, good.q_out, 0, 0), 4, good.q->shape),
            "q_out overlaps itself");
    REFUSES(a.size += 8, "INIT macro");
    REFUSES(a.size = 0, "INIT macro");
    REFUSED(tern_rope(t->stream, NULL), "args is NULL");
    REFUSED(tern_rope(NULL, &good), "stream is NULL");
    tern_rope_backward_args b = backward_of(t, &good, true);
    a = good, a.q = NULL, b.forward = &a;
    REFUSED(tern_rope_backward(t->stream, &b), "q is NULL, but dcos and dsin need it");
    expect_constant(t, good.q_out, NAN, 0);
    expect_constant(t, b.dq, NAN, 0);
}

TEST(fields_past_a_callers_size_take_their_defaults) {
    tern_rope_args a = small_rope(t);
    a.size = offsetof(tern_rope_args, rotated);
    a.rotated = 77;
    OK(tern_rope(t->stream, &a));
    expect_values(t, a.q_out, VALUES(-16, 8, 24, 32), 0); /* with a scale of 1 */
}
