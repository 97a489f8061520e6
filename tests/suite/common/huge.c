/* Tensors past 2^31 elements. They are filled and checked on the device, but for a few rows. */
#include "tests/suite/common/every_op.h"
#include "tests/support/attention.h"
#include "tests/support/memory.h"

#define GIB(count) ((uint64_t)(count) << 30)

/* With rows of 4096, one row lies past 2^31 elements. */
enum { WIDTH = 4096, ROWS = (1 << 19) + 1 };

/* It must not meet test_check, which would download it. */
static tern_tensor *huge(test_context *t, tern_dtype dtype, int64_t rows, int64_t width,
                         double value) {
    tern_tensor view;
    OK(tern_tensor_dense(test_buffer(t, (size_t)(rows * width) * tern_dtype_size(dtype)), 0, dtype,
                         SHAPE(rows, width), &view));
    tern_fill_args a = TERN_FILL_ARGS_INIT;
    a.out = kept(t, view), a.value = value;
    OK(tern_fill(t->stream, &a));
    return kept(t, view);
}

static tern_tensor *flat(test_context *t, const tern_tensor *tensor) {
    return reshaped(t, tensor, SHAPE(-1));
}

static tern_tensor *last_rows(test_context *t, const tern_tensor *tensor, int64_t count) {
    return sliced(t, tensor, 0, tensor->shape[0] - count, tensor->shape[0]);
}

static tern_tensor *sums_of(test_context *t, const tern_tensor *x, int rank, const int64_t *shape) {
    tern_sum_args a = TERN_SUM_ARGS_INIT;
    a.x = x, a.out = blank(t, TERN_F32, rank, shape);
    OK(tern_sum(t->stream, &a));
    return kept(t, *a.out);
}

/* Rows at both ends and in the middle are read. The sums of the rest show any that was missed. */
static void expect_everywhere(test_context *t, const tern_tensor *x, double value,
                              double tolerance) {
    int64_t rows = x->shape[0];
    expect_constant(t, sliced(t, x, 0, 0, 2), value, tolerance);
    expect_constant(t, sliced(t, x, 0, rows / 2 - 2, rows / 2 + 2), value, tolerance);
    expect_constant(t, last_rows(t, x, 4), value, tolerance);
    double row_sum = (double)x->shape[1] * *values_of(t, selected(t, x, 0, 0));
    expect_constant(t, sums_of(t, x, SHAPE(rows, 1)), row_sum, 1e-5 * fabs(row_sum));
}

TEST(huge_rms_norm_reaches_its_last_rows_both_ways) {
    require_gpu_memory(GIB(5), GIB(13));
    const int64_t rows = 524290;
    tern_norm_args a = TERN_NORM_ARGS_INIT;
    a.x = huge(t, TERN_BF16, rows, WIDTH, 1), a.out = huge(t, TERN_BF16, rows, WIDTH, NAN);
    a.weight = constant(t, TERN_BF16, SHAPE(WIDTH), 1), a.rstd = blank(t, TERN_F32, SHAPE(rows));
    OK(tern_rms_norm(t->stream, &a));
    expect_everywhere(t, a.out, 1, 0);

    /* A gradient along the row itself changes nothing, which leaves only the residual's. */
    tern_norm_backward_args b = TERN_NORM_BACKWARD_ARGS_INIT;
    b.x = b.dresidual_out = a.x, b.weight = a.weight, b.rstd = a.rstd, b.dout = a.out;
    b.dx = huge(t, TERN_BF16, rows, WIDTH, NAN), b.dbias = blank(t, TERN_F32, SHAPE(WIDTH));
    OK(tern_rms_norm_backward(t->stream, &b));
    expect_everywhere(t, b.dx, 1, 0);
    expect_constant(t, b.dbias, (double)rows, 0);
}

TEST(huge_swiglu_reaches_its_last_elements) {
    require_gpu_memory(GIB(5), GIB(13));
    const tern_tensor *out = huge(t, TERN_BF16, ROWS, WIDTH, NAN);
    tern_swiglu_args a = TERN_SWIGLU_ARGS_INIT;
    a.gate = flat(t, huge(t, TERN_BF16, ROWS, WIDTH, 1)),
    a.up = flat(t, huge(t, TERN_BF16, ROWS, WIDTH, 2));
    a.out = flat(t, out);
    OK(tern_swiglu(t->stream, &a));
    expect_everywhere(t, out, ref_round(TERN_BF16, 1.4621), 0);
}

