#include "tests/suite/suite.h"

enum { SIZE = 40 };

/* One tensor of bf16 weights of 1 with f32 masters, before its first step. */
static tern_adamw_args fresh(test_context *t, double gradient) {
    tern_adamw_args a = TERN_ADAMW_ARGS_INIT;
    a.weights = constant(t, TERN_BF16, SHAPE(SIZE), 1),
    a.master_weights = constant(t, TERN_F32, SHAPE(SIZE), 1);
    a.gradients = constant(t, TERN_BF16, SHAPE(SIZE), gradient);
    a.first_moments = constant(t, TERN_F32, SHAPE(SIZE), 0),
    a.second_moments = constant(t, TERN_F32, SHAPE(SIZE), 0);
    a.count = 1, a.learning_rate = 0.1f, a.weight_decay = 0;
    return a;
}

TEST(adamw_first_step_moves_each_weight_by_the_rate) {
    tern_adamw_args a = fresh(t, -3);
    check_adamw(t, &a);
    expect_constant(t, a.master_weights, 1.1, 1e-6);
    expect_constant(t, a.weights, ref_round(TERN_BF16, 1.1), 0);
    expect_constant(t, a.first_moments, -0.3, 1e-7);
    expect_constant(t, a.second_moments, 0.009, 1e-8);
}

TEST(adamw_decay_too_small_for_bf16_adds_up_in_the_master_weights) {
    if (t->is_tiny) skip();
    tern_adamw_args a = fresh(t, 0);
    a.learning_rate = 1e-3f, a.weight_decay = 0.1f;
    for (a.step = 1; a.step <= 1000; a.step++) OK(tern_adamw(t->stream, &a));
    expect_constant(t, a.master_weights, 0.9048, 1e-4);
    expect_constant(t, a.weights, ref_round(TERN_BF16, 0.9048), 0);
}

TEST(adamw_clips_the_scaled_gradient_to_the_norm) {
    static const struct {
        float scale, max_norm;
        double gradient;
    } cases[] = {{1, 100, 4}, {1, 5, 1}, {0.125f, 5, 0.5}, {-0.5f, 5, -1}};
    for (int i = 0; i < COUNT(cases); i++) {
        tern_adamw_args a = fresh(t, 4);
        a.sum_of_squares = constant(t, TERN_F32, SCALAR, 400);
        a.gradient_scale = cases[i].scale, a.max_norm = cases[i].max_norm;
        check_adamw(t, &a);
        expect_constant(t, a.first_moments, cases[i].gradient / 10, 1e-6);
    }
}

TEST(adamw_changes_nothing_if_the_sum_of_squares_is_not_finite) {
    for (int i = 0; i < 2; i++) {
        tern_adamw_args a = fresh(t, NAN);
        a.weights = normal_like(t, a.weights), a.weight_decay = 0.1f;
        a.sum_of_squares = constant(t, TERN_F32, SCALAR, i ? INFINITY : NAN);
        a.device_steps = constant(t, TERN_I64, SCALAR, 5);
        check_adamw(t, &a);
        expect_constant(t, a.master_weights, 1, 0);
        expect_constant(t, a.device_steps, 5, 0);
    }
}

TEST(adamw_in_a_graph_follows_the_rate_steps_and_norm_on_the_device) {
    tern_adamw_args a = fresh(t, 0);
    tern_sum_of_squares_args norm = TERN_SUM_OF_SQUARES_ARGS_INIT;
    norm.tensors = a.gradients, norm.count = 1,
    norm.out = a.sum_of_squares = blank(t, TERN_F32, SCALAR);
    a.device_learning_rate = blank(t, TERN_F32, SCALAR),
    a.device_steps = constant(t, TERN_I64, SCALAR, 0);
    a.max_norm = 1, a.weight_decay = 0.1f;
    tern_graph *graph;
    OK(tern_graph_begin(t->stream));
    OK(tern_sum_of_squares(t->stream, &norm));
    OK(tern_adamw(t->stream, &a));
    OK(tern_graph_end(t->stream, &graph));
    for (int step = 0; step < 4; step++) {
        set_uniform(t, a.gradients, -2, 2);
        if (step == 2) set_element(t, a.gradients, 7, INFINITY);
        set_element(t, a.device_learning_rate, 0, 0.01 * (step + 1));
        OK(tern_sum_of_squares(t->stream, &norm));
        ref_expectation *expected = ref_expect_adamw(t->stream, &a);
        set_element(t, a.sum_of_squares, 0, 0); /* the graph must find it for itself */
        OK(tern_graph_launch(t->stream, graph));
        const char *wrong = ref_verify(expected);
        if (wrong) FAIL("step %d: %s", step, wrong);
    }
    expect_constant(t, a.device_steps, 3, 0);
    tern_graph_destroy(graph);
}

