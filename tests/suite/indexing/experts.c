#include "tests/suite/full.h"
#include "tests/support/differences.h"

enum { WIDTH = 8 };

static tern_route_args route_of(test_context *t, const tern_tensor *logits, int64_t choices) {
    tern_route_args a = TERN_ROUTE_ARGS_INIT;
    a.logits = logits, a.indices = blank(t, TERN_I64, SHAPE(logits->shape[0], choices));
    a.weights = blank(t, TERN_F32, 2, a.indices->shape);
    return a;
}

static tern_route_backward_args route_backward_of(test_context *t, const tern_route_args *a) {
    tern_route_backward_args b = TERN_ROUTE_BACKWARD_ARGS_INIT;
    b.logits = a->logits, b.indices = a->indices, b.renormalize = a->renormalize;
    b.dweights = normal_like(t, a->weights), b.dlogits = blank_like(t, a->logits);
    return b;
}

static tern_dispatch_args dispatch_of(test_context *t, const tern_tensor *indices,
                                      int64_t experts) {
    tern_dispatch_args a = TERN_DISPATCH_ARGS_INIT;
    a.indices = indices, a.places = blank(t, TERN_I32, 2, indices->shape);
    a.group_ends = blank(t, TERN_I32, SHAPE(experts));
    a.x = normal(t, TERN_F32, SHAPE(indices->shape[0], WIDTH));
    a.rows = blank(t, TERN_F32, SHAPE(element_count(indices), WIDTH));
    return a;
}

static tern_combine_args combine_of(test_context *t, const tern_tensor *places) {
    tern_combine_args a = TERN_COMBINE_ARGS_INIT;
    a.places = places, a.weights = uniform(t, TERN_F32, 2, places->shape, 0, 1);
    a.rows = uniform(t, TERN_F32, SHAPE(element_count(places), WIDTH), 1, 2);
    a.out = blank(t, TERN_F32, SHAPE(places->shape[0], WIDTH));
    return a;
}

static tern_combine_backward_args combine_backward_of(test_context *t, const tern_combine_args *a) {
    tern_combine_backward_args b = TERN_COMBINE_BACKWARD_ARGS_INIT;
    b.places = a->places, b.weights = a->weights, b.rows = a->rows;
    b.dout = uniform(t, TERN_F32, 2, a->out->shape, 1, 2);
    b.drows = normal_like(t, a->rows), b.dweights = blank_like(t, a->weights);
    return b;
}

TEST(route_gives_ties_to_the_lower_index_and_nan_weights_for_a_nan) {
    const double no = -INFINITY;
    tern_route_args a = route_of(
        t, filled(t, TERN_BF16, SHAPE(3, 4), VALUES(1, 2, 1, 2, no, no, 5, no, 1, 3, NAN, 2)), 3);
    for (; a.renormalize < 2; a.renormalize++) {
        check_route(t, &a);
        expect_values(t, a.indices, VALUES(1, 3, 0, 2, 0, 1, 2, 1, 3), 0);
        expect_values(t, sliced(t, a.weights, 0, 1, 3), VALUES(1, 0, 0, NAN, NAN, NAN), 1e-6);
    }
    double total = 2 * M_E + 1;
    expect_values(t, selected(t, a.weights, 0, 0), VALUES(M_E / total, M_E / total, 1 / total),
                  1e-6);
}

FULL_TEST(route_takes_thousands_of_experts_and_many_choices) {
    for (int64_t experts = 8191; experts <= 8192; experts++) {
        tern_route_args a = route_of(t, normal(t, TERN_BF16, SHAPE(33, experts)), 300);
        check_route(t, &a);
        tern_route_backward_args b = route_backward_of(t, &a);
        check_route_backward(t, &b);
    }
}

TEST(dispatch_keeps_each_experts_tokens_in_order_and_has_empty_groups) {
    tern_dispatch_args a =
        dispatch_of(t, filled(t, TERN_I64, SHAPE(3, 2), VALUES(3, 1, 1, 4, 3, 1)), 6);
    check_dispatch(t, &a);
    expect_values(t, a.places, VALUES(3, 0, 1, 5, 4, 2), 0);
    expect_values(t, a.group_ends, VALUES(0, 3, 3, 5, 6, 6), 0);
}

