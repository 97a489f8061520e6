#include "tests/suite/full.h"
#include "tests/suite/rowwise/losses.h"
#include "tests/support/differences.h"

static void reduce_by(test_context *t, tern_cross_entropy_args *a, tern_reduction reduction) {
    a->reduction = reduction;
    a->loss = blank(t, TERN_F32, reduction == TERN_REDUCE_NONE, a->labels->shape);
    a->valid_count = blank(t, TERN_I64, SCALAR);
}

TEST(cross_entropy_of_128_zero_logits_is_log_128) {
    tern_cross_entropy_args a = loss_of(t, constant(t, TERN_F32, SHAPE(3, 128), 0));
    check_cross_entropy(t, &a);
    expect_constant(t, a.loss, 4.85203, 1e-5);
}

TEST(cross_entropy_with_all_labels_ignored_is_zero_whatever_the_logits) {
    tern_cross_entropy_args a = loss_of(t, normal(t, TERN_F32, SHAPE(3, 7)));
    set_element(t, a.logits, 3, NAN), set_element(t, a.logits, 8, INFINITY);
    a.labels = constant(t, TERN_I64, SHAPE(3), -100);
    for (tern_reduction r = TERN_REDUCE_NONE; r <= TERN_REDUCE_MEAN; r++) {
        reduce_by(t, &a, r);
        check_cross_entropy(t, &a);
        expect_constant(t, a.loss, 0, 0);
        expect_constant(t, a.dlogits, 0, 0);
        expect_constant(t, a.valid_count, 0, 0);
    }
}

TEST(cross_entropy_averages_over_the_valid_labels_of_many_rows) {
    tern_cross_entropy_args a = loss_of(t, normal(t, TERN_F32, SHAPE(t->is_tiny ? 40 : 65537, 7)));
    a.ignore_index = 2;
    reduce_by(t, &a, TERN_REDUCE_MEAN);
    check_cross_entropy(t, &a);
}

TEST(cross_entropy_of_a_bad_label_is_nan_with_one_report) {
    tern_cross_entropy_args a = loss_of(t, normal(t, TERN_F32, SHAPE(6, 7)));
    a.labels = filled(t, TERN_I64, SHAPE(6), VALUES(6, -100, 7, -1, 0x1p32, 0x1p32 - 100));
    t->fault = "tern_cross_entropy";
    check_cross_entropy(t, &a);
    expect_constant(t, sliced(t, a.loss, 0, 2, 6), NAN, 0);
    expect_constant(t, sliced(t, a.dlogits, 0, 2, 6), NAN, 0);
    reduce_by(t, &a, TERN_REDUCE_MEAN);
    check_cross_entropy(t, &a);
    expect_constant(t, a.loss, NAN, 0);
    expect_constant(t, a.valid_count, 5, 0);
}

TEST(smoothed_loss_is_infinite_if_any_class_is_ruled_out) {
    tern_cross_entropy_args a = loss_of(t, constant(t, TERN_F32, SHAPE(3, 128), 0));
    a.labels = constant(t, TERN_I64, SHAPE(3), 5);
    set_element(t, a.logits, 0, -INFINITY), set_element(t, a.logits, 128 + 5, -INFINITY);
    set_element(t, a.logits, 256 + 127, -INFINITY);
    for (int tenths = 1; tenths <= 10; tenths += 9) {
        a.label_smoothing = (float)tenths / 10;
        check_cross_entropy(t, &a);
        expect_constant(t, a.loss, INFINITY, 0);
    }
}

TEST(cross_entropy_reference_gradient_agrees_with_differences) {
    for (int variant = 0; variant < 24; variant++) {
        tern_cross_entropy_args a = loss_of(t, normal(t, TERN_F32, SHAPE(3, 4)));
        set_element(t, a.labels, 1, -100);
        reduce_by(t, &a, (tern_reduction)(variant % 3));
        a.label_smoothing = variant % 2 ? 0.2f : 0, a.dloss = normal_like(t, a.loss);
        if (variant / 6 % 2) a.softcap = 2, a.z_loss = 0.1f;
        if (variant / 6 % 2) a.class_weights = uniform(t, TERN_F32, SHAPE(4), 0.5, 2);
        if (variant / 12)
            a.probabilities = uniform(t, TERN_F32, SHAPE(3, 4), 0, 1), a.labels = NULL;
        reference_call call = {expect_cross_entropy, &a};
        check_by_differences(t, call, (named[]){{"loss", a.dloss}, {0}}, call,
                             (named[]){{"dlogits", a.logits}, {0}});
    }
}

