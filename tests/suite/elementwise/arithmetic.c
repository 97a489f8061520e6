#include "tests/suite/suite.h"
#include "tests/support/differences.h"

/* Each input is broadcast along an axis of the other. */
static tern_add_args small_add(test_context *t) {
    tern_add_args a = TERN_ADD_ARGS_INIT;
    a.a = filled(t, TERN_F32, SHAPE(2, 1), VALUES(10, 20));
    a.b = filled(t, TERN_F32, SHAPE(3), VALUES(1, 2, 3));
    a.out = blank(t, TERN_F32, SHAPE(2, 3)), a.b_scale = -2;
    return a;
}

static tern_add_backward_args small_add_backward(test_context *t, const tern_add_args *a) {
    tern_add_backward_args b = TERN_ADD_BACKWARD_ARGS_INIT;
    b.dout = filled(t, TERN_F32, SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6));
    b.da = blank_like(t, a->a), b.db = blank_like(t, a->b), b.b_scale = a->b_scale;
    return b;
}

static tern_multiply_args small_multiply(test_context *t) {
    tern_add_args like = small_add(t);
    tern_multiply_args a = TERN_MULTIPLY_ARGS_INIT;
    a.a = like.a, a.b = like.b, a.out = like.out;
    return a;
}

static tern_multiply_backward_args small_multiply_backward(test_context *t,
                                                           const tern_multiply_args *a) {
    tern_multiply_backward_args b = TERN_MULTIPLY_BACKWARD_ARGS_INIT;
    b.a = a->a, b.b = a->b, b.dout = normal_like(t, a->out);
    b.da = blank_like(t, a->a), b.db = blank_like(t, a->b);
    return b;
}

TEST(add_broadcasts_and_its_backward_sums_over_the_same_axes) {
    tern_add_args a = small_add(t);
    check_add(t, &a);
    expect_values(t, a.out, VALUES(8, 6, 4, 18, 16, 14), 0);
    tern_add_backward_args b = small_add_backward(t, &a);
    check_add_backward(t, &b);
    expect_values(t, b.da, VALUES(6, 15), 0);
    expect_values(t, b.db, VALUES(-10, -14, -18), 0);
}

TEST(increment_wraps_and_keeps_all_64_bits) {
    tern_increment_args a = TERN_INCREMENT_ARGS_INIT;
    a.counter = filled(t, TERN_I32, SHAPE(2), VALUES(INT32_MAX, -1));
    check_increment(t, &a);
    expect_values(t, a.counter, VALUES(INT32_MIN, 0), 0);

    int64_t got[2];
    a.counter = plain(t, TERN_I64, 2, VALUES(-2, 2)), a.by = INT64_MAX;
    OK(tern_increment(t->stream, &a));
    OK(tern_download(t->stream, got, a.counter->buffer, 0, sizeof got));
    OK(tern_stream_wait(t->stream));
    assert_int_equal(got[0], INT64_MAX - 2);
    assert_int_equal(got[1], INT64_MIN + 1);
}

TEST(arithmetic_backward_references_agree_with_differences) {
    tern_add_args a = small_add(t);
    tern_add_backward_args b = small_add_backward(t, &a);
    check_by_differences(t, (reference_call){expect_add, &a}, (named[]){{"out", b.dout}, {0}},
                         (reference_call){expect_add_backward, &b},
                         (named[]){{"da", a.a}, {"db", a.b}, {0}});
    tern_multiply_args c = small_multiply(t);
    tern_multiply_backward_args d = small_multiply_backward(t, &c);
    check_by_differences(t, (reference_call){expect_multiply, &c}, (named[]){{"out", d.dout}, {0}},
                         (reference_call){expect_multiply_backward, &d},
                         (named[]){{"da", c.a}, {"db", c.b}, {0}});
}

TEST(add_refuses_bad_arguments) {
    tern_add_args a, good = small_add(t);
    CHECK_REFUSAL(add, a.b = NULL, "b");
    CHECK_REFUSAL(add, a.b = normal(t, TERN_F32, SHAPE(2)), "b");
    CHECK_REFUSAL(add, a.out = blank(t, TERN_I32, SHAPE(2, 3)), "out");
    CHECK_REFUSAL(add, a.b = selected(t, good.out, 0, 0), "out");
}

TEST(add_backward_refuses_bad_arguments) {
    tern_add_args forward = small_add(t);
    tern_add_backward_args a, good = small_add_backward(t, &forward);
    CHECK_REFUSAL(add_backward, a.dout = NULL, "dout");
    CHECK_REFUSAL(add_backward, a.db = blank(t, TERN_F32, SHAPE(2)), "db");
    CHECK_REFUSAL(add_backward, a.db = good.da, "db");
}

TEST(multiply_refuses_bad_arguments) {
    tern_multiply_args a, good = small_multiply(t);
    CHECK_REFUSAL(multiply, a.out = NULL, "out");
    CHECK_REFUSAL(multiply, a.b = normal(t, TERN_F32, SHAPE(2, 2, 3)), "b");
    CHECK_REFUSAL(multiply, a.out = broadcast(t, blank_like(t, good.b), SHAPE(2, 3)), "out");
}

TEST(multiply_backward_refuses_bad_arguments) {
    tern_multiply_args forward = small_multiply(t);
    tern_multiply_backward_args a, good = small_multiply_backward(t, &forward);
    CHECK_REFUSAL(multiply_backward, a.b = NULL, "b");
    CHECK_REFUSAL(multiply_backward, a.a = NULL, "a");
    CHECK_REFUSAL(multiply_backward, a.da = blank(t, TERN_F32, SHAPE(3, 1)), "da");
}

TEST(scale_refuses_bad_arguments) {
    tern_scale_args a, good = TERN_SCALE_ARGS_INIT;
    good.x = normal(t, TERN_F32, SHAPE(4)), good.out = blank_like(t, good.x);
    CHECK_REFUSAL(scale, a.x = blank(t, TERN_BOOL, SHAPE(4)), "x");
    CHECK_REFUSAL(scale, a.out = sliced(t, good.out, 0, 0, 3), "x");
}

TEST(increment_refuses_bad_arguments) {
    tern_increment_args a, good = TERN_INCREMENT_ARGS_INIT;
    CHECK_REFUSAL(increment, a.counter = NULL, "counter");
    CHECK_REFUSAL(increment, a.counter = normal(t, TERN_F32, SCALAR), "counter");
}