TEST(adamw_takes_more_tensors_than_one_launch_holds_and_counts_one_step) {
    enum { MOST = 150 };
    tern_tensor weights[MOST], masters[MOST], gradients[MOST], firsts[MOST], seconds[MOST];
    float decays[MOST];
    tern_adamw_args a = TERN_ADAMW_ARGS_INIT;
    a.count = t->is_tiny ? 3 : MOST, a.learning_rate = 0.1f;
    for (int i = 0; i < a.count; i++) {
        tern_adamw_args one = fresh(t, i + 1);
        weights[i] = *one.weights, masters[i] = *one.master_weights, gradients[i] = *one.gradients;
        firsts[i] = *one.first_moments, seconds[i] = *one.second_moments,
        decays[i] = (float)i / 256;
    }
    a.weights = weights, a.master_weights = masters, a.gradients = gradients;
    a.first_moments = firsts, a.second_moments = seconds, a.weight_decays = decays;
    a.device_steps = constant(t, TERN_I64, SCALAR, 0);
    check_adamw(t, &a);
    for (int i = 0; i < a.count; i++) expect_constant(t, &masters[i], 0.9 - 0.1 * decays[i], 1e-6);
    expect_constant(t, a.device_steps, 1, 0);
}

TEST(adamw_gives_each_tensor_its_own_count_of_steps) {
    enum { MOST = 90 };
    tern_tensor weights[MOST], gradients[MOST], firsts[MOST], seconds[MOST], counts[MOST];
    tern_adamw_args a = fresh(t, 0);
    a.count = t->is_tiny ? 3 : MOST, a.master_weights = NULL;
    for (int i = 0; i < a.count; i++) {
        tern_adamw_args one = fresh(t, 2);
        weights[i] = *one.master_weights, gradients[i] = *one.gradients;
        firsts[i] = *one.first_moments, seconds[i] = *one.second_moments;
        counts[i] = *constant(t, TERN_I64, SCALAR, i);
    }
    a.weights = weights, a.gradients = gradients, a.device_step_counts = counts;
    a.first_moments = firsts, a.second_moments = seconds;
    check_adamw(t, &a);
    for (int i = 0; i < a.count; i++) {
        double move = 0.1 / (1 - pow(0.9, i + 1)) / sqrt(0.001 / (1 - pow(0.999, i + 1)));
        expect_constant(t, &weights[i], 1 - 0.1 * move, 1e-5);
        expect_constant(t, &counts[i], i + 1, 0);
    }

    a.sum_of_squares = constant(t, TERN_F32, SCALAR, INFINITY);
    check_adamw(t, &a);
    expect_constant(t, &counts[a.count - 1], a.count, 0);
    counts[2] = *constant(t, TERN_I32, SCALAR, 0);
    REFUSED(tern_adamw(t->stream, &a), "expected i64, as the first is (at entry 2)");
    counts[2] = counts[1];
    REFUSED(tern_adamw(t->stream, &a), "overlaps device_step_counts");
    a.device_steps = constant(t, TERN_I64, SCALAR, 0);
    REFUSED(tern_adamw(t->stream, &a), "both given");
}

TEST(adamw_refuses_bad_arguments) {
    tern_adamw_args a, good = fresh(t, 1);
    CHECK_REFUSAL(adamw, a.gradients = NULL, "gradients");
    CHECK_REFUSAL(adamw, a.count = -1, "count");
    CHECK_REFUSAL(adamw, a.first_moments = sliced(t, good.first_moments, 0, 1, SIZE),
                  "first_moments");
    CHECK_REFUSAL(adamw, a.second_moments = good.first_moments, "second_moments");
    CHECK_REFUSAL(adamw, a.master_weights = normal_like(t, good.weights), "master_weights");
    CHECK_REFUSAL(adamw, a.step = 0, "step");
    CHECK_REFUSAL(adamw, a.beta2 = 1, "beta2");
    CHECK_REFUSAL(adamw, a.sum_of_squares = normal(t, TERN_F32, SHAPE(2)), "sum_of_squares");
    CHECK_REFUSAL(adamw, a.device_steps = normal(t, TERN_F32, SCALAR), "device_steps");
}
