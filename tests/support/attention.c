#include "tests/support/attention.h"

typedef struct {
    const tern_tensor *q, *k, *v;
} qkv;

static tern_tensor *heads_of(test_context *t, tern_dtype dtype, qkv_arrangement arrangement,
                             int64_t batch, int64_t heads, int64_t length, int64_t width) {
    if (arrangement == HEAD_MAJOR || arrangement == GROUPED_AXES)
        return blank(t, dtype, SHAPE(batch, heads, length, width));
    return transposed(t, blank(t, dtype, SHAPE(batch, length, heads, width)), 1, 2);
}

/* A tensor with a row for each query. */
static tern_tensor *query_rows(test_context *t, tern_dtype dtype, attention_sizes n,
                               qkv_arrangement arrangement, int64_t width) {
    if (arrangement == GROUPED_AXES)
        return blank(t, dtype, SHAPE(n.batch, n.groups, n.heads / n.groups, n.queries, width));
    return heads_of(t, dtype, arrangement, n.batch, n.heads, n.queries, width);
}

static qkv blank_qkv(test_context *t, tern_dtype dtype, attention_sizes n,
                     qkv_arrangement arrangement) {
    if (arrangement == FUSED) {
        int64_t first_v = n.heads + n.groups, stop = first_v + n.groups;
        const tern_tensor *all = heads_of(t, dtype, FUSED, n.batch, stop, n.keys, n.width);
        return (qkv){sliced(t, all, 1, 0, n.heads), sliced(t, all, 1, n.heads, first_v),
                     sliced(t, all, 1, first_v, stop)};
    }
    if (arrangement == FUSED_BY_GROUP) {
        int64_t each = n.heads / n.groups;
        const tern_tensor *all =
            blank(t, dtype, SHAPE(n.batch, n.keys, n.groups, each + 2, n.width));
        all = transposed(t, transposed(t, all, 1, 2), 2, 3);
        return (qkv){sliced(t, all, 2, 0, each), selected(t, all, 2, each),
                     selected(t, all, 2, each + 1)};
    }
    qkv x = {.q = query_rows(t, dtype, n, arrangement, n.width)};
    x.k = heads_of(t, dtype, arrangement, n.batch, n.groups, n.keys, n.width);
    x.v = heads_of(t, dtype, arrangement, n.batch, n.groups, n.keys, n.value_width);
    return x;
}

tern_attention_args arranged_attention(test_context *t, tern_dtype dtype, attention_sizes n,
                                       qkv_arrangement arrangement) {
    tern_attention_args a = TERN_ATTENTION_ARGS_INIT;
    qkv x = blank_qkv(t, dtype, n, arrangement);
    a.q = x.q, a.k = x.k, a.v = x.v;
    set_uniform(t, a.q, -2, 2), set_uniform(t, a.k, -2, 2), set_uniform(t, a.v, -2, 2);
    a.out = query_rows(t, dtype, n, arrangement, n.value_width);
    a.lse = blank(t, TERN_F32, SHAPE(n.batch, n.heads, n.queries));
    return a;
}

tern_attention_args attention_of(test_context *t, tern_dtype dtype, attention_sizes n) {
    return arranged_attention(t, dtype, n, HEAD_MAJOR);
}

tern_attention_backward_args arranged_attention_backward(test_context *t,
                                                         const tern_attention_args *forward,
                                                         qkv_arrangement arrangement) {
    const int64_t *k = forward->k->shape, *lse = forward->lse->shape;
    const tern_tensor *pages = forward->page_table;
    attention_sizes n = {lse[0],
                         lse[1],
                         k[1],
                         lse[2],
                         k[2] * (pages ? pages->shape[1] : 1),
                         k[3],
                         forward->v->shape[3]};
    tern_attention_backward_args b = TERN_ATTENTION_BACKWARD_ARGS_INIT;
    b.forward = forward;
    b.dout = query_rows(t, forward->q->dtype, n, arrangement, n.value_width);
    set_uniform(t, b.dout, -2, 2);
    qkv x = blank_qkv(t, forward->q->dtype, n, arrangement);
    b.dq = x.q, b.dk = x.k, b.dv = x.v;
    if (!pages) return b;
    b.dk = heads_of(t, x.k->dtype, arrangement, pages->shape[0], n.groups, n.keys, n.width);
    b.dv = heads_of(t, x.k->dtype, arrangement, pages->shape[0], n.groups, n.keys, n.value_width);
    return b;
}

tern_attention_backward_args attention_backward_of(test_context *t,
                                                   const tern_attention_args *forward) {
    return arranged_attention_backward(t, forward, HEAD_MAJOR);
}

tern_attention_backward_args check_attention_both_ways(test_context *t,
                                                       const tern_attention_args *forward) {
    check_attention(t, forward);
    tern_attention_backward_args b = attention_backward_of(t, forward);
    check_attention_backward(t, &b);
    return b;
}