TEST(huge_cross_entropy_reaches_its_last_rows) {
    require_gpu_memory(GIB(5), GIB(5));
    const int64_t rows = 43008, classes = 50257;
    const tern_tensor *padded = huge(t, TERN_BF16, rows, 50304, 0);
    tern_cross_entropy_args a = TERN_CROSS_ENTROPY_ARGS_INIT;
    a.logits = a.dlogits = sliced(t, padded, 1, 0, classes), a.reduction = TERN_REDUCE_NONE;
    a.labels = constant(t, TERN_I64, SHAPE(rows), 0), a.loss = blank(t, TERN_F32, SHAPE(rows));
    OK(tern_cross_entropy(t->stream, &a));
    expect_constant(t, a.loss, 10.8249, 1e-4);
    expect_everywhere(t, sliced(t, padded, 1, 0, 1), -1, 0);
    expect_everywhere(t, sliced(t, padded, 1, 1, classes),
                      ref_round(TERN_BF16, 1.0 / (double)classes), 0);
    expect_everywhere(t, sliced(t, padded, 1, classes, 50304), 0, 0);
}

TEST(huge_adamw_reaches_its_last_weights) {
    require_gpu_memory(GIB(9), GIB(29));
    const int64_t rows = (1 << 21) + 1, width = 1024;
    const tern_tensor *weights = huge(t, TERN_F32, rows, width, 1);
    tern_adamw_args a = TERN_ADAMW_ARGS_INIT;
    a.weights = flat(t, weights), a.gradients = flat(t, huge(t, TERN_BF16, rows, width, 1));
    a.first_moments = flat(t, huge(t, TERN_F32, rows, width, 0));
    a.second_moments = flat(t, huge(t, TERN_F32, rows, width, 0));
    a.count = 1, a.learning_rate = 0.1f, a.weight_decay = 0;
    OK(tern_adamw(t->stream, &a));
    expect_everywhere(t, weights, 0.9, 1e-6);
}

TEST(huge_reductions_see_their_last_elements) {
    require_gpu_memory(GIB(5), GIB(5));
    const tern_tensor *x = huge(t, TERN_BF16, ROWS, WIDTH, 0);
    set_element(t, x, 0, 2), set_element(t, x, element_count(x) - 1, 3);
    expect_constant(t, sums_of(t, x, SCALAR), 5, 0);
    expect_values(t, last_rows(t, sums_of(t, x, SHAPE(WIDTH)), 2), VALUES(0, 3), 0);
    tern_sum_of_squares_args squares = TERN_SUM_OF_SQUARES_ARGS_INIT;
    squares.tensors = x, squares.count = 1, squares.out = blank(t, TERN_F32, SCALAR);
    OK(tern_sum_of_squares(t->stream, &squares));
    expect_constant(t, squares.out, 13, 0);
    tern_argmax_args argmax = TERN_ARGMAX_ARGS_INIT;
    argmax.x = x, argmax.out = blank(t, TERN_I32, SHAPE(ROWS));
    OK(tern_argmax(t->stream, &argmax));
    expect_values(t, last_rows(t, argmax.out, 2), VALUES(0, WIDTH - 1), 0);
}

/* Its groups keep pace with each other, which must not hang when some have no room to start. */
TEST(huge_products_finish_side_by_side) {
    enum { SIDE = 4096, DEPTH = 8192, STREAMS = 3 };
    if (!is_real_gpu()) skip(); /* a model runs one launch at a time, and would take hours */
    require_gpu_memory(GIB(1), GIB(1));
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.a = huge(t, TERN_BF16, SIDE, DEPTH, 0.5), a.b = huge(t, TERN_BF16, DEPTH, SIDE, 0.25);
    tern_stream *streams[STREAMS];
    const tern_tensor *outs[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        outs[i] = huge(t, TERN_BF16, SIDE, SIDE, NAN);
        OK(tern_stream_create(device, &streams[i]));
    }
    OK(tern_stream_wait(t->stream));
    for (int i = 0; i < 4 * STREAMS; i++) {
        a.out = outs[i % STREAMS];
        OK(tern_gemm(streams[i % STREAMS], &a));
    }
    for (int i = 0; i < STREAMS; i++) {
        OK(tern_stream_wait(streams[i]));
        tern_stream_destroy(streams[i]);
        expect_everywhere(t, outs[i], DEPTH / 8.0, 0);
    }
}

