#include "tests/suite/full.h"
#include "tests/support/differences.h"

static tern_softmax_args softmax_of(test_context *t, const tern_tensor *x) {
    tern_softmax_args a = TERN_SOFTMAX_ARGS_INIT;
    a.x = x, a.out = blank_like(t, x);
    return a;
}

static tern_softmax_backward_args backward_of(test_context *t, const tern_softmax_args *a) {
    tern_softmax_backward_args b = TERN_SOFTMAX_BACKWARD_ARGS_INIT;
    b.out = a->out, b.dout = normal_like(t, a->out), b.dx = blank_like(t, a->x);
    return b;
}

/* Each row's loss, and the gradient, for logits of rank 2. */
static tern_cross_entropy_args loss_of(test_context *t, const tern_tensor *logits) {
    tern_cross_entropy_args a = TERN_CROSS_ENTROPY_ARGS_INIT;
    a.logits = logits, a.dlogits = blank_like(t, logits), a.reduction = TERN_REDUCE_NONE;
    a.labels = uniform(t, TERN_I64, 1, logits->shape, 0, (double)logits->shape[1]);
    a.loss = blank(t, TERN_F32, 1, logits->shape);
    return a;
}

static void reduce_by(test_context *t, tern_cross_entropy_args *a, tern_reduction reduction) {
    a->reduction = reduction;
    a->loss = blank(t, TERN_F32, reduction == TERN_REDUCE_NONE, a->labels->shape);
    a->valid_count = blank(t, TERN_I64, SCALAR);
}

static void check_width(test_context *t, tern_dtype dtype, int64_t width) {
    tern_softmax_args a =
        softmax_of(t, uniform(t, dtype, SHAPE(width < 1000 ? 70 : 3, width), -6, 6));
    check_softmax(t, &a);
    tern_softmax_backward_args b = backward_of(t, &a);
    check_softmax_backward(t, &b);
    tern_cross_entropy_args c = loss_of(t, a.x);
    set_element(t, c.labels, 0, 0), set_element(t, c.labels, 1, (double)width - 1);
    c.dlogits = c.logits;
    check_cross_entropy(t, &c);
    test_end(t);
}

TEST(softmax_and_cross_entropy_take_an_odd_vocabulary) {
    check_width(t, TERN_BF16, t->is_tiny ? 3 : 50257);
}

FULL_TEST(softmax_and_cross_entropy_take_any_width) {
    static const int64_t widths[] = {1, 2, 3, 1023, 3584, 16384, 50257, 128256, 262144};
    for (int i = 0; i < COUNT(widths); i++)
        check_width(t, TERN_BF16, widths[i]), check_width(t, TERN_F32, widths[i]);
}

TEST(cross_entropy_of_128_zero_logits_is_log_128) {
    tern_cross_entropy_args a = loss_of(t, constant(t, TERN_F32, SHAPE(3, 128), 0));
    check_cross_entropy(t, &a);
    expect_constant(t, a.loss, 4.85203, 1e-5);
}

TEST(cross_entropy_with_all_labels_ignored_is_zero_whatever_the_logits) {
    tern_cross_entropy_args a = loss_of(t, normal(t, TERN_F32, SHAPE(3, 7)));
    set_element(t, a.logits, 3, NAN), set_element(t, a.logits, 8, INFINITY);
    a.labels = constant(t, TERN_I64, SHAPE(3), -100);
    for (tern_reduction r = TERN_REDUCE_NONE; r <= TERN_REDUCE_MEAN; r++) {
        reduce_by(t, &a, r);
        check_cross_entropy(t, &a);
        expect_constant(t, a.loss, 0, 0);
        expect_constant(t, a.dlogits, 0, 0);
        expect_constant(t, a.valid_count, 0, 0);
    }
}

TEST(cross_entropy_averages_over_the_valid_labels_of_many_rows) {
    tern_cross_entropy_args a = loss_of(t, normal(t, TERN_F32, SHAPE(t->is_tiny ? 40 : 65537, 7)));
    a.ignore_index = 2;
    reduce_by(t, &a, TERN_REDUCE_MEAN);
    check_cross_entropy(t, &a);
}