TEST(cross_entropy_refuses_bad_arguments) {
    tern_cross_entropy_args a, good = loss_of(t, normal(t, TERN_F32, SHAPE(3, 7)));
    CHECK_REFUSAL(cross_entropy, a.logits = a.dlogits = blank(t, TERN_F32, SHAPE(3, 0)), "logits");
    CHECK_REFUSAL(cross_entropy, a.labels = normal(t, TERN_F32, SHAPE(3)), "labels");
    CHECK_REFUSAL(cross_entropy, a.labels = sliced(t, good.labels, 0, 0, 2), "labels");
    CHECK_REFUSAL(cross_entropy, a.reduction = TERN_REDUCE_MEAN, "loss");
    CHECK_REFUSAL(cross_entropy, a.reduction = (tern_reduction)3, "reduction");
    CHECK_REFUSAL(cross_entropy, a.label_smoothing = 1.5f, "label_smoothing");
    CHECK_REFUSAL(cross_entropy, a.dloss = normal(t, TERN_F32, SHAPE(2)), "dloss");
    CHECK_REFUSAL(cross_entropy, a.valid_count = blank(t, TERN_F32, SCALAR), "valid_count");
    CHECK_REFUSAL(cross_entropy, a.probabilities = normal_like(t, good.logits), "probabilities");
    CHECK_REFUSAL(cross_entropy, a.class_weights = normal(t, TERN_F32, SHAPE(3)), "class_weights");
}

/* With logits of 0 and log 3, the probabilities are 1/4 and 3/4. */
TEST(weighted_mean_divides_by_the_labels_weights_but_by_the_rows_for_probabilities) {
    tern_cross_entropy_args a =
        loss_of(t, filled(t, TERN_F32, SHAPE(2, 2), VALUES(0, log(3), 0, log(3))));
    a.labels = filled(t, TERN_I64, SHAPE(2), VALUES(0, 1));
    a.class_weights = filled(t, TERN_F32, SHAPE(2), VALUES(2, 6));
    reduce_by(t, &a, TERN_REDUCE_MEAN);
    check_cross_entropy(t, &a);
    double total = 2 * log(4) + 6 * log(4.0 / 3);
    expect_constant(t, a.loss, total / 8, 1e-6);
    a.labels = NULL, a.probabilities = filled(t, TERN_F32, SHAPE(2, 2), VALUES(1, 0, 0, 1));
    check_cross_entropy(t, &a);
    expect_constant(t, a.loss, total / 2, 1e-6);
}

TEST(capped_loss_bounds_huge_logits_and_leaves_a_class_ruled_out) {
    tern_cross_entropy_args a =
        loss_of(t, filled(t, TERN_F32, SHAPE(1, 3), VALUES(-INFINITY, INFINITY, -1e9)));
    a.labels = constant(t, TERN_I64, SHAPE(1), 2), a.softcap = 1, a.z_loss = 0.5f;
    OK(tern_cross_entropy(t->stream, &a));
    double lse = log(exp(1) + exp(-1));
    expect_constant(t, a.loss, lse + 1 + lse * lse / 2, 2e-6);
    expect_constant(t, a.dlogits, 0, 1e-6);
}

FULL_TEST(cross_entropy_takes_every_option_at_any_width) {
    static const int64_t widths[] = {1, 1023, 50257, 131072, 600000};
    for (int i = 0; i < 2 * COUNT(widths); i++) {
        int64_t width = widths[i / 2];
        tern_cross_entropy_args a = loss_of(t, uniform(t, TERN_BF16, SHAPE(3, width), -9, 9));
        a.label_smoothing = 0.1f, a.softcap = 5, a.z_loss = 0.01f, a.dlogits = a.logits;
        a.class_weights = uniform(t, TERN_F32, SHAPE(width), 0.5, 2);
        if (i % 2)
            a.probabilities = uniform(t, TERN_F32, SHAPE(3, width), 0, 2 / (double)width),
            a.labels = NULL;
        check_cross_entropy(t, &a);
        test_end(t);
    }
}

