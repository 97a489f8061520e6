#include "tests/suite/common/every_op.h"

#include "tests/suite/full.h"
#include "tests/support/norms.h"
#include "tests/support/quantized.h"

/* The op's default arguments, with some set. */
#define CHECK(op, OP, ...)                          \
    do {                                            \
        tern_##op##_args a = TERN_##OP##_ARGS_INIT; \
        __VA_ARGS__;                                \
        check_##op(t, &a);                          \
    } while (0)

static tern_tensor *rows_backwards(test_context *t, int64_t rows) {
    double *indices = temporary(t, rows);
    for (int64_t i = 0; i < rows; i++) indices[i] = (double)(rows - 1 - i);
    return filled(t, TERN_I64, SHAPE(rows), indices);
}

/* Two slices of a matrix, as parts to concatenate on axis 1. */
static const tern_tensor *halves(test_context *t, const tern_tensor *matrix, tern_tensor parts[2]) {
    int64_t width = matrix->shape[1];
    parts[0] = *sliced(t, matrix, 1, width / 2, width),
    parts[1] = *sliced(t, matrix, 1, 0, width / 2);
    return parts;
}

/* The start of each row, as a sample of one head and two tokens. */
static const tern_tensor *two_tokens(test_context *t, const tern_tensor *matrix) {
    int64_t head_size = matrix->shape[1] < 128 ? matrix->shape[1] / 2 : 64;
    return reshaped(t, sliced(t, matrix, 1, 0, 2 * head_size),
                    SHAPE(matrix->shape[0], 1, 2, head_size));
}

static tern_attention_args attention_on(test_context *t, matrices m) {
    tern_attention_args a = TERN_ATTENTION_ARGS_INIT;
    a.q = a.v = two_tokens(t, m.x), a.k = two_tokens(t, m.y), a.out = two_tokens(t, m.out);
    return a;
}

/* Each sample costs a whole tile. */
static bool can_afford_attention(int64_t samples) { return samples < 100 || is_real_gpu(); }

static void check_attention_backward_on(test_context *t, matrices m) {
    tern_attention_args forward = attention_on(t, m);
    forward.out = blank_like(t, forward.q), forward.lse = blank(t, TERN_F32, 3, forward.q->shape);
    write_exact(t, (reference_call){expect_attention, &forward});
    CHECK(attention_backward, ATTENTION_BACKWARD, a.forward = &forward, a.dout = two_tokens(t, m.y),
          a.dq = two_tokens(t, m.out), a.dk = two_tokens(t, m.other_out),
          a.dv = blank_like(t, forward.v));
}

void check_every_forward(test_context *t, matrices m) {
    int64_t rows = m.x->shape[0], width = m.x->shape[1];
    tern_randomness r = TERN_RANDOMNESS_INIT;
    tern_tensor parts[2];
    CHECK(fill, FILL, a.out = m.out, a.value = 3);
    CHECK(copy, COPY, a.x = m.x, a.out = m.out);
    CHECK(concatenate, CONCATENATE, a.parts = halves(t, m.x, parts), a.count = 2, a.axis = 1,
          a.out = m.out);
    CHECK(activation, ACTIVATION, a.x = m.x, a.out = m.out, a.activation = TERN_SILU);
    CHECK(swiglu, SWIGLU, a.gate = m.x, a.up = m.y, a.out = m.out);
    CHECK(add, ADD, a.a = m.x, a.b = m.y, a.out = m.out);
    CHECK(multiply, MULTIPLY, a.a = m.x, a.b = m.y, a.out = m.out);
    CHECK(scale, SCALE, a.x = m.x, a.out = m.out, a.scale = 3);
    CHECK(increment, INCREMENT, a.counter = rows_backwards(t, rows));
    CHECK(dropout, DROPOUT, a.x = m.x, a.out = m.out, a.randomness = &r, a.rate = 0.5);
    CHECK(random_fill, RANDOM_FILL, a.out = m.out, a.randomness = &r);
    CHECK(sum, SUM, a.x = m.x, a.out = blank(t, TERN_F32, SHAPE(rows, 1)));
    CHECK(sum, SUM, a.x = m.x, a.out = blank(t, TERN_F32, SHAPE(width)));
    CHECK(sum_of_squares, SUM_OF_SQUARES, a.tensors = m.x, a.count = 1,
          a.out = blank(t, TERN_F32, SCALAR));
    CHECK(argmax, ARGMAX, a.x = m.x, a.out = blank(t, TERN_I64, SHAPE(rows)));
    CHECK(sample, SAMPLE, a.logits = m.x, a.tokens = blank(t, TERN_I64, SHAPE(rows)),
          a.randomness = &r);
    CHECK(quantize, QUANTIZE, a.x = m.x,
          a.quantized = blank_quantized(t, TERN_E4M3, 2, m.x->shape, BY_ROW, 128));
    CHECK(dispatch, DISPATCH, a.indices = uniform(t, TERN_I32, SHAPE(rows, 1), 0, 3), a.x = m.x,
          a.rows = m.out, a.places = blank(t, TERN_I32, SHAPE(rows, 1)),
          a.group_ends = blank(t, TERN_I32, SHAPE(3)));
    CHECK(combine, COMBINE, a.rows = m.x,
          a.places = reshaped(t, rows_backwards(t, rows), SHAPE(rows, 1)), a.residual = m.y,
          a.out = m.out);
    CHECK(softmax, SOFTMAX, a.x = m.x, a.out = m.out);
    CHECK(cross_entropy, CROSS_ENTROPY, a.logits = m.x, a.dlogits = m.out,
          a.labels = uniform(t, TERN_I64, SHAPE(rows), 0, (double)width),
          a.loss = blank(t, TERN_F32, SCALAR), a.valid_count = blank(t, TERN_I64, SCALAR));
    CHECK(embedding, EMBEDDING, a.table = m.x, a.ids = rows_backwards(t, rows), a.out = m.out);
    CHECK(scatter, SCATTER, a.rows = m.y, a.indices = rows_backwards(t, rows), a.out = m.out);
    CHECK(adamw, ADAMW, a.count = 1, a.gradients = m.x, a.weights = normal_like(t, m.x),
          a.first_moments = normal_like(t, m.x),
          a.second_moments = uniform(t, m.x->dtype, 2, m.x->shape, 1, 2));
    for (norm_kind kind = LAYER_NORM; kind <= RMS_NORM; kind++) {
        tern_norm_args a = norm_of(t, kind, m.x);
        a.residual = m.y, a.out = m.out, a.residual_out = m.other_out;
        test_check(t, norm_ops[kind], &a);
    }
    if (can_afford_attention(rows)) CHECK(attention, ATTENTION, a = attention_on(t, m));
}

