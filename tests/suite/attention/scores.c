/* Soft caps, ALiBi, sinks and the user's functions, against values worked out by hand. */
#include "reference/attention/functions.h"
#include "tests/suite/suite.h"
#include "tests/support/attention.h"
#include "tests/support/differences.h"

/* Two queries whose products with three keys are 0, 1 and 2. */
static tern_attention_args three_scores(test_context *t) {
    tern_attention_args a = attention_of(t, TERN_F32, (attention_sizes){1, 1, 1, 2, 3, 1, 1});
    set_uniform(t, a.q, 1, 1), set_values(t, a.k, VALUES(0, 1, 2)), set_uniform(t, a.v, 1, 1);
    return a;
}

static double lse_of(double a, double b, double c) { return log(exp(a) + exp(b) + exp(c)); }

static void expect_lse(test_context *t, const tern_attention_args *a, double first, double second) {
    OK(tern_attention(t->stream, a));
    expect_values(t, a->lse, VALUES(first, second), 2e-6);
}

TEST(attention_caps_scores_before_it_adds_to_them) {
    tern_attention_args a = three_scores(t);
    a.softcap = 1.5f, a.mask = filled(t, TERN_F32, SHAPE(3), VALUES(5, 0, 0));
    double lse = lse_of(5, 1.5 * tanh(1 / 1.5), 1.5 * tanh(2 / 1.5));
    expect_lse(t, &a, lse, lse);
}

/* A tanh that cancels near 0 would show in lse, multiplied by the cap. */
TEST(attention_caps_scores_accurately_far_below_the_cap_and_near_it) {
    tern_attention_args a = attention_of(t, TERN_BF16, (attention_sizes){1, 2, 2, 96, 96, 32, 32});
    a.causal = TERN_CAUSAL_TOP_LEFT, a.softcap = 50;
    check_attention(t, &a);
    a.softcap = 2;
    check_attention(t, &a);
}

TEST(attention_alibi_counts_from_the_diagonal) {
    tern_attention_args a = three_scores(t);
    a.alibi_slopes = filled(t, TERN_F32, SHAPE(1), VALUES(0.25));
    expect_lse(t, &a, lse_of(-0.25, 1, 1.75), lse_of(-0.5, 0.75, 2));
    a.causal = TERN_CAUSAL_TOP_LEFT;
    expect_lse(t, &a, 0, lse_of(-0.25, 1, -INFINITY));
}

TEST(attention_sink_takes_its_share_and_is_all_of_a_row_with_no_keys) {
    tern_attention_args a = three_scores(t);
    a.sinks = filled(t, TERN_F32, SHAPE(1), VALUES(2));
    a.mask = filled(t, TERN_BOOL, SHAPE(2, 3), VALUES(0, 0, 0, 0, 0, 1));
    expect_lse(t, &a, 2, 2 + log(2));
    expect_values(t, a.out, VALUES(0, 0.5), 1e-7);
    a.k = sliced(t, a.k, 2, 0, 0), a.v = sliced(t, a.v, 2, 0, 0), a.mask = NULL;
    expect_lse(t, &a, 2, 2);
}

TEST(attention_runs_the_users_functions_on_their_tensors) {
    tern_attention_args a = three_scores(t);
    tern_attention_functions functions = TERN_ATTENTION_FUNCTIONS_INIT;
    a.functions = &functions;
    functions.tensors = filled(t, TERN_I8, SHAPE(3), VALUES(1, -2, 3)), functions.tensor_count = 1;
    functions.score = "return score * tk_get(tensors[0], tk_index(tensors[0], key, 0, 0, 0));";
    functions.mask = "return key != query;";
    expect_lse(t, &a, lse_of(-INFINITY, -2, 6), lse_of(0, -INFINITY, 6));
    char text[] = "return key != query + 0;"; /* one address, and another text */
    functions.mask = text, functions.score = NULL;
    expect_lse(t, &a, lse_of(-INFINITY, 1, 2), lse_of(0, -INFINITY, 2));
    *strchr(text, '0') = '1';
    expect_lse(t, &a, lse_of(0, -INFINITY, 2), lse_of(0, 1, -INFINITY));
}

TEST(attention_names_the_users_function_and_line_that_do_not_compile) {
    tern_attention_args a = three_scores(t);
    tern_attention_functions functions = TERN_ATTENTION_FUNCTIONS_INIT;
    a.functions = &functions, functions.score = "float x = score;\nreturn tanh(x);";
    FAILS(tern_attention(t->stream, &a), TERN_ERROR_COMPILE, "tanh_is_not_in_the_dialect");
    assert_true(strstr(tern_last_error(), "score:2") || strstr(tern_last_error(), "score(2)"));
    expect_constant(t, a.out, NAN, 0);
}

TEST(attention_ignores_what_a_function_makes_of_a_hidden_score) {
    tern_attention_args a = attention_of(t, TERN_F32, (attention_sizes){1, 1, 1, 20, 20, 8, 8});
    tern_attention_functions functions = TERN_ATTENTION_FUNCTIONS_INIT;
    a.functions = &functions, a.causal = TERN_CAUSAL_TOP_LEFT;
    functions.score = "return score * tk_rsqrt(query - key + 1);";
    functions.derivative = "return tk_rsqrt(query - key + 1);";
    tern_attention_backward_args b = attention_backward_of(t, &a);
    OK(tern_attention(t->stream, &a));
    OK(tern_attention_backward(t->stream, &b));
    expect_constant(t, b.dq, 0, 100), expect_constant(t, b.dk, 0, 100),
        expect_constant(t, b.dv, 0, 100);
}

TEST(attention_reference_of_every_score_agrees_with_differences) {
    for (int which = 0; which < REF_SCORE_FUNCTIONS; which++) {
        tern_attention_args a = attention_of(t, TERN_F32, (attention_sizes){2, 2, 1, 4, 5, 3, 2});
        tern_attention_functions functions = TERN_ATTENTION_FUNCTIONS_INIT;
        ref_use_score_function(&functions, (ref_score_function)which);
        functions.tensors = normal(t, TERN_F32, SHAPE(2, REF_DISTANCES)),
        functions.tensor_count = 1;
        a.functions = &functions, a.softcap = 2, a.mask = normal(t, TERN_F32, SHAPE(2, 1, 5));
        a.alibi_slopes = uniform(t, TERN_F32, SHAPE(2), 0, 1),
        a.sinks = normal(t, TERN_F32, SHAPE(2));
        write_exact(t, (reference_call){expect_attention, &a});
        tern_attention_backward_args b = attention_backward_of(t, &a);
        b.dlse = normal_like(t, a.lse), b.dmask = blank_like(t, a.mask),
        b.dsinks = blank_like(t, a.sinks);
        check_by_differences(t, (reference_call){expect_attention, &a},
                             (named[]){{"out", b.dout}, {"lse", b.dlse}, {0}},
                             (reference_call){expect_attention_backward, &b},
                             (named[]){{"dq", a.q},
                                       {"dk", a.k},
                                       {"dv", a.v},
                                       {"dmask", a.mask},
                                       {"dsinks", a.sinks},
                                       {0}});
    }
}
