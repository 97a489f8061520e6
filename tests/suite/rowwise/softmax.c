#include "tests/suite/full.h"
#include "tests/suite/rowwise/losses.h"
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