void check_every_backward(test_context *t, matrices m) {
    int64_t rows = m.x->shape[0], width = m.x->shape[1];
    tern_tensor parts[2];
    CHECK(concatenate_backward, CONCATENATE_BACKWARD, a.dout = m.y,
          a.dparts = halves(t, m.out, parts), a.count = 2, a.axis = 1);
    CHECK(activation_backward, ACTIVATION_BACKWARD, a.x = m.x, a.dout = m.y, a.dx = m.out,
          a.activation = TERN_SILU);
    CHECK(swiglu_backward, SWIGLU_BACKWARD, a.gate = a.up = m.x, a.dout = m.y, a.dgate = m.out,
          a.dup = m.other_out);
    CHECK(add_backward, ADD_BACKWARD, a.dout = m.y, a.da = m.out,
          a.db = blank(t, TERN_F32, SHAPE(width)));
    CHECK(multiply_backward, MULTIPLY_BACKWARD, a.a = m.x,
          a.b = normal(t, m.x->dtype, SHAPE(width)), a.dout = m.y, a.da = m.out,
          a.db = blank(t, TERN_F32, SHAPE(width)));
    CHECK(sum_backward, SUM_BACKWARD, a.dout = m.y, a.dx = m.out, a.scale = 3);
    CHECK(softmax_backward, SOFTMAX_BACKWARD, a.out = m.x, a.dout = m.y, a.dx = m.out);
    CHECK(embedding_backward, EMBEDDING_BACKWARD, a.ids = rows_backwards(t, rows), a.dout = m.y,
          a.dtable = m.out);
    CHECK(scatter_backward, SCATTER_BACKWARD, a.indices = rows_backwards(t, rows), a.dout = m.y,
          a.drows = m.out);
    for (norm_kind kind = LAYER_NORM; kind <= RMS_NORM; kind++) {
        tern_norm_args forward = norm_of(t, kind, m.x);
        tern_norm_backward_args a = norm_backward_of(t, kind, &forward);
        a.dout = m.y, a.dx = m.out;
        test_check(t, norm_backward_ops[kind], &a);
    }
    if (can_afford_attention(rows)) check_attention_backward_on(t, m);
}

static matrices matrices_of(test_context *t, tern_dtype dtype, int64_t rows, int64_t width) {
    matrices m = {.x = uniform(t, dtype, SHAPE(rows, width), -1, 3)};
    m.y = uniform(t, dtype, SHAPE(rows, width), -1, 3);
    m.out = blank_like(t, m.x), m.other_out = blank_like(t, m.x);
    return m;
}

/* The references expect totals of 0, and the checks that no other byte changes. */
TEST(every_op_takes_an_empty_batch) {
    matrices m = matrices_of(t, TERN_F32, 0, 16);
    check_every_forward(t, m);
    check_every_backward(t, m);
    CHECK(embedding_backward, EMBEDDING_BACKWARD, a.ids = rows_backwards(t, 0), a.dout = m.y,
          a.dtable = blank(t, TERN_F32, SHAPE(5, 16)));
    CHECK(scatter, SCATTER, a.rows = m.y, a.indices = rows_backwards(t, 0),
          a.out = normal(t, TERN_F32, SHAPE(5, 16)));
}

TEST(every_backward_leaves_its_incoming_gradient_alone) {
    matrices m = matrices_of(t, TERN_F32, 9, 16);
    const double *before = values_of(t, m.y);
    check_every_backward(t, m);
    expect_values(t, m.y, before, 0);
}

FULL_TEST(every_op_takes_misaligned_views) {
    t->layout = SHIFTED;
    matrices m = matrices_of(t, TERN_BF16, 3, 1024);
    check_every_forward(t, m);
    check_every_backward(t, m);
}

/* Padded rows can't be merged into one long one. */
FULL_TEST(every_op_takes_more_than_65535_rows) {
    for (int pass = 0; pass < 2; pass++, test_end(t)) {
        matrices m = matrices_of(t, TERN_BF16, 65537, 5);
        m = (matrices){sliced(t, m.x, 1, 0, 4), sliced(t, m.y, 1, 0, 4), sliced(t, m.out, 1, 0, 4),
                       sliced(t, m.other_out, 1, 0, 4)};
        (pass ? check_every_backward : check_every_forward)(t, m);
    }
}
