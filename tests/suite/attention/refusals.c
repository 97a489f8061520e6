#include "tests/suite/suite.h"
#include "tests/support/attention.h"

static const attention_sizes sizes = {2, 4, 2, 3, 5, 8, 16};

TEST(attention_refuses_bad_tensors) {
    tern_attention_args a, good = attention_of(t, TERN_BF16, sizes);
    CHECK_REFUSAL(attention, a.q = NULL, "q");
    CHECK_REFUSAL(attention, a.k = NULL, "k");
    CHECK_REFUSAL(attention, a.v = NULL, "v");
    CHECK_REFUSAL(attention, a.out = NULL, "out");
    CHECK_REFUSAL(attention, a.q = selected(t, good.q, 0, 0), "q");
    CHECK_REFUSAL(attention, a.q = blank(t, TERN_I32, 4, good.q->shape), "q");
    CHECK_REFUSAL(attention, a.k = blank(t, TERN_F16, 4, good.k->shape), "k");
    CHECK_REFUSAL(attention, a.k = sliced(t, good.k, 0, 0, 1), "k");
    CHECK_REFUSAL(attention, a.k = sliced(t, good.k, 3, 0, 4), "k");
    CHECK_REFUSAL(attention, a.v = sliced(t, good.v, 2, 0, 4), "v");
    CHECK_REFUSAL(attention, a.v = sliced(t, good.v, 1, 0, 1), "v");
    CHECK_REFUSAL(attention, a.out = sliced(t, good.out, 3, 0, 8), "out");
    CHECK_REFUSAL(attention, a.out = blank(t, TERN_F32, 4, good.out->shape), "out");
    CHECK_REFUSAL(attention, a.q = sliced(t, good.out, 3, 0, 8), "out");
    CHECK_REFUSAL(attention, a.out = broadcast(t, selected(t, good.out, 0, 0), 4, good.out->shape),
                  "out");
    CHECK_REFUSAL(attention, a.lse = blank(t, TERN_BF16, 3, good.lse->shape), "lse");
    CHECK_REFUSAL(attention, a.lse = sliced(t, good.lse, 2, 0, 2), "lse");
    CHECK_REFUSAL(attention, a.mask = blank(t, TERN_BOOL, SHAPE(5, 3)), "mask");
    CHECK_REFUSAL(attention, a.mask = blank(t, TERN_I32, SHAPE(3, 5)), "mask");
}

TEST(attention_refuses_sizes_past_its_limits) {
    tern_attention_args a, good = attention_of(t, TERN_BF16, sizes);
    CHECK_REFUSAL(attention, a = attention_of(t, TERN_BF16, (attention_sizes){1, 4, 3, 3, 5, 8, 8}),
                  "k");
    CHECK_REFUSAL(attention, a = attention_of(t, TERN_BF16, (attention_sizes){1, 4, 0, 3, 5, 8, 8}),
                  "k");
    CHECK_REFUSAL(attention,
                  a = attention_of(t, TERN_BF16, (attention_sizes){1, 1, 1, 3, 5, 577, 8}), "q");
    CHECK_REFUSAL(attention, a = attention_of(t, TERN_BF16, (attention_sizes){1, 1, 1, 3, 5, 0, 8}),
                  "q");
    CHECK_REFUSAL(attention,
                  a = attention_of(t, TERN_BF16, (attention_sizes){1, 1, 1, 3, 5, 8, 513}), "v");
    const tern_tensor *one = constant(t, TERN_BF16, SCALAR, 1);
    const int64_t keys = (1 << 28) + 1;
    CHECK_REFUSAL(attention,
                  (a.k = broadcast(t, one, SHAPE(2, 2, keys, 8)),
                   a.v = broadcast(t, one, SHAPE(2, 2, keys, 16))),
                  "k");
}

