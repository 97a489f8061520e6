/* Few and small calls, which between them need every release and wait in gemm and attention.
 * tests/mutants holds them to that. */
#include "tests/suite/suite.h"
#include "tests/support/attention.h"

#include <string.h>

/* With the first schedule whose name has these words, if the target has one. */
static void check_product(test_context *t, const char *words) {
    if (t->is_tiny) skip();
    t->layout = DENSE;
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.a = normal(t, TERN_BF16, SHAPE(520, 392)), a.b = normal(t, TERN_BF16, SHAPE(392, 200));
    a.out = blank(t, TERN_BF16, SHAPE(520, 200));
    OK(tern_stream_set_preparing(t->stream, true));
    for (int rank = 1;; rank++) {
        OK(tern_stream_set_candidate(t->stream, rank));
        OK(tern_gemm(t->stream, &a));
        const char *name = tern_stream_candidate_name(t->stream);
        if (!*name || strstr(name, words)) break;
    }
    OK(tern_stream_set_preparing(t->stream, false));
    check_gemm(t, &a);
    OK(tern_stream_set_candidate(t->stream, 0));
}

TEST(ring_of_gemm) { check_product(t, ""); }
TEST(ring_of_gemm_in_ping_pong) { check_product(t, "ping-pong"); }

static tern_attention_args many_jobs(test_context *t, double dropout_rate) {
    if (t->is_tiny) skip();
    t->layout = DENSE;
    static const tern_randomness randomness = TERN_RANDOMNESS_INIT;
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){1, 3, 3, 512, 512, 32, 32});
    a.dropout_rate = dropout_rate, a.randomness = &randomness;
    return a;
}

TEST(ring_of_attention_forward) {
    tern_attention_args a = many_jobs(t, 0);
    check_attention(t, &a);
}

/* Teams skip steps at both ends of a job. Late keys are large, so maxima move under P V. */
TEST(ring_of_attention_forward_in_a_window) {
    tern_attention_args a = many_jobs(t, 0);
    a.causal = TERN_CAUSAL_TOP_LEFT, a.window_left = 100;
    set_uniform(t, sliced(t, a.k, 2, 256, 512), -16, 16);
    check_attention(t, &a);
}

TEST(ring_of_attention_forward_with_dropout) {
    tern_attention_args a = many_jobs(t, 0.5);
    check_attention(t, &a);
}

TEST(ring_of_attention_backward) {
    tern_attention_args a = many_jobs(t, 0);
    write_exact(t, (reference_call){expect_attention, &a});
    tern_attention_backward_args b = attention_backward_of(t, &a);
    check_attention_backward(t, &b);
}

/* With tiles of the mask, and jobs that go through the mailbox. */
TEST(ring_of_attention_with_a_mask) {
    tern_attention_args a = many_jobs(t, 0);
    a.mask = uniform(t, TERN_BOOL, SHAPE(512, 512), 0, 2);
    set_uniform(t, sliced(t, a.mask, 1, 7, 9), 0, 0),
        set_uniform(t, sliced(t, a.v, 2, 7, 9), NAN, NAN);
    check_attention(t, &a);
}
