#include "tests/suite/full.h"

static tern_gemm_args gated_layer(test_context *t, int64_t m, int64_t n, int64_t k) {
    t->layout = DENSE;
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.a = normal(t, TERN_BF16, SHAPE(m, k)), a.out = blank(t, TERN_BF16, SHAPE(m, n));
    a.b = transposed(t, uniform(t, TERN_BF16, SHAPE(n, k), -0.1, 0.1), 0, 1);
    a.gate_b = transposed(t, uniform(t, TERN_BF16, SHAPE(n, k), -0.1, 0.1), 0, 1);
    a.norm_weight = uniform(t, TERN_BF16, SHAPE(k), 0.5, 1.5), a.norm_epsilon = 1e-5f;
    a.activation = TERN_SILU;
    return a;
}

TEST(gemm_of_a_few_rows_takes_its_norm_and_gate_in_one_launch) {
    tern_gemm_args a = gated_layer(t, 3, 70, 2056);
    check_gemm(t, &a);
    tern_graph *graph;
    OK(tern_graph_begin(t->stream));
    OK(tern_gemm(t->stream, &a));
    OK(tern_graph_end(t->stream, &graph));
    assert_int_equal(tern_graph_length(graph), 1);
    tern_graph_destroy(graph);
}

TEST(gemm_normalises_rows_whose_squares_overflow) {
    tern_gemm_args a = gated_layer(t, 3, 70, 64);
    set_uniform(t, selected(t, a.a, 0, 1), -1e30, 1e30),
        set_uniform(t, selected(t, a.a, 0, 2), 0, 0);
    check_gemm(t, &a);
}

TEST(gemm_of_no_terms_has_a_norm_and_a_gate_of_nothing) {
    tern_gemm_args a = gated_layer(t, 1, 8, 0);
    a.residual = constant(t, TERN_BF16, SHAPE(8), 5);
    check_gemm(t, &a);
    expect_constant(t, a.out, 5, 0);
}

TEST(gemm_refuses_a_norm_or_gate_that_does_not_fit) {
    tern_gemm_args good = gated_layer(t, 2, 8, 16), a;
    CHECK_REFUSAL(gemm, a.norm_weight = normal(t, TERN_BF16, SHAPE(8)), "norm_weight");
    CHECK_REFUSAL(gemm, a.norm_epsilon = -1, "norm_epsilon");
    CHECK_REFUSAL(gemm, a.gate_b = transposed(t, a.b, 0, 1), "gate_b");
    CHECK_REFUSAL(gemm, a.gate = normal_like(t, a.out), "gate_b");
}

/* A graph's product reads its weights early, but not those that the graph has yet to write. */
TEST(gemm_of_one_row_in_a_graph_waits_for_weights_that_are_being_written) {
    tern_gemm_args a = gated_layer(t, 1, 2048, 512), before = gated_layer(t, 1, 2048, 512);
    tern_copy_args copy = TERN_COPY_ARGS_INIT;
    copy.x = a.gate_b, copy.out = blank_like(t, transposed(t, a.gate_b, 0, 1));
    copy.out = transposed(t, copy.out, 0, 1);
    ref_expectation *expected = ref_expect_gemm(t->stream, &a),
                    *earlier = ref_expect_gemm(t->stream, &before);
    a.gate_b = copy.out;
    tern_graph *graph;
    OK(tern_graph_begin(t->stream));
    OK(tern_copy(t->stream, &copy));
    OK(tern_gemm(t->stream, &before));
    OK(tern_gemm(t->stream, &a));
    OK(tern_graph_end(t->stream, &graph));
    OK(tern_graph_launch(t->stream, graph));
    expect_right(expected), expect_right(earlier);
    tern_graph_destroy(graph);
}
