/* Most tests use bf16 heads of 64, so that they share kernels. */
#include "tests/support/attention.h"

#include "tests/suite/full.h"
#include "tests/support/differences.h"

enum { HEAD = 64 };

static tern_attention_args one_head(test_context *t, int64_t queries, int64_t keys) {
    return attention_of(t, TERN_BF16, (attention_sizes){1, 1, 1, queries, keys, HEAD, HEAD});
}

/* Equal scores, and V's row j is all j + 1. So out is the mean number of the keys that are seen. */
static tern_attention_args mean_of_keys(test_context *t, int64_t queries, int64_t keys) {
    tern_attention_args a = one_head(t, queries, keys);
    set_uniform(t, a.q, 0, 0);
    for (int64_t j = 0; j < keys; j++)
        set_uniform(t, selected(t, a.v, 2, j), (double)j + 1, (double)j + 1);
    return a;
}

static void expect_means(test_context *t, const tern_attention_args *a, const double *means) {
    check_attention(t, a);
    for (int64_t channel = 0; channel < a->out->shape[3]; channel++)
        expect_values(t, selected(t, a->out, 3, channel), means, 0);
}

static void pack(test_context *t, tern_attention_args *a, int64_t sequences,
                 const double *query_starts, const double *key_starts) {
    a->query_starts = filled(t, TERN_I32, SHAPE(sequences + 1), query_starts);
    a->key_starts = filled(t, TERN_I32, SHAPE(sequences + 1), key_starts);
}

TEST(attention_row_with_no_keys_is_zero) {
    tern_attention_args a = mean_of_keys(t, 5, 2);
    a.causal = TERN_CAUSAL_BOTTOM_RIGHT;
    expect_means(t, &a, VALUES(0, 0, 0, 1, 1.5));
    expect_values(t, a.lse, VALUES(-INFINITY, -INFINITY, -INFINITY, 0, M_LN2), 1e-6);
    tern_attention_backward_args b = attention_backward_of(t, &a);
    check_attention_backward(t, &b);
    expect_constant(t, sliced(t, b.dq, 2, 0, 3), 0, 0);
}

TEST(attention_is_causal_from_either_corner) {
    tern_attention_args a = mean_of_keys(t, 2, 5);
    a.causal = TERN_CAUSAL_BOTTOM_RIGHT;
    expect_means(t, &a, VALUES(2.5, 3));
    a.causal = TERN_CAUSAL_TOP_LEFT;
    expect_means(t, &a, VALUES(1, 1.5));
}

TEST(attention_window_counts_from_the_diagonal) {
    tern_attention_args a = mean_of_keys(t, 3, 6);
    a.window_left = 2, a.window_right = 1;
    expect_means(t, &a, VALUES(3.5, 4.5, 5));
    a.causal = TERN_CAUSAL_BOTTOM_RIGHT;
    expect_means(t, &a, VALUES(3, 4, 5));
    a.causal = TERN_CAUSAL_TOP_LEFT, a.window_left = 1;
    expect_means(t, &a, VALUES(1, 1.5, 2.5));
}

TEST(attention_key_count_moves_the_bottom_right_corner_and_hides_the_rest) {
    tern_attention_args a = mean_of_keys(t, 2, 7);
    a.causal = TERN_CAUSAL_BOTTOM_RIGHT, a.key_counts = constant(t, TERN_I32, SHAPE(1), 4);
    set_uniform(t, sliced(t, a.k, 2, 4, 7), NAN, NAN),
        set_uniform(t, sliced(t, a.v, 2, 4, 7), NAN, NAN);
    expect_means(t, &a, VALUES(2, 2.5));
}

static void check_head_size(test_context *t, int64_t size) {
    int64_t length = t->is_tiny ? 17 : 130;
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){1, 2, 2, length, length, size, size});
    check_attention_both_ways(t, &a);
}

TEST(attention_takes_a_head_size_of_59) { check_head_size(t, 59); }
/* Their results take two launches. */
TEST(attention_takes_heads_of_512) {
    if (t->is_tiny) skip();
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){1, 2, 1, 70, 100, 512, 512});
    a.causal = TERN_CAUSAL_BOTTOM_RIGHT;
    check_attention_both_ways(t, &a);
}
FULL_TEST(attention_takes_wide_heads_of_odd_sizes) {
    tern_attention_args a =
        attention_of(t, TERN_F16, (attention_sizes){1, 2, 1, 140, 100, 300, 40});
    check_attention_both_ways(t, &a);
    a = attention_of(t, TERN_F32, (attention_sizes){1, 2, 1, 60, 100, 24, 321});
    check_attention_both_ways(t, &a);
}
TEST(attention_takes_latent_heads_whose_values_are_a_part_of_the_keys) {
    if (t->is_tiny) skip();
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){2, 48, 1, 1, 600, 576, 512});
    a.v = sliced(t, a.k, 3, 0, 512), a.key_counts = filled(t, TERN_I32, SHAPE(2), VALUES(600, 77));
    check_attention(t, &a);
}
FULL_TEST(attention_takes_a_head_size_of_72) { check_head_size(t, 72); }
FULL_TEST(attention_takes_a_head_size_of_104) { check_head_size(t, 104); }
FULL_TEST(attention_takes_a_head_size_of_256) { check_head_size(t, 256); }