static tern_linear_cross_entropy_args head_of(test_context *t, tern_dtype dtype, int64_t rows,
                                              int64_t width, int64_t classes) {
    tern_linear_cross_entropy_args a = TERN_LINEAR_CROSS_ENTROPY_ARGS_INIT;
    a.x = uniform(t, dtype, SHAPE(rows, width), -1, 1), a.dx = blank_like(t, a.x);
    a.weight = uniform(t, dtype, SHAPE(classes, width), -1, 1), a.dweight = blank_like(t, a.weight);
    a.bias = normal(t, dtype, SHAPE(classes)), a.dbias = blank_like(t, a.bias);
    a.labels = uniform(t, TERN_I64, SHAPE(rows), 0, (double)classes);
    a.loss = blank(t, TERN_F32, SCALAR);
    return a;
}

TEST(linear_loss_is_as_accurate_in_many_chunks_as_in_one) {
    tern_linear_cross_entropy_args a = head_of(t, TERN_BF16, t->is_tiny ? 12 : 240, 16, 40);
    a.dweight = normal_like(t, a.weight), a.dbias = normal_like(t, a.bias);
    a.reduction = TERN_REDUCE_SUM;
    static const int64_t counts[] = {1, 4, 240};
    for (int i = 0; i < 2 * COUNT(counts); i++) {
        a.chunk_rows = (a.x->shape[0] - 1) / counts[i / 2] + 1, a.accumulate = i % 2;
        check_linear_cross_entropy(t, &a);
    }
}

TEST(linear_loss_of_no_rows_is_zero_as_are_its_gradients) {
    tern_linear_cross_entropy_args a = head_of(t, TERN_F32, 0, 8, 5);
    check_linear_cross_entropy(t, &a);
    expect_constant(t, a.loss, 0, 0);
    expect_constant(t, a.dweight, 0, 0);
    expect_constant(t, a.dbias, 0, 0);
}

/* The logits are so many that the parts of a large chip's split products are small beside them. */
TEST(linear_loss_never_holds_all_the_logits) {
    tern_stream *stream;
    OK(tern_stream_create(device, &stream));
    test_context dry = test_begin(stream);
    dry.is_dry = true;
    int64_t words = t->is_tiny ? 4096 : 16384;
    tern_linear_cross_entropy_args a = head_of(&dry, TERN_BF16, 8192, 64, words);
    check_linear_cross_entropy(&dry, &a);
    size_t bytes = tern_stream_scratch_needed(stream), all = (size_t)words * 8192 * 2;
    test_end(&dry);
    tern_stream_destroy(stream);
    assert_in_range(bytes, all / 2, all * 3 / 4);
}

TEST(linear_loss_reference_gradients_agree_with_differences) {
    tern_linear_cross_entropy_args a = head_of(t, TERN_F32, 3, 2, 4);
    a.softcap = 2, a.z_loss = 0.1f, a.dloss = normal_like(t, a.loss);
    reference_call call = {expect_linear_cross_entropy, &a};
    check_by_differences(t, call, (named[]){{"loss", a.dloss}, {0}}, call,
                         (named[]){{"dx", a.x}, {"dweight", a.weight}, {"dbias", a.bias}, {0}});
}

TEST(linear_loss_refuses_bad_arguments) {
    tern_linear_cross_entropy_args a, good = head_of(t, TERN_F32, 3, 2, 4);
    CHECK_REFUSAL(linear_cross_entropy, a.weight = transposed(t, good.weight, 0, 1), "weight");
    CHECK_REFUSAL(linear_cross_entropy, a.weight = blank(t, TERN_F16, SHAPE(4, 2)), "weight");
    CHECK_REFUSAL(linear_cross_entropy, a.labels = sliced(t, good.labels, 0, 0, 2), "labels");
    CHECK_REFUSAL(linear_cross_entropy, a.dx = good.x, "dx");
    CHECK_REFUSAL(linear_cross_entropy, a.chunk_rows = -1, "chunk_rows");
}
