/* Pages, new keys, ragged batches, and results that don't depend on the batch. */
#include "tests/suite/full.h"
#include "tests/support/attention.h"

enum { HEAD = 64, PAGE = 16 };

/* Equal scores, and page p's values are all p. */
static tern_attention_args on_pages(test_context *t, int64_t sequences, int64_t pages) {
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){sequences, 2, 1, 1, 1, HEAD, HEAD});
    set_uniform(t, a.q, 0, 0);
    a.k = normal(t, TERN_BF16, SHAPE(pages, 1, PAGE, HEAD)), a.v = blank_like(t, a.k);
    for (int64_t page = 0; page < pages; page++)
        set_uniform(t, selected(t, a.v, 0, page), (double)page, (double)page);
    a.causal = TERN_CAUSAL_BOTTOM_RIGHT;
    return a;
}

static void expect_sequences(test_context *t, const tern_attention_args *a, const double *means) {
    check_attention(t, a);
    for (int64_t s = 0; s < a->out->shape[0]; s++)
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): there is one for each sequence */
        expect_constant(t, selected(t, a->out, 0, s), means[s], 0);
}

TEST(attention_finds_keys_in_their_pages_which_may_be_shared) {
    tern_attention_args a = on_pages(t, 3, 6);
    a.page_table = filled(t, TERN_I32, SHAPE(3, 2), VALUES(4, 2, 4, 1, 3, -1));
    a.key_counts = filled(t, TERN_I32, SHAPE(3), VALUES(32, 24, 5));
    set_uniform(t, sliced(t, selected(t, a.v, 0, 1), 1, 8, PAGE), NAN, NAN);
    set_uniform(t, selected(t, a.v, 0, 0), NAN, NAN),
        set_uniform(t, selected(t, a.k, 0, 0), NAN, NAN);
    expect_sequences(t, &a, VALUES(3, 3, 3));
}

TEST(attention_takes_a_packed_batch_of_one_token_with_grouped_heads) {
    tern_attention_args a = on_pages(t, 1, 3);
    a.query_starts = filled(t, TERN_I32, SHAPE(2), VALUES(0, 1));
    a.page_table = filled(t, TERN_I32, SHAPE(1, 2), VALUES(2, 0));
    a.key_counts = filled(t, TERN_I32, SHAPE(1), VALUES(2 * PAGE));
    expect_sequences(t, &a, VALUES(1));
}

TEST(attention_bad_page_spoils_only_queries_that_see_it_and_is_reported) {
    tern_attention_args a = on_pages(t, 3, 6);
    a.page_table = filled(t, TERN_I64, SHAPE(3, 2), VALUES(1, 6, -1, 2, 0x1p32, 3));
    a.key_counts = filled(t, TERN_I32, SHAPE(3), VALUES(17, 32, 31));
    a.window_left = PAGE - 1, t->fault = "page_table";
    expect_sequences(t, &a, VALUES(NAN, 2, NAN));
    tern_attention_backward_args b = attention_backward_of(t, &a);
    OK(tern_attention_backward(t->stream, &b));
    FAILS(tern_stream_wait(t->stream), TERN_ERROR_DEVICE_DATA, "page_table");
    expect_constant(t, selected(t, b.dq, 0, 0), NAN, 0),
        expect_constant(t, selected(t, b.dq, 0, 1), 0, 1);

    t->fault = NULL;
    set_values(t, a.key_counts, VALUES(16, 32, 32));
    expect_sequences(t, &a, VALUES(1, 2, 3));
}

TEST(attention_appends_nothing_for_a_sequence_that_is_full_or_has_a_bad_page) {
    tern_attention_args a = on_pages(t, 3, 4);
    a.page_table = filled(t, TERN_I32, SHAPE(3, 1), VALUES(1, 2, 4));
    a.key_counts = filled(t, TERN_I32, SHAPE(3), VALUES(15, 16, 0));
    a.new_k = a.new_v = constant(t, TERN_BF16, SHAPE(3, 1, 1, HEAD), 17);
    t->fault = "key_counts";
    expect_sequences(t, &a, VALUES(2, NAN, NAN));
}

/* As when guesses at the next tokens are checked together, each as a sequence of its own. */
TEST(attention_shows_a_sequence_what_others_append_to_pages_that_they_share) {
    tern_attention_args a = on_pages(t, 3, 2);
    tern_rope_args rope = TERN_ROPE_ARGS_INIT;
    rope.frequencies = uniform(t, TERN_F32, SHAPE(HEAD / 2), 0, 1), a.rope = &rope;
    a.page_table = broadcast(t, filled(t, TERN_I32, SHAPE(2), VALUES(1, 0)), SHAPE(3, 2));
    a.key_counts = filled(t, TERN_I32, SHAPE(3), VALUES(17, 16, 15));
    a.new_k = normal(t, TERN_BF16, SHAPE(3, 1, 1, HEAD)), a.new_v = normal_like(t, a.new_k);
    set_uniform(t, a.q, -2, 2);
    set_uniform(t, selected(t, a.k, 0, 0), NAN, NAN);
    check_attention(t, &a);
}