/* On sm80 one team hands each weight to another, with its derivative and whether it was dropped. */
static void check_wide_heads(test_context *t, int64_t size, double softcap) {
    if (t->is_tiny) skip();
    tern_randomness randomness = TERN_RANDOMNESS_INIT;
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){1, 2, 1, 150, 200, size, size});
    a.causal = TERN_CAUSAL_BOTTOM_RIGHT, a.softcap = softcap;
    a.randomness = &randomness, a.dropout_rate = 0.25;
    check_attention_both_ways(t, &a);
}
TEST(attention_wide_heads_take_dropout) { check_wide_heads(t, 128, 0); }
TEST(attention_wide_heads_take_dropout_with_a_soft_cap) { check_wide_heads(t, 256, 2); }

/* The second key's weight is exp(-15), of which f16 has only three bits. */
TEST(attention_wide_heads_keep_the_gradient_of_a_tiny_weight_in_f16) {
    if (t->is_tiny) skip();
    tern_attention_args a = attention_of(t, TERN_F16, (attention_sizes){1, 1, 1, 1, 2, 128, 128});
    a.scale = 1.0 / 128;
    set_uniform(t, a.q, 1, 1);
    set_uniform(t, selected(t, a.k, 2, 0), 15, 15), set_uniform(t, selected(t, a.k, 2, 1), 0, 0);
    set_uniform(t, selected(t, a.v, 2, 0), 0, 0), set_uniform(t, selected(t, a.v, 2, 1), 1, 1);
    check_attention(t, &a);
    tern_attention_backward_args b = attention_backward_of(t, &a);
    set_uniform(t, b.dout, 4096, 4096);
    check_attention_backward(t, &b);
    expect_constant(t, selected(t, b.dk, 2, 1), 4096 * exp(-15), 4e-6);
}

TEST(attention_keys_with_no_queries_get_zero_gradients) {
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){1, 8, 8, 3, 7, HEAD, HEAD});
    pack(t, &a, 2, VALUES(0, 0, 3), VALUES(0, 4, 7));
    tern_attention_backward_args b = check_attention_both_ways(t, &a);
    expect_constant(t, sliced(t, b.dk, 2, 0, 4), 0, 0);
    expect_constant(t, sliced(t, b.dv, 2, 0, 4), 0, 0);
}

TEST(attention_padding_of_packed_sequences_leaks_no_nan) {
    tern_attention_args a = one_head(t, 75, 75);
    pack(t, &a, 2, VALUES(0, 5, 72), VALUES(0, 5, 72));
    const tern_tensor *inputs[] = {a.q, a.k, a.v};
    for (int i = 0; i < COUNT(inputs); i++)
        set_uniform(t, sliced(t, inputs[i], 2, 72, 75), NAN, NAN);
    check_attention_both_ways(t, &a);
    expect_constant(t, sliced(t, a.out, 2, 72, 75), 0, 0);
}

TEST(attention_takes_no_samples_heads_queries_or_keys) {
    static const attention_sizes sizes[] = {{0, 2, 1, 3, 5, HEAD, HEAD},
                                            {2, 0, 0, 3, 5, HEAD, HEAD},
                                            {2, 2, 1, 0, 5, HEAD, HEAD},
                                            {2, 2, 1, 3, 0, HEAD, HEAD}};
    for (int i = 0; i < COUNT(sizes); i++) {
        tern_attention_args a = attention_of(t, TERN_BF16, sizes[i]);
        tern_attention_backward_args b = check_attention_both_ways(t, &a);
        expect_constant(t, a.out, 0, 0), expect_constant(t, a.lse, -INFINITY, 0);
        expect_constant(t, b.dq, 0, 0), expect_constant(t, b.dk, 0, 0),
            expect_constant(t, b.dv, 0, 0);
    }
}

TEST(attention_decodes_from_a_cache_of_uneven_lengths) {
    if (t->is_tiny) skip();
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){4, 8, 1, 1, 2500, HEAD, HEAD});
    a.causal = TERN_CAUSAL_BOTTOM_RIGHT;
    a.key_counts = filled(t, TERN_I32, SHAPE(4), VALUES(2500, 0, 129, 1777));
    check_attention(t, &a);
    expect_constant(t, selected(t, a.out, 0, 1), 0, 0);
}