TEST(cross_entropy_of_a_bad_label_is_nan_with_one_report) {
    tern_cross_entropy_args a = loss_of(t, normal(t, TERN_F32, SHAPE(6, 7)));
    a.labels = filled(t, TERN_I64, SHAPE(6), VALUES(6, -100, 7, -1, 0x1p32, 0x1p32 - 100));
    t->fault = "tern_cross_entropy";
    check_cross_entropy(t, &a);
    expect_constant(t, sliced(t, a.loss, 0, 2, 6), NAN, 0);
    expect_constant(t, sliced(t, a.dlogits, 0, 2, 6), NAN, 0);
    reduce_by(t, &a, TERN_REDUCE_MEAN);
    check_cross_entropy(t, &a);
    expect_constant(t, a.loss, NAN, 0);
    expect_constant(t, a.valid_count, 5, 0);
}

/* A row is all `rest` but for its two ends, which different threads see. The label is the last. */
static const struct {
    double first, rest, last, first_probability, last_probability, loss;
} extremes[] = {
    {0, -INFINITY, 0, 0.5, 0.5, M_LN2},
    {-INFINITY, -INFINITY, 3, 0, 1, 0},
    {3, -INFINITY, -INFINITY, 1, 0, INFINITY},
    {-INFINITY, -INFINITY, -INFINITY, 0, 0, INFINITY},
    {1, 2, INFINITY, NAN, NAN, NAN},
    {INFINITY, 0, 0, NAN, NAN, NAN},
    {INFINITY, 3e38, INFINITY, NAN, NAN, NAN},
    {1e30, 0, 1e30, 0.5, 0.5, M_LN2},
    {-3e38, -3e38, 3e38, 0, 1, 0},
    {-3e38, -INFINITY, -3e38, 0.5, 0.5, M_LN2},
    {NAN, 0, 0, NAN, NAN, NAN},
    {NAN, -INFINITY, -INFINITY, NAN, NAN, NAN},
    {INFINITY, 0, NAN, NAN, NAN, NAN},
};

static void check_extremes(test_context *t, int64_t width) {
    const int64_t rows = COUNT(extremes), last = width - 1;
    double *x = temporary(t, rows * width);
    for (int64_t r = 0; r < rows; r++) {
        for (int64_t c = 0; c < width; c++) x[r * width + c] = extremes[r].rest;
        x[r * width] = extremes[r].first, x[r * width + last] = extremes[r].last;
    }
    tern_softmax_args a = softmax_of(t, filled(t, TERN_F32, SHAPE(rows, width), x));
    check_softmax(t, &a);
    tern_cross_entropy_args b = loss_of(t, a.x);
    b.labels = constant(t, TERN_I64, SHAPE(rows), (double)last);
    check_cross_entropy(t, &b);
    for (int64_t r = 0; r < rows; r++) {
        const tern_tensor *row = selected(t, a.out, 0, r);
        expect_constant(t, selected(t, row, 0, 0), extremes[r].first_probability, 1e-6);
        expect_constant(t, selected(t, row, 0, last), extremes[r].last_probability, 1e-6);
        expect_constant(t, selected(t, b.loss, 0, r), extremes[r].loss, 1e-6);
        if (!(extremes[r].first_probability + extremes[r].last_probability > 0))
            expect_constant(t, selected(t, b.dlogits, 0, r), NAN, 0);
    }
    test_end(t);
}

TEST(softmax_of_extreme_logits_is_exact_and_an_overflow_spoils_its_row) { check_extremes(t, 128); }

FULL_TEST(softmax_of_extreme_logits_is_the_same_at_any_width) {
    static const int64_t widths[] = {7, 4096, 50257, 131072};
    for (int i = 0; i < COUNT(widths); i++) check_extremes(t, widths[i]);
}

TEST(softmax_and_cross_entropy_are_accurate_under_a_large_mean) {
    tern_softmax_args a = softmax_of(t, uniform(t, TERN_F32, SHAPE(8, 128), 1e6 - 4, 1e6 + 4));
    check_softmax(t, &a);
    tern_cross_entropy_args b = loss_of(t, a.x);
    check_cross_entropy(t, &b);
    b.label_smoothing = 0.1f;
    check_cross_entropy(t, &b);
}

