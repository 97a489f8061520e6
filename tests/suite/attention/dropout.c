/* Attention's dropout, as its output shows it. */
#include "tests/suite/suite.h"
#include "tests/support/attention.h"
#include "tests/support/statistics.h"

enum {
    BATCH = 2,
    HEADS = 2,
    SIDE = 256,
    HEAD = 64,
    SQUARE = SIDE * SIDE,
    DRAWS = BATCH * HEADS * SQUARE
};

static tern_randomness seeded(void) {
    tern_randomness r = TERN_RANDOMNESS_INIT;
    r.seed = 7, r.counter = 100, r.site = 3;
    return r;
}

/* The two heads share their keys. f16 holds dropout's scale closely enough to show a bias. */
static tern_attention_args dropping(test_context *t, int64_t batch, int64_t length,
                                    const tern_randomness *r, double rate) {
    tern_attention_args a =
        attention_of(t, TERN_F16, (attention_sizes){batch, HEADS, 1, length, length, HEAD, HEAD});
    a.randomness = r, a.dropout_rate = rate;
    return a;
}

/* What dropout multiplies each weight by, as [B, H, Sq, Sk]. The weights are equal, and each call's
 * V is some columns of the identity. */
static double *observed_factors(test_context *t, tern_randomness r, double rate) {
    if (t->is_tiny) skip();
    tern_attention_args a = dropping(t, BATCH, SIDE, &r, rate);
    set_uniform(t, a.q, 0, 0);
    double *factors = temporary(t, DRAWS);
    for (int first = 0; first < SIDE; first += HEAD) {
        double *v = temporary(t, element_count(a.v));
        for (int i = 0; i < element_count(a.v); i++) v[i] = i / HEAD % SIDE == first + i % HEAD;
        set_values(t, a.v, v);
        OK(tern_attention(t->stream, &a));
        const double *out = values_of(t, a.out);
        for (int i = 0; i < element_count(a.out); i++)
            factors[i / HEAD * SIDE + first + i % HEAD] = out[i] * SIDE;
    }
    return factors;
}

TEST(attention_drops_what_dropout_does) {
    tern_randomness r = seeded();
    const double *factors = observed_factors(t, r, 0.5);
    tern_dropout_args apart = TERN_DROPOUT_ARGS_INIT;
    apart.x = apart.out = constant(t, TERN_F32, SHAPE(BATCH, HEADS, SIDE, SIDE), 1);
    apart.randomness = &r, apart.rate = 0.5;
    OK(tern_dropout(t->stream, &apart));
    expect_values(t, apart.out, factors, 0);
}

TEST(attention_drops_at_its_rate_and_is_unbiased) {
    static const double rates[] = {0.001, 0.1, 0.9};
    for (int r = 0; r < COUNT(rates); r++)
        expect_dropped_at_rate(observed_factors(t, seeded(), rates[r]), DRAWS, rates[r]);
}

TEST(attention_dropout_is_independent_across_columns_rows_heads_and_samples) {
    static const int distances[] = {
        1, 2, 8, 64, 128, SIDE, SIDE + 1, 8 * SIDE, 64 * SIDE, 128 * SIDE, SQUARE, HEADS * SQUARE};
    const double *y = observed_factors(t, seeded(), 0.5);
    for (int i = 0; i < COUNT(distances); i++) {
        int pairs = DRAWS - distances[i];
        expect_statistic("a correlation", correlation(y, y + distances[i], pairs, 1, 0.5), 0, 1,
                         pairs);
    }
}

TEST(attention_dropout_is_independent_across_counters_and_sites) {
    tern_randomness others[] = {seeded(), seeded()};
    others[0].counter++, others[1].site++;
    const double *y = observed_factors(t, seeded(), 0.5);
    for (int i = 0; i < COUNT(others); i++)
        expect_statistic("a correlation",
                         correlation(y, observed_factors(t, others[i], 0.5), DRAWS, 1, 0.5), 0, 1,
                         DRAWS);
}

TEST(attention_dropout_with_a_sample_offset_is_a_slice_of_the_whole) {
    tern_randomness r = seeded();
    tern_attention_args whole = dropping(t, 3, 24, &r, 0.5), part = dropping(t, 1, 24, &r, 0.5);
    check_attention(t, &whole);
    r.sample_offset = 2;
    part.q = sliced(t, whole.q, 0, 2, 3), part.k = sliced(t, whole.k, 0, 2, 3),
    part.v = sliced(t, whole.v, 0, 2, 3);
    check_attention_both_ways(t, &part);
    expect_values(t, part.out, values_of(t, sliced(t, whole.out, 0, 2, 3)), 0);
}

TEST(attention_dropout_at_rate_1_leaves_only_lse) {
    tern_randomness r = seeded();
    tern_attention_args a = dropping(t, 1, 24, &r, 1);
    tern_attention_backward_args b = check_attention_both_ways(t, &a);
    expect_constant(t, a.out, 0, 0);
    expect_constant(t, b.dq, 0, 0), expect_constant(t, b.dk, 0, 0), expect_constant(t, b.dv, 0, 0);
    b.dlse = normal_like(t, a.lse);
    check_attention_backward(t, &b);
    assert_true(values_of(t, b.dq)[0] != 0);
}

TEST(attention_in_a_graph_follows_the_device_counter) {
    tern_randomness on_host = seeded(), on_device = seeded();
    on_device.device_counter = constant(t, TERN_I64, SCALAR, 0);
    tern_attention_args a = dropping(t, 1, t->is_tiny ? 24 : 150, &on_device, 0.5);
    tern_attention_backward_args b = attention_backward_of(t, &a);
    tern_increment_args advance = TERN_INCREMENT_ARGS_INIT;
    advance.counter = on_device.device_counter;
    tern_graph *graph;
    OK(tern_graph_begin(t->stream));
    OK(tern_attention(t->stream, &a));
    OK(tern_attention_backward(t->stream, &b));
    OK(tern_increment(t->stream, &advance));
    OK(tern_graph_end(t->stream, &graph));
    a.randomness = &on_host;
    for (int step = 0; step < 3; step++, on_host.counter++) {
        OK(tern_graph_launch(t->stream, graph));
        expect_right(ref_expect_attention(t->stream, &a));
        expect_right(ref_expect_attention_backward(t->stream, &b));
    }
    tern_graph_destroy(graph);
}