TEST(attention_counts_shared_keys_once_toward_its_limits) {
    const tern_tensor *row = constant(t, TERN_BF16, SHAPE(1, 1, 1, 8), 1);
    tern_attention_args a = attention_of(t, TERN_BF16, (attention_sizes){1, 16385, 1, 32, 8, 8, 8});
    OK(tern_stream_set_preparing(t->stream, true));
    OK(tern_attention(t->stream, &a));
    a.k = a.v = broadcast(t, row, SHAPE(1, 1, 1 << 28, 8));
    tern_buffer *scratch; /* so that the stream allocates none */
    OK(tern_buffer_create(device, 16, &scratch));
    OK(tern_stream_set_scratch(t->stream, scratch));
    OK(tern_attention(t->stream, &a));
    OK(tern_stream_set_scratch(t->stream, NULL));
    tern_buffer_destroy(scratch);
}

TEST(attention_refuses_bad_sequences) {
    tern_attention_args a, good = attention_of(t, TERN_BF16, sizes);
    const tern_tensor *starts = filled(t, TERN_I32, SHAPE(3), VALUES(0, 1, 3));
    CHECK_REFUSAL(attention, a.query_starts = a.key_starts = starts, "query_starts"); /* B is 2 */
    CHECK_REFUSAL(attention, a.key_counts = starts, "key_counts");
    CHECK_REFUSAL(attention, a.key_counts = blank(t, TERN_F32, SHAPE(2)), "key_counts");
    good = attention_of(t, TERN_BF16, (attention_sizes){1, 4, 2, 3, 5, 8, 16});
    good.query_starts = good.key_starts = starts;
    CHECK_REFUSAL(attention, a.query_starts = NULL, "query_starts");
    CHECK_REFUSAL(attention, a.key_starts = NULL, "key_starts");
    CHECK_REFUSAL(attention, a.key_starts = sliced(t, starts, 0, 0, 2), "key_starts");
    CHECK_REFUSAL(attention, a.query_starts = a.key_starts = sliced(t, starts, 0, 0, 0),
                  "query_starts");
    CHECK_REFUSAL(attention, a.query_starts = blank(t, TERN_F32, SHAPE(3)), "query_starts");
    CHECK_REFUSAL(attention, a.key_counts = starts, "key_counts");
}

TEST(attention_refuses_bad_options) {
    tern_randomness randomness = TERN_RANDOMNESS_INIT;
    tern_attention_args a, good = attention_of(t, TERN_BF16, sizes);
    good.randomness = &randomness;
    CHECK_REFUSAL(attention, (a.dropout_rate = 0.5, a.randomness = NULL), "randomness");
    CHECK_REFUSAL(attention, a.dropout_rate = 1.01, "dropout_rate");
    CHECK_REFUSAL(attention, a.dropout_rate = -0.01, "dropout_rate");
    CHECK_REFUSAL(attention, a.dropout_rate = NAN, "dropout_rate");
    CHECK_REFUSAL(attention, a.window_left = -2, "window_left");
    CHECK_REFUSAL(attention, a.window_right = -2, "window_right");
    CHECK_REFUSAL(attention, a.scale = NAN, "scale");
    CHECK_REFUSAL(attention, a.scale = INFINITY, "scale");
    CHECK_REFUSAL(attention, a.causal = (tern_causal)3, "causal");
}