TEST(huge_transpose_reaches_its_last_rows) {
    require_gpu_memory(GIB(5), GIB(9));
    tern_copy_args a = TERN_COPY_ARGS_INIT;
    a.x = transposed(t, huge(t, TERN_BF16, WIDTH, ROWS + 7, 1), 0, 1);
    a.out = huge(t, TERN_BF16, ROWS + 7, WIDTH, NAN);
    int64_t last = element_count(a.x) - 1;
    set_element(t, a.x, last, 2);
    OK(tern_copy(t->stream, &a));
    expect_values(t, last_rows(t, flat(t, a.out), 2), VALUES(1, 2), 0);
    set_element(t, a.out, last, 1);
    expect_everywhere(t, a.out, 1, 0);
}

TEST(attention_backward_reads_rows_of_dout_past_32_bit_offsets) {
    const int64_t stride = ((int64_t)1 << 30) + 64;
    require_gpu_memory(GIB(7), GIB(7));
    test_context owner = test_begin(t->stream);
    const tern_tensor *far_apart = sliced(t, huge(&owner, TERN_BF16, 3, stride, NAN), 1, 0, 64);
    tern_attention_args a = attention_of(t, TERN_BF16, (attention_sizes){1, 1, 1, 3, 3, 64, 64});
    for (int is_packed = 0; is_packed < 2; is_packed++) {
        if (is_packed)
            a.query_starts = a.key_starts = filled(t, TERN_I32, SHAPE(4), VALUES(0, 1, 2, 3));
        tern_attention_backward_args compact = attention_backward_of(t, &a),
                                     spread = attention_backward_of(t, &a);
        tern_copy_args copy = TERN_COPY_ARGS_INIT;
        copy.x = compact.dout, copy.out = spread.dout = reshaped(t, far_apart, SHAPE(1, 1, 3, 64));
        OK(tern_copy(t->stream, &copy));
        OK(tern_attention(t->stream, &a));
        OK(tern_attention_backward(t->stream, &compact));
        OK(tern_attention_backward(t->stream, &spread));
        expect_near_exact(t, (reference_call){expect_attention_backward, &spread}, 0.02, 0.02);
        expect_values(t, spread.dq, values_of(t, compact.dq), 0);
        expect_values(t, spread.dk, values_of(t, compact.dk), 0);
        expect_values(t, spread.dv, values_of(t, compact.dv), 0);
    }
    test_end(&owner);
}

static tern_tensor *huge_heads(test_context *t, attention_sizes n, double value) {
    return reshaped(t, huge(t, TERN_BF16, n.batch * n.heads * n.queries, n.width, value),
                    SHAPE(n.batch, n.heads, n.queries, n.width));
}

/* Self-attention on constants whose products are exact. */
static tern_attention_backward_args huge_attention(test_context *t, attention_sizes n,
                                                   tern_attention_args *a) {
    a->q = huge_heads(t, n, 0.5), a->k = huge_heads(t, n, 1), a->v = huge_heads(t, n, 2);
    a->out = huge_heads(t, n, NAN), a->lse = blank(t, TERN_F32, SHAPE(n.batch, n.heads, n.queries));
    tern_attention_backward_args b = TERN_ATTENTION_BACKWARD_ARGS_INIT;
    b.forward = a, b.dout = huge_heads(t, n, 3);
    b.dq = huge_heads(t, n, NAN), b.dk = huge_heads(t, n, NAN), b.dv = huge_heads(t, n, NAN);
    return b;
}