TEST(attention_appends_to_an_fp8_cache_in_units_of_its_scales) {
    tern_attention_args a = on_pages(t, 2, 2);
    a.k = constant(t, TERN_E4M3, 4, a.k->shape, 1), a.v = constant(t, TERN_E4M3, 4, a.v->shape, 64);
    a.k_scale = constant(t, TERN_F32, SCALAR, 4),
    a.v_scale = constant(t, TERN_F32, SHAPE(1), 0.125);
    a.page_table = filled(t, TERN_I32, SHAPE(2, 1), VALUES(1, 0));
    a.key_counts = constant(t, TERN_I32, SHAPE(2), 1);
    a.new_k = constant(t, TERN_BF16, SHAPE(2, 1, 1, HEAD), 13.25), a.new_v = blank_like(t, a.new_k);
    set_uniform(t, selected(t, a.new_v, 0, 0), 2, 2);
    set_uniform(t, selected(t, a.new_v, 0, 1), 1000, 1000); /* which saturates at 448 / 8 */
    for (; a.batch_invariant < 2; a.batch_invariant++) {
        expect_sequences(t, &a, VALUES((8 + 2) / 2.0, (8 + 56) / 2.0));
        expect_constant(t, selected(t, a.k, 2, 1), 3.25, 0);
        set_uniform(t, a.k, 1, 1), set_uniform(t, a.v, 64, 64);
    }
}

/* A few queries and many, in heads that are whole and in parts. */
TEST(attention_reads_an_fp8_cache_in_place) {
    const attention_sizes sizes[] = {
        {2, 16, 2, 2, 1100, 128, 128}, {1, 2, 1, 150, 200, 64, 64}, {1, 16, 1, 3, 100, 576, 512}};
    for (int i = 0; i < (t->is_tiny ? 0 : COUNT(sizes)); i++, test_end(t)) {
        tern_attention_args a = attention_of(t, TERN_BF16, sizes[i]);
        a.k = uniform(t, TERN_E4M3, 4, a.k->shape, -400, 400);
        a.v = sliced(t, a.k, 3, 0, sizes[i].value_width), a.causal = TERN_CAUSAL_BOTTOM_RIGHT;
        a.k_scale = a.v_scale = uniform(t, TERN_F32, SHAPE(sizes[i].groups), 0.002, 0.005);
        check_attention(t, &a);
    }
}

TEST(attention_refuses_what_an_fp8_cache_lacks) {
    tern_attention_args a, good = on_pages(t, 2, 2);
    CHECK_REFUSAL(attention, a.k_scale = constant(t, TERN_F32, SCALAR, 1), "k_scale");
    good.k = good.v = constant(t, TERN_E4M3, 4, good.k->shape, 1);
    CHECK_REFUSAL(attention, a.v = constant(t, TERN_E5M2, 4, good.k->shape, 1), "v");
    CHECK_REFUSAL(attention, a.v_scale = constant(t, TERN_F32, SHAPE(2), 1), "v_scale");
    CHECK_REFUSAL(attention, a.q = normal(t, TERN_F32, 4, good.q->shape), "q");
    tern_attention_backward_args b = attention_backward_of(t, &good);
    REFUSED(tern_attention_backward(t->stream, &b), "no backward");
}

/* The graph's tensors stay, and their values change. */
TEST(attention_in_one_graph_decodes_every_step) {
    tern_attention_args a = on_pages(t, 2, 4);
    tern_rope_args rope = TERN_ROPE_ARGS_INIT;
    rope.frequencies = uniform(t, TERN_F32, SHAPE(HEAD / 2), 0, 1), a.rope = &rope;
    a.page_table = filled(t, TERN_I32, SHAPE(2, 2), VALUES(3, 0, 1, 2));
    a.key_counts = filled(t, TERN_I32, SHAPE(2), VALUES(14, 0));
    a.new_k = normal(t, TERN_BF16, SHAPE(2, 1, 1, HEAD)), a.new_v = normal_like(t, a.new_k);
    tern_increment_args step = TERN_INCREMENT_ARGS_INIT;
    step.counter = a.key_counts;
    tern_graph *graph;
    OK(tern_graph_begin(t->stream));
    OK(tern_attention(t->stream, &a));
    OK(tern_increment(t->stream, &step));
    OK(tern_graph_end(t->stream, &graph));
    for (int i = 0; i < 4; i++) {
        set_uniform(t, a.q, -2, 2), set_uniform(t, a.new_k, -2, 2), set_uniform(t, a.new_v, -2, 2);
        ref_expectation *expected = ref_expect_attention(t->stream, &a);
        OK(tern_graph_launch(t->stream, graph));
        expect_right(expected);
    }
    tern_graph_destroy(graph);
}