TEST(smoothed_loss_is_infinite_if_any_class_is_ruled_out) {
    tern_cross_entropy_args a = loss_of(t, constant(t, TERN_F32, SHAPE(3, 128), 0));
    a.labels = constant(t, TERN_I64, SHAPE(3), 5);
    set_element(t, a.logits, 0, -INFINITY), set_element(t, a.logits, 128 + 5, -INFINITY);
    set_element(t, a.logits, 256 + 127, -INFINITY);
    for (int tenths = 1; tenths <= 10; tenths += 9) {
        a.label_smoothing = (float)tenths / 10;
        check_cross_entropy(t, &a);
        expect_constant(t, a.loss, INFINITY, 0);
    }
}

TEST(softmax_keeps_the_relative_accuracy_of_small_probabilities) {
    tern_softmax_args a = softmax_of(t, uniform(t, TERN_F32, SHAPE(4, 128), -30, 30));
    OK(tern_softmax(t->stream, &a));
    expect_near_exact(t, (reference_call){expect_softmax, &a}, 2e-5, 0);
}

TEST(softmax_backward_reference_agrees_with_differences) {
    tern_softmax_args a = softmax_of(t, normal(t, TERN_F32, SHAPE(2, 5)));
    write_exact(t, (reference_call){expect_softmax, &a});
    tern_softmax_backward_args b = backward_of(t, &a);
    check_by_differences(t, (reference_call){expect_softmax, &a}, (named[]){{"out", b.dout}, {0}},
                         (reference_call){expect_softmax_backward, &b},
                         (named[]){{"dx", a.x}, {0}});
}

TEST(cross_entropy_reference_gradient_agrees_with_differences) {
    for (int variant = 0; variant < 6; variant++) {
        tern_cross_entropy_args a = loss_of(t, normal(t, TERN_F32, SHAPE(3, 4)));
        set_element(t, a.labels, 1, -100);
        reduce_by(t, &a, (tern_reduction)(variant % 3));
        a.label_smoothing = variant % 2 ? 0.2f : 0, a.dloss = normal_like(t, a.loss);
        reference_call call = {expect_cross_entropy, &a};
        check_by_differences(t, call, (named[]){{"loss", a.dloss}, {0}}, call,
                             (named[]){{"dlogits", a.logits}, {0}});
    }
}

TEST(softmax_refuses_bad_arguments) {
    tern_softmax_args a, good = softmax_of(t, normal(t, TERN_F32, SHAPE(4, 4)));
    CHECK_REFUSAL(softmax, a.x = blank(t, TERN_I32, SHAPE(4, 4)), "x");
    CHECK_REFUSAL(softmax, a.out = blank(t, TERN_F32, SHAPE(4, 5)), "out");
    CHECK_REFUSAL(softmax, a.out = transposed(t, good.x, 0, 1), "out");
}

TEST(softmax_backward_refuses_bad_arguments) {
    tern_softmax_args forward = softmax_of(t, normal(t, TERN_F32, SHAPE(4, 4)));
    tern_softmax_backward_args a, good = backward_of(t, &forward);
    CHECK_REFUSAL(softmax_backward, a.out = NULL, "out");
    CHECK_REFUSAL(softmax_backward, a.dout = normal(t, TERN_F32, SHAPE(4, 5)), "dout");
    CHECK_REFUSAL(softmax_backward, a.dx = transposed(t, good.dout, 0, 1), "dx");
}

TEST(cross_entropy_refuses_bad_arguments) {
    tern_cross_entropy_args a, good = loss_of(t, normal(t, TERN_F32, SHAPE(3, 7)));
    CHECK_REFUSAL(cross_entropy, a.logits = a.dlogits = blank(t, TERN_F32, SHAPE(3, 0)), "logits");
    CHECK_REFUSAL(cross_entropy, a.labels = normal(t, TERN_F32, SHAPE(3)), "labels");
    CHECK_REFUSAL(cross_entropy, a.labels = sliced(t, good.labels, 0, 0, 2), "labels");
    CHECK_REFUSAL(cross_entropy, a.reduction = TERN_REDUCE_MEAN, "loss");
    CHECK_REFUSAL(cross_entropy, a.reduction = (tern_reduction)3, "reduction");
    CHECK_REFUSAL(cross_entropy, a.label_smoothing = 1.5f, "label_smoothing");
    CHECK_REFUSAL(cross_entropy, a.dloss = normal(t, TERN_F32, SHAPE(2)), "dloss");
    CHECK_REFUSAL(cross_entropy, a.valid_count = blank(t, TERN_F32, SCALAR), "valid_count");
}