TEST(attention_backward_refuses_bad_arguments) {
    tern_attention_args forward = attention_of(t, TERN_BF16, sizes), without_lse = forward;
    without_lse.lse = NULL;
    tern_attention_backward_args a, good = attention_backward_of(t, &forward);
    CHECK_REFUSAL(attention_backward, a.forward = NULL, "forward");
    CHECK_REFUSAL(attention_backward, a.forward = &without_lse, "lse");
    CHECK_REFUSAL(attention_backward, a.dout = NULL, "dout");
    CHECK_REFUSAL(attention_backward, a.dq = NULL, "dq");
    CHECK_REFUSAL(attention_backward, a.dk = NULL, "dk");
    CHECK_REFUSAL(attention_backward, a.dv = NULL, "dv");
    CHECK_REFUSAL(attention_backward, a.dout = forward.q, "dout");
    CHECK_REFUSAL(attention_backward, a.dlse = blank(t, TERN_BF16, 3, forward.lse->shape), "dlse");
    CHECK_REFUSAL(attention_backward, a.dlse = sliced(t, forward.lse, 2, 0, 2), "dlse");
    CHECK_REFUSAL(attention_backward, a.dq = blank(t, TERN_F32, 4, forward.q->shape), "dq");
    CHECK_REFUSAL(attention_backward, a.dk = blank_like(t, forward.v), "dk");
    CHECK_REFUSAL(attention_backward, a.dv = blank_like(t, forward.k), "dv");
    CHECK_REFUSAL(attention_backward, a.dq = forward.q, "dq");
    CHECK_REFUSAL(attention_backward, a.dq = sliced(t, forward.out, 3, 0, 8), "dq");
    CHECK_REFUSAL(attention_backward, a.dk = sliced(t, good.dv, 3, 0, 8), "dk");
}

TEST(attention_refuses_options_that_do_not_go_together) {
    tern_attention_args a, good = attention_of(t, TERN_BF16, sizes);
    const tern_tensor *counts = constant(t, TERN_I32, SHAPE(2), 1),
                      *table = constant(t, TERN_I32, SHAPE(2, 1), 0);
    const tern_tensor *new_k = normal(t, TERN_BF16, SHAPE(2, 2, 3, 8)),
                      *new_v = normal(t, TERN_BF16, SHAPE(2, 2, 3, 16));
    tern_rope_args rope = TERN_ROPE_ARGS_INIT;
    rope.frequencies = constant(t, TERN_F32, SHAPE(4), 1);
    CHECK_REFUSAL(attention, a.softcap = -1, "softcap");
    CHECK_REFUSAL(attention, a.sinks = normal(t, TERN_F32, SHAPE(2)), "sinks");
    CHECK_REFUSAL(attention, a.blocks = constant(t, TERN_U8, SHAPE(1, 2), 1), "blocks");
    CHECK_REFUSAL(attention, (a.page_table = table, a.key_starts = counts), "key_starts");
    CHECK_REFUSAL(attention, a.rope = &rope, "rope");
    CHECK_REFUSAL(attention, (a.new_k = new_k, a.new_v = new_v), "key_counts");
    good.key_counts = counts, good.new_k = new_k, good.new_v = new_v;
    CHECK_REFUSAL(attention, a.new_v = NULL, "new_v");
    CHECK_REFUSAL(attention, a.new_k = sliced(t, good.k, 2, 0, 3), "new_k");
    CHECK_REFUSAL(attention, (a.rope = &rope, a.new_k = sliced(t, new_k, 2, 0, 2)), "new_k");
    CHECK_REFUSAL(attention, (rope.q = good.q, a.rope = &rope), "rope");
}

TEST(attention_backward_refuses_gradients_that_it_has_no_way_to) {
    tern_attention_args forward = attention_of(t, TERN_BF16, sizes);
    tern_attention_backward_args a, good = attention_backward_of(t, &forward);
    CHECK_REFUSAL(attention_backward, a.dmask = blank(t, TERN_F32, SHAPE(3, 5)), "dmask");
    CHECK_REFUSAL(attention_backward, a.dsinks = blank(t, TERN_F32, SHAPE(4)), "dsinks");
    tern_attention_functions functions = TERN_ATTENTION_FUNCTIONS_INIT;
    forward.functions = &functions;
    CHECK_REFUSAL(attention_backward, functions.score = "return 2 * score;", "derivative");
    CHECK_REFUSAL(attention_backward, functions.derivative = "2", "derivative");
    forward = attention_of(t, TERN_BF16, (attention_sizes){1, 1, 1, 3, 5, 576, 512});
    good = attention_backward_of(t, &forward);
    CHECK_REFUSAL(attention_backward, (void)0, "q");
}