TEST(attention_bad_starts_spoil_every_output_and_are_reported) {
    static const double good[] = {0, 4, 9},
                        bad[][3] = {
                            {0, 5, 4}, {0, 4, 10}, {1, 4, 9}, {0, -1, 9}, {0, 4, INT32_MAX}};
    tern_attention_args a = one_head(t, 9, 9);
    t->fault = "query_starts";
    for (int i = 0; i < 2 * COUNT(bad); i++) {
        pack(t, &a, 2, i % 2 ? good : bad[i / 2], i % 2 ? bad[i / 2] : good);
        tern_attention_backward_args b = check_attention_both_ways(t, &a);
        expect_constant(t, a.out, NAN, 0), expect_constant(t, b.dk, NAN, 0);
    }
}

/* Their blocks' first rows would pass 2^31. */
TEST(huge_attention_with_a_bad_start_among_very_many_stays_in_bounds) {
    require_gpu_memory(1ULL << 32, 1ULL << 33);
    if (!is_real_gpu()) skip();
    tern_attention_args a = one_head(t, 1000, 1000);
    a.query_starts = a.key_starts =
        broadcast(t, constant(t, TERN_I32, SCALAR, 1), SHAPE((1 << 24) + 10));
    OK(tern_attention(t->stream, &a));
    FAILS(tern_stream_wait(t->stream), TERN_ERROR_DEVICE_DATA, "query_starts");
    expect_constant(t, a.out, NAN, 0), expect_constant(t, a.lse, NAN, 0);
}

TEST(attention_bad_key_count_spoils_its_sequence_and_is_reported) {
    static const double bad[] = {-1, 21, 0x1p32 + 5};
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){3, 1, 1, 20, 20, HEAD, HEAD});
    t->fault = "key_counts";
    for (int i = 0; i < COUNT(bad); i++) {
        a.key_counts = filled(t, TERN_I64, SHAPE(3), VALUES(20, bad[i], 7));
        tern_attention_backward_args b = check_attention_both_ways(t, &a);
        expect_constant(t, selected(t, a.out, 0, 1), NAN, 0);
        expect_constant(t, selected(t, b.dv, 0, 1), NAN, 0);
    }
}

FULL_TEST(attention_key_count_may_not_reach_into_the_next_packed_sequence) {
    tern_attention_args a = one_head(t, 60, 60);
    pack(t, &a, 3, VALUES(0, 20, 30, 60), VALUES(0, 20, 30, 60));
    a.key_counts = filled(t, TERN_I32, SHAPE(3), VALUES(20, 11, 25));
    t->fault = "key_counts";
    check_attention_both_ways(t, &a);
    expect_constant(t, sliced(t, a.out, 2, 20, 30), NAN, 0);
}

TEST(attention_deterministic_backward_repeats_bit_for_bit) {
    int64_t length = t->is_tiny ? 20 : 400;
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){1, 2, 1, length, length, HEAD, HEAD});
    OK(tern_attention(t->stream, &a));
    tern_attention_backward_args b = attention_backward_of(t, &a);
    b.deterministic = 1;
    check_attention_backward(t, &b);
    const double *first = values_of(t, b.dq);
    for (int run = 0; run < (is_real_gpu() ? 20 : 0); run++) {
        OK(tern_attention_backward(t->stream, &b));
        expect_values(t, b.dq, first, 0);
    }
}

static void expect_equal_samples(test_context *t, const tern_tensor *x, double tolerance) {
    const double *first = values_of(t, selected(t, x, 0, 0));
    for (int64_t sample = 1; sample < x->shape[0]; sample++)
        expect_values(t, selected(t, x, 0, sample), first, tolerance);
}

static const tern_tensor *repeated(test_context *t, const tern_tensor *sample, int64_t batch) {
    tern_tensor many = *sample;
    many.shape[0] = batch;
    tern_copy_args copy = TERN_COPY_ARGS_INIT;
    copy.x = broadcast(t, sample, many.rank, many.shape), copy.out = blank_like(t, &many);
    OK(tern_copy(t->stream, &copy));
    return copy.out;
}