/* With each sequence padded to a tile, scratch would pass 2^31 elements. */
TEST(huge_attention_takes_a_great_many_sequences_of_one) {
    require_gpu_memory(GIB(9), GIB(10));
    tern_attention_args a = TERN_ATTENTION_ARGS_INIT;
    tern_attention_backward_args b =
        huge_attention(t, (attention_sizes){8200, 16, 16, 1, 1, 128, 128}, &a);
    OK(tern_attention(t->stream, &a));
    OK(tern_attention_backward(t->stream, &b));
    expect_everywhere(t, reshaped(t, a.out, SHAPE(-1, 128)), 2, 0);
    expect_everywhere(t, reshaped(t, b.dv, SHAPE(-1, 128)), 3, 0);
    expect_everywhere(t, reshaped(t, b.dq, SHAPE(-1, 128)), 0, 0);
    expect_everywhere(t, reshaped(t, b.dk, SHAPE(-1, 128)), 0, 0);
}

/* The last queries see every key, and every query sees the first keys. */
TEST(huge_attention_runs_131072_tokens_both_ways) {
    const int64_t length = 131072, few = 2;
    if (!is_real_gpu()) skip();
    tern_attention_args a = TERN_ATTENTION_ARGS_INIT;
    a.causal = TERN_CAUSAL_TOP_LEFT;
    tern_attention_backward_args b =
        huge_attention(t, (attention_sizes){1, 1, 1, length, length, 64, 64}, &a);
    const tern_tensor *inputs[] = {a.q, a.k, a.v, b.dout}, *outputs[] = {a.out, b.dq, b.dk, b.dv};
    for (int i = 0; i < COUNT(inputs); i++) {
        tern_randomness randomness = TERN_RANDOMNESS_INIT;
        tern_random_fill_args fill = TERN_RANDOM_FILL_ARGS_INIT;
        randomness.site = (uint64_t)i;
        fill.out = inputs[i], fill.randomness = &randomness, fill.distribution = TERN_NORMAL;
        OK(tern_random_fill(t->stream, &fill));
    }
    OK(tern_attention(t->stream, &a));
    OK(tern_attention_backward(t->stream, &b));
    for (int i = 0; i < COUNT(outputs); i++)
        assert_true(isfinite(*values_of(t, sums_of(t, outputs[i], SCALAR))));

    tern_attention_args part = a;
    tern_attention_backward_args back = b;
    const tern_tensor **by_query[] = {&part.q, &part.out, &part.lse, &back.dout, &back.dq},
                      **by_key[] = {&part.k, &part.v, &back.dk, &back.dv};
    for (int i = 0; i < COUNT(by_query); i++)
        *by_query[i] = sliced(t, *by_query[i], 2, length - few, length);
    back.forward = &part, back.dk = back.dv = NULL;
    ref_attention_origin origin = {.whole = &a, .query = length - few};
    expect_right(ref_expect_attention_window(t->stream, &part, origin));
    expect_right(ref_expect_attention_backward_window(t->stream, &back, origin));

    part = a, back = b, back.forward = &part, back.dq = NULL, origin.query = 0;
    for (int i = 0; i < COUNT(by_key); i++) *by_key[i] = sliced(t, *by_key[i], 2, 0, few);
    expect_right(ref_expect_attention_backward_window(t->stream, &back, origin));
}

TEST(every_op_reaches_past_32_bit_offsets) {
    const int64_t width = 64, far = ((int64_t)1 << 32) + 4 * width;
    require_gpu_memory(GIB(9), GIB(9));
    test_context owner = test_begin(t->stream);
    tern_tensor whole = *huge(&owner, TERN_BF16, 1, far + 4 * width, NAN);
    whole.shape[0] = 2, whole.shape[1] = 4 * width, whole.strides[0] = far;
    const tern_tensor *views[4];
    for (int i = 0; i < 4; i++) views[i] = sliced(t, &whole, 1, i * width, (i + 1) * width);
    for (int64_t i = 0; i < 4 * width; i++)
        set_element(t, views[i % 2], i / 2, (double)pick(t, -100, 300) / 100);
    matrices m = {views[0], views[1], views[2], views[3]};
    check_every_forward(t, m);
    check_every_backward(t, m);
    test_end(&owner);
}
