#include "tests/suite/full.h"
#include "tests/support/differences.h"

static tern_sum_args sum_of(test_context *t, const tern_tensor *x, int rank, const int64_t *shape) {
    tern_sum_args a = TERN_SUM_ARGS_INIT;
    a.x = x, a.out = blank(t, TERN_F32, rank, shape);
    return a;
}

static tern_sum_backward_args backward_of(test_context *t, const tern_sum_args *a) {
    tern_sum_backward_args b = TERN_SUM_BACKWARD_ARGS_INIT;
    b.x = a->x, b.dout = normal_like(t, a->out), b.dx = blank_like(t, a->x);
    b.activation = a->activation, b.scale = a->scale;
    return b;
}

static tern_argmax_args argmax_of(test_context *t, const tern_tensor *x) {
    tern_argmax_args a = TERN_ARGMAX_ARGS_INIT;
    a.x = x, a.out = blank(t, TERN_I64, x->rank - 1, x->shape);
    return a;
}

static tern_sum_of_squares_args squares_of(test_context *t, const tern_tensor *tensors, int count) {
    tern_sum_of_squares_args a = TERN_SUM_OF_SQUARES_ARGS_INIT;
    a.tensors = tensors, a.count = count, a.out = blank(t, TERN_F32, SCALAR);
    return a;
}

TEST(sum_of_many_bf16_ones_is_exact) {
    int64_t count = t->is_tiny ? 1001 : 1000003;
    tern_sum_args a = sum_of(t, constant(t, TERN_BF16, SHAPE(count), 1), SCALAR);
    check_sum(t, &a);
    expect_constant(t, a.out, (double)count, 0);
}

FULL_TEST(sum_takes_every_subset_of_four_axes) {
    static const int64_t shape[] = {7, 33, 5, 72};
    for (int summed = 0; summed < 16; summed++, test_end(t)) {
        int64_t few[4];
        for (int axis = 0; axis < 4; axis++) few[axis] = summed >> axis & 1 ? 1 : shape[axis];
        tern_sum_args a = sum_of(t, uniform(t, TERN_BF16, 4, shape, -1, 2), 4, few);
        check_sum(t, &a);
    }
}

FULL_TEST(sum_takes_each_activation_and_its_limits) {
    for (int kind = TERN_GELU_TANH; kind <= TERN_SILU; kind++) {
        tern_sum_args a = sum_of(t, normal(t, TERN_BF16, SHAPE(40, 1001)), SHAPE(40, 1));
        set_element(t, a.x, 0, -INFINITY), set_element(t, a.x, 2001, INFINITY),
            set_element(t, a.x, 2002, NAN);
        a.activation = (tern_activation_kind)kind;
        check_sum(t, &a);
        tern_sum_backward_args b = backward_of(t, &a);
        check_sum_backward(t, &b);
    }
}

TEST(argmax_takes_the_first_of_equals_and_nan_above_all) {
    int64_t width = t->is_tiny ? 99 : 50257, last = width - 1, middle = width / 2;
    const struct {
        double rest, at_middle, at_last;
    } rows[] = {{-INFINITY, -INFINITY, -INFINITY},
                {-3, -2, -2},
                {-3, -2, -1},
                {INFINITY, 1, NAN},
                {1, NAN, NAN},
                {-0.0, 0, 0},
                {-1, NAN, INFINITY}};
    double *x = temporary(t, COUNT(rows) * width);
    for (int64_t i = 0; i < COUNT(rows) * width; i++)
        x[i] = i % width == middle ? rows[i / width].at_middle
               : i % width == last ? rows[i / width].at_last
                                   : rows[i / width].rest;
    tern_argmax_args a = argmax_of(t, filled(t, TERN_F32, SHAPE(COUNT(rows), width), x));
    check_argmax(t, &a);
    expect_values(t, a.out, VALUES(0, middle, last, last, middle, 0, middle), 0);
}

FULL_TEST(argmax_tells_the_last_two_of_its_widest_row_apart) {
    const int64_t width = 1 << 24;
    tern_fill_args zeros = TERN_FILL_ARGS_INIT;
    zeros.out = blank(t, TERN_BF16, SHAPE(width));
    OK(tern_fill(t->stream, &zeros));
    tern_argmax_args a = argmax_of(t, zeros.out);
    for (int64_t at = width - 1; at >= width - 2; at--) {
        set_element(t, a.x, at, 1);
        OK(tern_argmax(t->stream, &a));
        expect_constant(t, a.out, (double)at, 0);
    }
}

