#include "tests/faults/step.h"

#include "tests/support/context.h"

enum { WIDTH = 64, VOCABULARY = 96 };

/* The op's default arguments, with some set. */
#define CALL(op, OP, ...)                           \
    do {                                            \
        tern_##op##_args a = TERN_##OP##_ARGS_INIT; \
        __VA_ARGS__;                                \
        OK(tern_##op(t->stream, &a));               \
    } while (0)

static tern_tensor *ones(test_context *t, tern_dtype dtype, int rank, const int64_t *shape) {
    tern_tensor *made = blank(t, dtype, rank, shape);
    CALL(fill, FILL, a.out = made, a.value = 1);
    return made;
}

static void attend(test_context *t, const tern_tensor *x) {
    tern_attention_args forward = TERN_ATTENTION_ARGS_INIT;
    const tern_tensor *heads = reshaped(t, x, SHAPE(1, 1, x->shape[0], WIDTH));
    forward.q = forward.k = forward.v = heads, forward.causal = TERN_CAUSAL_TOP_LEFT;
    forward.out = blank_like(t, heads), forward.lse = blank(t, TERN_F32, 3, heads->shape);
    OK(tern_attention(t->stream, &forward));
    CALL(attention_backward, ATTENTION_BACKWARD, a.forward = &forward, a.dout = heads,
         a.dq = blank_like(t, heads), a.dk = blank_like(t, heads), a.dv = blank_like(t, heads));
}

void enqueue_step(tern_stream *stream, int64_t tokens) {
    test_context own = test_begin(stream), *t = &own;
    t->is_dry = true; /* so that making a tensor doesn't wait */
    const tern_tensor *table = ones(t, TERN_BF16, SHAPE(VOCABULARY, WIDTH)),
                      *ids = ones(t, TERN_I64, SHAPE(tokens)),
                      *x = blank(t, TERN_BF16, SHAPE(tokens, WIDTH)), *normed = blank_like(t, x),
                      *logits = blank(t, TERN_BF16, SHAPE(tokens, VOCABULARY));
    CALL(embedding, EMBEDDING, a.table = table, a.ids = ids, a.out = x);
    tern_norm_args norm = TERN_NORM_ARGS_INIT;
    norm.x = x, norm.out = normed;
    OK(tern_rms_norm(stream, &norm));
    attend(t, normed);
    CALL(gemm, GEMM, a.a = normed, a.b = transposed(t, table, 0, 1), a.out = logits);
    CALL(cross_entropy, CROSS_ENTROPY, a.logits = a.dlogits = logits, a.labels = ids,
         a.loss = blank(t, TERN_F32, SCALAR));
    CALL(gemm, GEMM, a.a = transposed(t, logits, 0, 1), a.b = normed, a.out = table);
    CALL(embedding_backward, EMBEDDING_BACKWARD, a.ids = ids, a.dout = x, a.dtable = table,
         a.accumulate = 1);
    test_end(t);
}