TEST(dispatch_puts_bad_indices_past_the_last_end_with_one_report) {
    for (int64_t tokens = 3; tokens <= (t->is_tiny ? 3 : 1500); tokens *= 500) {
        tern_dispatch_args a = dispatch_of(t, uniform(t, TERN_I64, SHAPE(tokens, 2), 0, 5), 5);
        const double bad[] = {5, -1, 0x1p32};
        for (int i = 0; i < COUNT(bad); i++) set_element(t, a.indices, i + 1, bad[i]);
        t->fault = "tern_dispatch";
        check_dispatch(t, &a);
        expect_constant(t, selected(t, a.group_ends, 0, 4), (double)tokens * 2 - 3, 0);
    }
}

/* The last has more pairs than the pieces take in one round. */
FULL_TEST(dispatch_sorts_many_pairs) {
    const int64_t sizes[][3] = {{16384, 8, 128}, {3000, 2, 8192}, {140000, 2, 3}};
    for (int i = 0; i < COUNT(sizes); i++, test_end(t)) {
        tern_dispatch_args a =
            dispatch_of(t, uniform(t, TERN_I64, 2, sizes[i], 0, (double)sizes[i][2]), sizes[i][2]);
        check_dispatch(t, &a);
    }
}

TEST(experts_make_nan_of_a_bad_place_or_index_with_one_report) {
    tern_combine_args a =
        combine_of(t, filled(t, TERN_I64, SHAPE(3, 2), VALUES(1, 0, 6, 2, 4, -1)));
    t->fault = "tern_combine";
    check_combine(t, &a);
    expect_constant(t, sliced(t, a.out, 0, 1, 3), NAN, 0);
    tern_combine_backward_args b = combine_backward_of(t, &a);
    check_combine_backward(t, &b);

    tern_route_args c = route_of(t, constant(t, TERN_F32, SHAPE(3, 6), 0), 2);
    c.indices = a.places;
    tern_route_backward_args d = route_backward_of(t, &c);
    d.dlogits = constant(t, TERN_BF16, SHAPE(3, 6), 0), t->fault = "tern_route_backward";
    check_route_backward(t, &d);
    expect_constant(t, sliced(t, d.dlogits, 0, 1, 3), NAN, 0);
}

TEST(experts_take_an_empty_batch) {
    tern_route_args a = route_of(t, blank(t, TERN_F32, SHAPE(0, 5)), 2);
    check_route(t, &a);
    tern_dispatch_args b = dispatch_of(t, a.indices, 5);
    check_dispatch(t, &b);
    expect_constant(t, b.group_ends, 0, 0);
    tern_combine_args c = combine_of(t, b.places);
    check_combine(t, &c);
    tern_combine_backward_args d = combine_backward_of(t, &c);
    check_combine_backward(t, &d);
}

TEST(experts_backward_references_agree_with_differences) {
    tern_route_args a =
        route_of(t, filled(t, TERN_F32, SHAPE(2, 4), VALUES(1, -1, 2, 0, 0.5, 1.5, -2, 1)), 2);
    for (; a.renormalize < 2; a.renormalize++) {
        write_exact(t, (reference_call){expect_route, &a});
        tern_route_backward_args b = route_backward_of(t, &a);
        check_by_differences(
            t, (reference_call){expect_route, &a}, (named[]){{"weights", b.dweights}, {0}},
            (reference_call){expect_route_backward, &b}, (named[]){{"dlogits", a.logits}, {0}});
    }
    tern_combine_args c = combine_of(t, filled(t, TERN_I32, SHAPE(2, 2), VALUES(2, 0, 3, 1)));
    tern_combine_backward_args d = combine_backward_of(t, &c);
    check_by_differences(t, (reference_call){expect_combine, &c}, (named[]){{"out", d.dout}, {0}},
                         (reference_call){expect_combine_backward, &d},
                         (named[]){{"drows", c.rows}, {"dweights", c.weights}, {0}});
}

TEST(route_refuses_more_choices_than_experts) {
    tern_route_args a, good = route_of(t, normal(t, TERN_F32, SHAPE(3, 4)), 2);
    CHECK_REFUSAL(route, a = route_of(t, good.logits, 5), "indices");
    CHECK_REFUSAL(route, a = route_of(t, good.logits, 0), "indices");
}
