#include "tests/suite/suite.h"
#include "tests/support/differences.h"

static const tern_activation_kind kinds[] = {TERN_GELU_TANH, TERN_GELU_ERF, TERN_SILU};

static tern_activation_args activation_of(test_context *t, tern_activation_kind kind,
                                          const tern_tensor *x) {
    tern_activation_args a = TERN_ACTIVATION_ARGS_INIT;
    a.activation = kind, a.x = x, a.out = blank_like(t, x);
    return a;
}

static tern_activation_backward_args backward_of(test_context *t, const tern_activation_args *a) {
    tern_activation_backward_args b = TERN_ACTIVATION_BACKWARD_ARGS_INIT;
    b.activation = a->activation, b.x = a->x, b.dx = blank_like(t, a->x);
    b.dout = constant(t, a->x->dtype, a->x->rank, a->x->shape, 2);
    return b;
}

static tern_swiglu_args swiglu_of(test_context *t, const tern_tensor *gate) {
    tern_swiglu_args a = TERN_SWIGLU_ARGS_INIT;
    a.gate = gate, a.out = blank_like(t, gate);
    a.up = uniform(t, gate->dtype, gate->rank, gate->shape, 0.25, 1);
    return a;
}

static tern_swiglu_backward_args swiglu_backward_of(test_context *t, const tern_swiglu_args *a) {
    tern_swiglu_backward_args b = TERN_SWIGLU_BACKWARD_ARGS_INIT;
    b.gate = a->gate, b.up = a->up;
    b.dout = uniform(t, a->out->dtype, a->out->rank, a->out->shape, 0.25, 1);
    b.dgate = blank_like(t, a->gate), b.dup = blank_like(t, a->up);
    return b;
}

/* Both signs of every magnitude, but not where the slopes cross zero. */
static tern_tensor *tails(test_context *t) {
    enum { STEPS = 64 };
    double x[4][2][STEPS];
    static const double ranges[4][2] = {{1e-30, 0.25}, {2, 14}, {14, 110}, {110, 3e38}};
    for (int r = 0; r < 4; r++)
        for (int i = 0; i < STEPS; i++) {
            x[r][0][i] = ranges[r][0] * pow(ranges[r][1] / ranges[r][0], i / (STEPS - 1.0));
            x[r][1][i] = -x[r][0][i];
        }
    return filled(t, TERN_F32, SHAPE(8 * STEPS), (const double *)x);
}

/* An exponent of up to 88 multiplies the rounding of its argument. Below the floor, a factor of the
 * result is subnormal. */
static const double TAIL_ERROR = 1e-4, TAIL_FLOOR = 1e-35;

TEST(activations_match_known_values) {
    static const double at_minus_1_and_2[][2] = {
        {-0.1588080, 1.9545977}, {-0.1586553, 1.9544997}, {-0.2689414, 1.7615942}};
    for (int k = 0; k < COUNT(kinds); k++) {
        tern_activation_args a =
            activation_of(t, kinds[k], uniform(t, TERN_F32, SHAPE(512), -5, 5));
        set_element(t, a.x, 0, -1), set_element(t, a.x, 1, 2);
        check_activation(t, &a);
        expect_values(t, sliced(t, a.out, 0, 0, 2), at_minus_1_and_2[k], 1e-6);
        tern_activation_backward_args b = backward_of(t, &a);
        check_activation_backward(t, &b);
    }
}

TEST(activations_keep_their_relative_accuracy_in_the_tails) {
    for (int k = 0; k < COUNT(kinds); k++) {
        tern_activation_args a = activation_of(t, kinds[k], tails(t));
        OK(tern_activation(t->stream, &a));
        expect_near_exact(t, (reference_call){expect_activation, &a}, TAIL_ERROR, TAIL_FLOOR);
    }
}

TEST(activation_slopes_keep_their_relative_accuracy_in_the_tails) {
    for (int k = 0; k < COUNT(kinds); k++) {
        tern_activation_args a = activation_of(t, kinds[k], tails(t));
        tern_activation_backward_args b = backward_of(t, &a);
        OK(tern_activation_backward(t->stream, &b));
        expect_near_exact(t, (reference_call){expect_activation_backward, &b}, TAIL_ERROR,
                          TAIL_FLOOR);
    }
}

TEST(swiglu_keeps_its_relative_accuracy_in_the_tails) {
    tern_swiglu_args a = swiglu_of(t, tails(t));
    OK(tern_swiglu(t->stream, &a));
    expect_near_exact(t, (reference_call){expect_swiglu, &a}, TAIL_ERROR, TAIL_FLOOR);
    tern_swiglu_backward_args b = swiglu_backward_of(t, &a);
    OK(tern_swiglu_backward(t->stream, &b));
    expect_near_exact(t, (reference_call){expect_swiglu_backward, &b}, TAIL_ERROR, TAIL_FLOOR);
}