TEST(sum_of_squares_accumulates_and_shows_any_value_that_is_not_finite) {
    tern_tensor tensors[] = {*constant(t, TERN_F16, SHAPE(3, 8), 512),
                             *constant(t, TERN_F16, SHAPE(5), -2)};
    tern_sum_of_squares_args a = squares_of(t, tensors, 2);
    check_sum_of_squares(t, &a);
    expect_constant(t, a.out, 24 * 512 * 512 + 20, 0);
    a.accumulate = true;
    check_sum_of_squares(t, &a);
    expect_constant(t, a.out, 2 * (24 * 512 * 512 + 20), 0);
    set_element(t, &tensors[1], 4, -INFINITY);
    check_sum_of_squares(t, &a);
    expect_constant(t, a.out, INFINITY, 0);
    set_element(t, &tensors[0], 9, NAN);
    check_sum_of_squares(t, &a);
    expect_constant(t, a.out, NAN, 0);
}

TEST(sum_of_squares_of_no_tensors_is_zero) {
    tern_sum_of_squares_args a = squares_of(t, NULL, 0);
    check_sum_of_squares(t, &a);
    expect_constant(t, a.out, 0, 0);
}

TEST(sum_backward_reference_agrees_with_differences) {
    for (int kind = TERN_IDENTITY; kind <= TERN_SILU; kind++) {
        tern_sum_args a = sum_of(t, normal(t, TERN_F32, SHAPE(2, 3, 2)), SHAPE(3, 1));
        a.activation = (tern_activation_kind)kind, a.scale = 0.3f;
        tern_sum_backward_args b = backward_of(t, &a);
        check_by_differences(t, (reference_call){expect_sum, &a}, (named[]){{"out", b.dout}, {0}},
                             (reference_call){expect_sum_backward, &b},
                             (named[]){{"dx", a.x}, {0}});
    }
}

TEST(sum_refuses_bad_arguments) {
    tern_sum_args a, good = sum_of(t, normal(t, TERN_F32, SHAPE(3, 4)), SHAPE(4));
    CHECK_REFUSAL(sum, a.out = blank(t, TERN_F32, SHAPE(3)), "out");
    CHECK_REFUSAL(sum, a.out = selected(t, good.x, 0, 0), "out");
    CHECK_REFUSAL(sum, a.activation = (tern_activation_kind)4, "activation");
}

TEST(sum_backward_refuses_bad_arguments) {
    tern_sum_args forward = sum_of(t, normal(t, TERN_F32, SHAPE(3, 4)), SHAPE(4));
    forward.activation = TERN_SILU;
    tern_sum_backward_args a, good = backward_of(t, &forward);
    CHECK_REFUSAL(sum_backward, a.x = NULL, "x");
    CHECK_REFUSAL(sum_backward, a.dout = normal(t, TERN_F32, SHAPE(3)), "dout");
}

TEST(argmax_refuses_bad_arguments) {
    tern_argmax_args a, good = argmax_of(t, normal(t, TERN_F32, SHAPE(3, 1)));
    CHECK_REFUSAL(argmax, a.x = sliced(t, good.x, 1, 0, 0), "x");
    CHECK_REFUSAL(argmax, a.x = broadcast(t, good.x, SHAPE(3, (1 << 24) + 1)), "x");
    CHECK_REFUSAL(argmax, a.out = blank(t, TERN_F32, SHAPE(3)), "out");
    CHECK_REFUSAL(argmax, a.out = blank(t, TERN_I32, SHAPE(4)), "out");
}

TEST(sum_of_squares_refuses_bad_arguments) {
    tern_sum_of_squares_args a, good = squares_of(t, normal(t, TERN_F32, SHAPE(4)), 1);
    CHECK_REFUSAL(sum_of_squares, a.tensors = NULL, "tensors");
    CHECK_REFUSAL(sum_of_squares, a.tensors = blank(t, TERN_I32, SHAPE(4)), "tensors");
    CHECK_REFUSAL(sum_of_squares, a.count = -1, "count");
    CHECK_REFUSAL(sum_of_squares, a.out = blank(t, TERN_F16, SCALAR), "out");
    CHECK_REFUSAL(sum_of_squares, a.out = blank(t, TERN_F32, SHAPE(2)), "out");
}
