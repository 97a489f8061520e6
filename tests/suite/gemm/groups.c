#include "tests/cases/gemm/weights.h"
#include "tests/suite/full.h"

static tern_gemm_args rows_in_groups(test_context *t, int64_t m, int64_t n, int64_t k,
                                     const double ends[3]) {
    t->layout = DENSE;
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.a = uniform(t, TERN_BF16, SHAPE(m, k), -0.5, 0.5);
    a.b = transposed(t, uniform(t, TERN_BF16, SHAPE(3, n, k), -0.5, 0.5), 1, 2);
    a.out = blank(t, TERN_BF16, SHAPE(m, n));
    a.group_ends = filled(t, TERN_I32, SHAPE(3), ends);
    return a;
}

static tern_gemm_args depth_in_groups(test_context *t, int64_t m, int64_t n, int64_t k,
                                      const double ends[3]) {
    tern_gemm_args a = rows_in_groups(t, m, n, k, ends);
    a.a = transposed(t, uniform(t, TERN_BF16, SHAPE(k, m), -0.5, 0.5), 0, 1);
    a.b = uniform(t, TERN_BF16, SHAPE(k, n), -0.5, 0.5);
    a.out = blank(t, TERN_BF16, SHAPE(3, m, n));
    return a;
}

TEST(gemm_gives_each_group_of_rows_its_b_and_the_rest_zeros) {
    tern_gemm_args a = rows_in_groups(t, 5, 8, 8, VALUES(1, 1, 4));
    set_uniform(t, a.a, 1, 1), set_uniform(t, selected(t, a.a, 0, 4), NAN, NAN);
    for (int g = 0; g < 3; g++)
        set_uniform(t, selected(t, a.b, 0, g), g == 1 ? NAN : g + 1, g == 1 ? NAN : g + 1);
    check_gemm(t, &a);
    expect_values(t, selected(t, a.out, 1, 7), VALUES(8, 24, 24, 24, 0), 0);
}

TEST(gemm_gives_each_group_of_depth_its_out_and_an_empty_one_zeros) {
    tern_gemm_args a = depth_in_groups(t, 8, 8, 100, VALUES(3, 3, 90));
    set_uniform(t, a.a, 1, 1), set_uniform(t, a.b, 1, 1);
    set_uniform(t, sliced(t, a.a, 1, 90, 100), NAN, NAN),
        set_uniform(t, sliced(t, a.b, 0, 90, 100), NAN, NAN);
    check_gemm(t, &a);
    expect_values(t, selected(t, selected(t, a.out, 1, 7), 1, 7), VALUES(3, 0, 87), 0);
}

/* More than one group of threads turns into spans, as when a few tokens meet many experts. */
TEST(gemm_takes_thousands_of_groups_that_are_mostly_empty) {
    if (t->is_tiny) skip();
    enum { GROUPS = 2048 };
    double ends[GROUPS], numbers[GROUPS];
    for (int g = 0; g < GROUPS; g++)
        ends[g] = (g >= 255) + (g >= 256) + (g >= 1500) + (g >= 2047), numbers[g] = g % 251;
    tern_gemm_args a = rows_in_groups(t, 5, 8, 8, ends);
    a.group_ends = filled(t, TERN_I32, SHAPE(GROUPS), ends);
    a.b = broadcast(t, filled(t, TERN_BF16, SHAPE(GROUPS, 1, 1), numbers), SHAPE(GROUPS, 8, 8));
    set_uniform(t, a.a, 0.125, 0.125);
    check_gemm(t, &a);
    expect_values(t, selected(t, a.out, 1, 7), VALUES(4, 5, 245, 39, 0), 0);
}

TEST(gemm_in_groups_of_no_terms_is_its_epilogue) {
    tern_gemm_args forms[] = {rows_in_groups(t, 5, 8, 0, VALUES(1, 1, 4)),
                              depth_in_groups(t, 5, 8, 0, VALUES(0, 0, 0))};
    for (int i = 0; i < COUNT(forms); i++) {
        forms[i].bias = constant(t, TERN_BF16, SHAPE(8), 5);
        check_gemm(t, &forms[i]);
        expect_constant(t, forms[i].out, 5, 0);
    }
}

TEST(gemm_reports_group_ends_that_fall_or_go_too_far) {
    const double ends[][3] = {{4, 2, 5}, {1, 2, 1 << 30}, {-1, 2, 3}};
    t->fault = "group_ends";
    for (int i = 0; i < COUNT(ends); i++) {
        tern_gemm_args rows = rows_in_groups(t, 5, 8, 8, ends[i]),
                       depth = depth_in_groups(t, 8, 8, 5, ends[i]);
        check_gemm(t, &rows), check_gemm(t, &depth);
    }
}

TEST(gemm_in_a_graph_follows_its_group_ends) {
    tern_gemm_args a = rows_in_groups(t, 5, 8, 8, VALUES(5, 5, 5));
    tern_graph *graph;
    OK(tern_graph_begin(t->stream));
    OK(tern_gemm(t->stream, &a));
    OK(tern_graph_end(t->stream, &graph));
    set_values(t, a.group_ends, VALUES(0, 2, 5));
    ref_expectation *expected = ref_expect_gemm(t->stream, &a);
    OK(tern_graph_launch(t->stream, graph));
    expect_right(expected);
    tern_graph_destroy(graph);
}

/* More jobs than a GPU runs at once, so that groups take several and teams play ping-pong. */
FULL_TEST(gemm_in_groups_candidates_agree) {
    for (int candidate = 1; candidate < 100; candidate += 1 + candidate / 3, test_end(t)) {
        enum { GROUPS = 70 };
        tern_gemm_args a = candidate % 2 ? rows_in_groups(t, 3000, 520, 72, VALUES(0, 0, 0))
                                         : depth_in_groups(t, 136, 136, 3000, VALUES(0, 0, 0));
        double ends[GROUPS];
        for (int g = 0, end = 0; g < GROUPS; g++)
            ends[g] = end += g % 3 ? (int)pick(t, 0, g == 7 ? 500 : 50) : 0;
        a.group_ends = filled(t, TERN_I32, SHAPE(GROUPS), ends);
        if (candidate % 2)
            a.b = uniform(t, TERN_BF16, SHAPE(GROUPS, 72, 520), -0.5, 0.5);
        else
            a.out = blank(t, TERN_BF16, SHAPE(GROUPS, 136, 136));
        if (candidate % 4 < 2) a.residual = normal_like(t, a.out);
        OK(tern_stream_set_candidate(t->stream, candidate));
        check_gemm(t, &a);
    }
    OK(tern_stream_set_candidate(t->stream, 0));
}

TEST(gemm_refuses_groups_that_do_not_match) {
    tern_gemm_args good = rows_in_groups(t, 5, 8, 8, VALUES(1, 2, 5)), a;
    CHECK_REFUSAL(gemm, a.group_ends = constant(t, TERN_I32, SHAPE(2), 5), "group_ends");
    CHECK_REFUSAL(gemm, a.group_ends = constant(t, TERN_F32, SHAPE(3), 5), "group_ends");
    CHECK_REFUSAL(gemm, a.b = selected(t, a.b, 0, 0), "group_ends");
    CHECK_REFUSAL(gemm, a.out = blank(t, TERN_BF16, SHAPE(3, 5, 8)), "group_ends");
    CHECK_REFUSAL(gemm, (a.b = NULL, a.packed_b = any_packed_weight(t, TERN_BF16, 0, 8, 8)),
                  "group_ends");
}
