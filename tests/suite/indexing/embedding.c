#include "tests/suite/full.h"
#include "tests/support/differences.h"

enum { WIDTH = 8 };

static tern_embedding_args embedding_of(test_context *t, int64_t vocabulary,
                                        const tern_tensor *ids) {
    tern_embedding_args a = TERN_EMBEDDING_ARGS_INIT;
    a.table = normal(t, TERN_F32, SHAPE(vocabulary, WIDTH)), a.ids = ids;
    a.out = blank(t, TERN_F32, SHAPE(ids->shape[0], WIDTH));
    return a;
}

static tern_embedding_backward_args backward_of(test_context *t, const tern_embedding_args *a) {
    tern_embedding_backward_args b = TERN_EMBEDDING_BACKWARD_ARGS_INIT;
    b.ids = a->ids, b.dout = normal_like(t, a->out), b.dtable = blank_like(t, a->table);
    return b;
}

/* Two samples put three tokens each into a cache of four. */
static tern_scatter_args scatter_of(test_context *t, const double *indices) {
    tern_scatter_args a = TERN_SCATTER_ARGS_INIT;
    a.rows = normal(t, TERN_F32, SHAPE(2, 3, WIDTH)),
    a.indices = filled(t, TERN_I64, SHAPE(2, 3), indices);
    a.out = constant(t, TERN_F32, SHAPE(2, 4, WIDTH), 7);
    return a;
}

static tern_scatter_backward_args scatter_backward_of(test_context *t, const tern_scatter_args *a) {
    tern_scatter_backward_args b = TERN_SCATTER_BACKWARD_ARGS_INIT;
    b.indices = a->indices, b.dout = normal_like(t, a->out),
    b.drows = constant(t, TERN_F32, 3, a->rows->shape, 0);
    return b;
}

TEST(embedding_of_a_bad_id_is_nan_with_one_report_and_no_gradient) {
    tern_embedding_args a =
        embedding_of(t, 5, filled(t, TERN_I64, SHAPE(6), VALUES(4, 0, 5, -1, 0x1p32 + 1, -1e15)));
    a.out = normal_like(t, a.out);
    t->fault = "tern_embedding";
    check_embedding(t, &a);
    expect_constant(t, sliced(t, a.out, 0, 2, 6), NAN, 0);
    tern_embedding_backward_args b = backward_of(t, &a);
    check_embedding_backward(t, &b);
    expect_constant(t, sliced(t, b.dtable, 0, 1, 4), 0, 0);
}

TEST(embedding_gradient_sums_many_tokens_of_one_id) {
    int64_t tokens = t->is_tiny ? 300 : 70000;
    tern_embedding_args a = embedding_of(t, 5, constant(t, TERN_I64, SHAPE(tokens), 3));
    tern_embedding_backward_args b = backward_of(t, &a);
    check_embedding_backward(t, &b);
    b.dout = constant(t, TERN_F32, SHAPE(tokens, WIDTH), 1);
    check_embedding_backward(t, &b);
    expect_constant(t, selected(t, b.dtable, 0, 3), (double)tokens, 0);
}

/* As in text: a few ids are very common, and most are rare or absent. */
FULL_TEST(embedding_gradient_takes_skewed_ids_of_a_large_vocabulary) {
    const int64_t tokens = 40000, vocabulary = 128256;
    double *ids = temporary(t, tokens);
    for (int64_t i = 0; i < tokens; i++)
        ids[i] = (double)pick(t, 0, (vocabulary - 1) >> pick(t, 0, 16));
    tern_embedding_args a = embedding_of(t, vocabulary, filled(t, TERN_I32, SHAPE(tokens), ids));
    check_embedding(t, &a);
    tern_embedding_backward_args b = backward_of(t, &a);
    check_embedding_backward(t, &b);
    b.accumulate = true;
    check_embedding_backward(t, &b);
}

TEST(scatter_leaves_out_a_bad_index_and_its_gradient_is_nan_with_one_report) {
    tern_scatter_args a = scatter_of(t, VALUES(3, 0, 1, 4, -1, 0x1p32));
    t->fault = "tern_scatter";
    check_scatter(t, &a);
    expect_constant(t, selected(t, a.out, 0, 1), 7, 0);
    tern_scatter_backward_args b = scatter_backward_of(t, &a);
    check_scatter_backward(t, &b);
    expect_constant(t, selected(t, b.drows, 0, 1), NAN, 0);
}

TEST(embedding_backward_references_agree_with_differences) {
    tern_embedding_args a = embedding_of(t, 3, filled(t, TERN_I32, SHAPE(4), VALUES(2, 0, 2, 2)));
    tern_embedding_backward_args b = backward_of(t, &a);
    check_by_differences(t, (reference_call){expect_embedding, &a}, (named[]){{"out", b.dout}, {0}},
                         (reference_call){expect_embedding_backward, &b},
                         (named[]){{"dtable", a.table}, {0}});
    tern_scatter_args c = scatter_of(t, VALUES(3, 0, 1, 0, 2, 1));
    tern_scatter_backward_args d = scatter_backward_of(t, &c);
    check_by_differences(t, (reference_call){expect_scatter, &c}, (named[]){{"out", d.dout}, {0}},
                         (reference_call){expect_scatter_backward, &d},
                         (named[]){{"drows", c.rows}, {0}});
}

TEST(embedding_refuses_bad_arguments) {
    tern_embedding_args a, good = embedding_of(t, 3, constant(t, TERN_I32, SHAPE(3), 0));
    CHECK_REFUSAL(embedding, a.table = selected(t, good.table, 0, 0), "table");
    CHECK_REFUSAL(embedding, a.ids = normal(t, TERN_F32, SHAPE(3)), "ids");
    CHECK_REFUSAL(embedding, a.out = blank(t, TERN_F32, SHAPE(3, WIDTH + 1)), "out");
    CHECK_REFUSAL(embedding, a.out = good.table, "out");
}

TEST(embedding_backward_refuses_bad_arguments) {
    tern_embedding_args forward = embedding_of(t, 3, constant(t, TERN_I32, SHAPE(3), 0));
    tern_embedding_backward_args a, good = backward_of(t, &forward);
    CHECK_REFUSAL(embedding_backward, a.ids = NULL, "ids");
    CHECK_REFUSAL(embedding_backward, a.ids = sliced(t, good.ids, 0, 0, 2), "ids");
    CHECK_REFUSAL(embedding_backward, a.dtable = good.dout, "dtable");
}

TEST(scatter_refuses_bad_arguments) {
    tern_scatter_args a, good = scatter_of(t, VALUES(0, 1, 2, 0, 1, 2));
    CHECK_REFUSAL(scatter, a.indices = sliced(t, good.indices, 1, 0, 2), "indices");
    CHECK_REFUSAL(scatter, a.out = blank(t, TERN_F32, SHAPE(3, 4, WIDTH)), "out");
    CHECK_REFUSAL(scatter, a.rows = sliced(t, good.out, 1, 0, 3), "rows");
}

TEST(scatter_backward_refuses_bad_arguments) {
    tern_scatter_args forward = scatter_of(t, VALUES(0, 1, 2, 0, 1, 2));
    tern_scatter_backward_args a, good = scatter_backward_of(t, &forward);
    CHECK_REFUSAL(scatter_backward, a.indices = normal(t, TERN_F32, SHAPE(3)), "indices");
    CHECK_REFUSAL(scatter_backward, a.dout = normal(t, TERN_F32, SHAPE(2, 4, WIDTH + 1)), "dout");
}