TEST(activations_take_their_limits_at_infinity_where_their_gradients_are_nan) {
    const tern_tensor *x = filled(
        t, TERN_F32, SHAPE(8), VALUES(-INFINITY, INFINITY, NAN, 0, -0x1p127, 0x1p127, -1000, 1000));
    for (int k = 0; k < COUNT(kinds); k++) {
        tern_activation_args a = activation_of(t, kinds[k], x);
        check_activation(t, &a);
        expect_values(t, a.out, VALUES(0, INFINITY, NAN, 0, 0, 0x1p127, 0, 1000), 1e-4);
        tern_activation_backward_args b = backward_of(t, &a);
        check_activation_backward(t, &b);
        expect_values(t, b.dx, VALUES(NAN, NAN, NAN, 1, 0, 2, 0, 2), 1e-6);
    }
    tern_swiglu_args a = swiglu_of(t, x);
    check_swiglu(t, &a);
    expect_values(t, sliced(t, a.out, 0, 0, 4), VALUES(0, INFINITY, NAN, 0), 0);
    tern_swiglu_backward_args b = swiglu_backward_of(t, &a);
    check_swiglu_backward(t, &b);
    expect_constant(t, sliced(t, b.dgate, 0, 0, 3), NAN, 0);
    expect_constant(t, selected(t, b.dup, 0, 0), NAN, 0);
}

TEST(activation_backward_references_agree_with_differences) {
    for (int kind = TERN_IDENTITY; kind <= TERN_SILU; kind++) {
        tern_activation_args a =
            activation_of(t, (tern_activation_kind)kind, uniform(t, TERN_F32, SHAPE(16), -4, 4));
        tern_activation_backward_args b = backward_of(t, &a);
        check_by_differences(
            t, (reference_call){expect_activation, &a}, (named[]){{"out", b.dout}, {0}},
            (reference_call){expect_activation_backward, &b}, (named[]){{"dx", a.x}, {0}});
    }
    tern_swiglu_args a = swiglu_of(t, uniform(t, TERN_F32, SHAPE(16), -4, 4));
    tern_swiglu_backward_args b = swiglu_backward_of(t, &a);
    check_by_differences(t, (reference_call){expect_swiglu, &a}, (named[]){{"out", b.dout}, {0}},
                         (reference_call){expect_swiglu_backward, &b},
                         (named[]){{"dgate", a.gate}, {"dup", a.up}, {0}});
}

TEST(activation_refuses_bad_arguments) {
    tern_activation_args a, good = activation_of(t, TERN_SILU, normal(t, TERN_F32, SHAPE(4, 4)));
    CHECK_REFUSAL(activation, a.x = NULL, "x");
    CHECK_REFUSAL(activation, a.activation = (tern_activation_kind)4, "activation");
    CHECK_REFUSAL(activation, a.x = blank(t, TERN_I32, SHAPE(4, 4)), "x");
    CHECK_REFUSAL(activation, a.x = normal(t, TERN_F32, SHAPE(4, 3)), "x");
    CHECK_REFUSAL(activation, a.out = transposed(t, good.x, 0, 1), "out");
}

TEST(activation_backward_refuses_bad_arguments) {
    tern_activation_args forward = activation_of(t, TERN_SILU, normal(t, TERN_F32, SHAPE(4, 4)));
    tern_activation_backward_args a, good = backward_of(t, &forward);
    CHECK_REFUSAL(activation_backward, a.dx = NULL, "dx");
    CHECK_REFUSAL(activation_backward, a.activation = (tern_activation_kind)-1, "activation");
    CHECK_REFUSAL(activation_backward, a.dout = normal(t, TERN_F32, SHAPE(2, 4, 4)), "dout");
}

TEST(swiglu_refuses_bad_arguments) {
    tern_swiglu_args a, good = swiglu_of(t, normal(t, TERN_F32, SHAPE(4, 4)));
    CHECK_REFUSAL(swiglu, a.up = NULL, "up");
    CHECK_REFUSAL(swiglu, a.gate = normal(t, TERN_F32, SHAPE(3)), "gate");
    CHECK_REFUSAL(swiglu, a.out = transposed(t, good.up, 0, 1), "out");
}

TEST(swiglu_backward_refuses_bad_arguments) {
    tern_swiglu_args forward = swiglu_of(t, normal(t, TERN_F32, SHAPE(4, 4)));
    tern_swiglu_backward_args a, good = swiglu_backward_of(t, &forward);
    CHECK_REFUSAL(swiglu_backward, a.dup = good.dgate, "dup");
    CHECK_REFUSAL(swiglu_backward, a.dup = blank(t, TERN_F32, SHAPE(1, 4)), "dup");
    CHECK_REFUSAL(swiglu_backward, a.dout = NULL, "dout");
}