/* From one that a group takes alone to one that fills the table. */
FULL_TEST(attention_decodes_sequences_of_any_length_in_a_large_table) {
    enum { PAGES = 600 };
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){2, 8, 1, 1, 1, HEAD, HEAD});
    a.new_k = a.k, a.new_v = a.v, a.causal = TERN_CAUSAL_BOTTOM_RIGHT;
    a.k = normal(t, TERN_BF16, SHAPE(2 * PAGES, 1, PAGE, HEAD)), a.v = normal_like(t, a.k);
    double *table = temporary(t, 2 * PAGES);
    for (int i = 0; i < 2 * PAGES; i++) table[i] = i * 7 % (2 * PAGES);
    a.page_table = filled(t, TERN_I32, SHAPE(2, PAGES), table);
    const double counts[][2] = {{0, PAGES * PAGE - 1}, {255, 256}, {2048, 4100}};
    for (int i = 0; i < COUNT(counts); i++) {
        a.key_counts = filled(t, TERN_I32, SHAPE(2), counts[i]);
        check_attention(t, &a);
    }
}

/* A long sequence that decodes, one that starts, many short ones, and one that goes on. */
static tern_attention_args ragged_batch(test_context *t, int64_t heads) {
    enum { SEQUENCES = 300, ROOM = 2048 };
    if (t->is_tiny) skip();
    double starts[SEQUENCES + 1] = {0}, counts[SEQUENCES], key_starts[SEQUENCES + 1] = {0};
    for (int s = 0; s < SEQUENCES; s++) {
        counts[s] = s == 0               ? ROOM
                    : s == 1             ? 150
                    : s == SEQUENCES - 1 ? 1100
                                         : (double)pick(t, 1, 9);
        starts[s + 1] = starts[s] + (s == 1 ? 150 : s == SEQUENCES - 1 ? 40 : s % 7 != 6);
        key_starts[s + 1] = key_starts[s] + counts[s] + 3;
    }
    tern_attention_args a =
        arranged_attention(t, TERN_BF16,
                           (attention_sizes){1, heads, 1, (int64_t)starts[SEQUENCES],
                                             (int64_t)key_starts[SEQUENCES], HEAD, HEAD},
                           TOKEN_MAJOR);
    a.query_starts = filled(t, TERN_I32, SHAPE(SEQUENCES + 1), starts);
    a.key_starts = filled(t, TERN_I32, SHAPE(SEQUENCES + 1), key_starts);
    a.key_counts = filled(t, TERN_I32, SHAPE(SEQUENCES), counts);
    a.causal = TERN_CAUSAL_BOTTOM_RIGHT;
    return a;
}

TEST(attention_mixes_decoding_with_prefill) {
    tern_attention_args a = ragged_batch(t, 3);
    a.sinks = normal(t, TERN_F32, SHAPE(3));
    check_attention(t, &a);
}

TEST(attention_gives_a_sequence_the_same_bits_in_any_batch_on_request) {
    tern_attention_args a = ragged_batch(t, 2);
    a.batch_invariant = 1;
    tern_attention_backward_args b = arranged_attention_backward(t, &a, TOKEN_MAJOR);
    OK(tern_attention(t->stream, &a));
    OK(tern_attention_backward(t->stream, &b));

    /* The last sequence as a call of its own, and then only its last query. */
    int64_t queries = a.q->shape[2], keys = a.k->shape[2] - 3;
    for (int64_t count = 40; count > 0; count -= 39) {
        tern_attention_args alone = a;
        alone.query_starts = alone.key_starts = alone.key_counts = NULL;
        alone.q = sliced(t, a.q, 2, queries - count, queries), alone.out = blank_like(t, alone.q);
        alone.k = sliced(t, a.k, 2, keys - 1100, keys),
        alone.v = sliced(t, a.v, 2, keys - 1100, keys);
        alone.lse = blank(t, TERN_F32, SHAPE(1, 2, count));
        tern_attention_backward_args back = attention_backward_of(t, &alone);
        back.dout = sliced(t, b.dout, 2, queries - count, queries);
        OK(tern_attention(t->stream, &alone));
        OK(tern_attention_backward(t->stream, &back));
        expect_values(t, alone.out, values_of(t, sliced(t, a.out, 2, queries - count, queries)), 0);
        expect_values(t, alone.lse, values_of(t, sliced(t, a.lse, 2, queries - count, queries)), 0);
        expect_values(t, back.dq, values_of(t, sliced(t, b.dq, 2, queries - count, queries)), 0);
        if (count == 40)
            expect_values(t, back.dk, values_of(t, sliced(t, b.dk, 2, keys - 1100, keys)), 0);
    }
}