/* Every sample has the same data, so that the reference has to do only one. */
static void check_many_jobs(test_context *t, int64_t head_size, tern_causal causal,
                            bool is_deterministic) {
    if (!is_real_gpu()) skip();
    const int64_t batch = 37;
    tern_attention_args one =
        attention_of(t, TERN_BF16, (attention_sizes){1, 9, 3, 300, 300, head_size, head_size});
    one.causal = causal;
    tern_attention_backward_args back_one = attention_backward_of(t, &one);
    back_one.deterministic = is_deterministic;
    tern_attention_args a = one;
    tern_attention_backward_args b = back_one;
    b.forward = &a;
    const tern_tensor **many[] = {&a.q, &a.k, &a.v, &a.out, &a.lse, &b.dout, &b.dq, &b.dk, &b.dv};
    for (int i = 0; i < COUNT(many); i++) *many[i] = repeated(t, *many[i], batch);
    OK(tern_attention(t->stream, &a));
    OK(tern_attention_backward(t->stream, &b));

    one.out = sliced(t, a.out, 0, 0, 1), one.lse = sliced(t, a.lse, 0, 0, 1);
    back_one.dq = sliced(t, b.dq, 0, 0, 1), back_one.dk = sliced(t, b.dk, 0, 0, 1);
    back_one.dv = sliced(t, b.dv, 0, 0, 1);
    expect_right(ref_expect_attention(t->stream, &one));
    expect_right(ref_expect_attention_backward(t->stream, &back_one));
    expect_equal_samples(t, a.out, 0), expect_equal_samples(t, a.lse, 0);
    expect_equal_samples(t, b.dk, 0), expect_equal_samples(t, b.dv, 0);
    expect_equal_samples(t, b.dq, is_deterministic ? 0 : ref_step(TERN_BF16, 2));
}

TEST(attention_takes_many_more_jobs_than_multiprocessors) {
    check_many_jobs(t, HEAD, TERN_CAUSAL_TOP_LEFT, false);
}
FULL_TEST(attention_takes_many_more_jobs_of_wide_heads) {
    check_many_jobs(t, 128, TERN_CAUSAL_TOP_LEFT, false);
}
FULL_TEST(attention_takes_many_more_jobs_unmasked_and_deterministic) {
    check_many_jobs(t, 96, TERN_CAUSAL_NONE, true);
}

/* What a forward and a backward call ask for. Their tensors are never touched. */
static size_t scratch_for(attention_sizes n, qkv_arrangement arrangement, bool is_deterministic) {
    tern_stream *stream;
    OK(tern_stream_create(device, &stream));
    test_context dry = test_begin(stream);
    dry.is_dry = true;
    tern_attention_args a = arranged_attention(&dry, TERN_BF16, n, arrangement);
    tern_attention_backward_args b = arranged_attention_backward(&dry, &a, arrangement);
    b.deterministic = is_deterministic;
    check_attention(&dry, &a);
    check_attention_backward(&dry, &b);
    size_t bytes = tern_stream_scratch_needed(stream);
    test_end(&dry);
    tern_stream_destroy(stream);
    return bytes;
}

TEST(attention_on_fused_qkv_needs_no_more_scratch_than_on_dense_tensors) {
    const attention_sizes n = {2, 6, 2, 1000, 1000, HEAD, HEAD};
    size_t dense = scratch_for(n, HEAD_MAJOR, false);
    assert_in_range(scratch_for(n, FUSED, false), 0, dense);
    assert_in_range(scratch_for(n, FUSED_BY_GROUP, false), 0, dense);
}

TEST(attention_scratch_grows_linearly_with_length) {
    if (t->is_tiny) skip();
    const attention_sizes shorter = {1, 1, 1, 16384, 16384, HEAD, HEAD},
                          longer = {1, 1, 1, 131072, 131072, HEAD, HEAD};
    for (int is_deterministic = 0; is_deterministic < 2; is_deterministic++) {
        size_t bytes = scratch_for(longer, HEAD_MAJOR, is_deterministic);
        assert_in_range(bytes, 0, 8 * scratch_for(shorter, HEAD_MAJOR, is_deterministic) + 4096);
        assert_in_range(bytes, 0, 4 * sizeof(float) * HEAD * (size_t)longer.queries);
    }
}

TEST(attention_backward_reference_agrees_with_differences) {
    tern_randomness randomness = TERN_RANDOMNESS_INIT;
    for (int variant = 0; variant < 3; variant++) {
        tern_attention_args a =
            attention_of(t, TERN_F32, (attention_sizes){variant ? 1 : 2, 4, 2, 4, 5, 3, 2});
        a.randomness = &randomness, a.causal = (tern_causal)variant;
        if (variant == 0) a.key_counts = filled(t, TERN_I32, SHAPE(2), VALUES(5, 3));
        if (variant == 1)
            a.mask = normal(t, TERN_F32, SHAPE(4, 5)), a.window_left = 2, a.scale = -0.75f;
        if (variant == 2) pack(t, &a, 2, VALUES(0, 1, 4), VALUES(0, 2, 5)), a.dropout_rate = 0.3;
        write_exact(t, (reference_call){expect_attention, &a});
        tern_attention_backward_args b = attention_backward_of(t, &a);
        b.dlse = normal_like(t, a.lse);
        check_by_differences(t, (reference_call){expect_attention, &a},
                             (named[]){{"out", b.dout}, {"lse", b.dlse}, {0}},
                             (reference_call){expect_attention_backward, &b},
                             (named[]){{"dq", a.q}, {"dk", a.k}, {"dv", a.v}, {0}});
    }
}
