#include "tests/suite/full.h"
#include "tests/support/differences.h"

static tern_copy_args copy_of(test_context *t, const tern_tensor *x, tern_dtype dtype) {
    tern_copy_args a = TERN_COPY_ARGS_INIT;
    a.x = x, a.out = blank(t, dtype, x->rank, x->shape);
    return a;
}

static void expect_conversion(test_context *t, tern_dtype from, tern_dtype to,
                              const double given[8], const double expected[8]) {
    tern_copy_args a = copy_of(t, filled(t, from, SHAPE(8), given), to);
    check_copy(t, &a);
    expect_values(t, a.out, expected, 0);
}

TEST(copy_to_a_float_rounds_to_nearest_even) {
    expect_conversion(t, TERN_F32, TERN_BF16,
                      VALUES(257, 259, 257.01, -259, 3.4e38, 0x1p-133, -INFINITY, NAN),
                      VALUES(256, 260, 258, -260, INFINITY, 0x1p-133, -INFINITY, NAN));
    expect_conversion(t, TERN_F32, TERN_F16,
                      VALUES(2049, 2051, 65519, 65520, 0x1p-25, 0x3p-25, -1e30, NAN),
                      VALUES(2048, 2052, 65504, INFINITY, 0, 0x1p-23, -INFINITY, NAN));
}

TEST(copy_to_fp8_rounds_to_nearest_even_and_saturates) {
    expect_conversion(t, TERN_F32, TERN_E4M3,
                      VALUES(17, 19, 0x1p-10, -0x3p-10, 0x1fp-11, 500, -INFINITY, NAN),
                      VALUES(16, 20, 0, -0x1p-8, 0x1p-6, 448, -448, NAN));
    expect_conversion(t, TERN_F32, TERN_E5M2,
                      VALUES(9, 11, 0x1p-17, -0x3p-17, 0xfp-18, 65000, -INFINITY, NAN),
                      VALUES(8, 12, 0, -0x1p-15, 0x1p-14, 57344, -57344, NAN));
}

TEST(copy_takes_every_fp8_there_and_back) {
    double codes[256];
    for (int i = 0; i < COUNT(codes); i++) codes[i] = i;
    tern_tensor *x = filled(t, TERN_U8, SHAPE(16, 16), codes);
    for (x->dtype = TERN_E4M3; x->dtype <= TERN_E5M2; x->dtype++) {
        tern_copy_args there = copy_of(t, x, TERN_F32), back = copy_of(t, there.out, x->dtype),
                       turned = copy_of(t, transposed(t, x, 0, 1), x->dtype);
        check_copy(t, &there), check_copy(t, &back), check_copy(t, &turned);
    }
}

/* The first value is just over a tie in bf16, and f32 rounds it onto the tie. */
TEST(copy_from_an_integer_goes_through_f32) {
    expect_conversion(t, TERN_I64, TERN_BF16,
                      VALUES(0x1p40 + 0x1p32 + 1, 257, 259, -259, 0, 1, -0x1p63, 0x1p62),
                      VALUES(0x1p40, 256, 260, -260, 0, 1, -0x1p63, 0x1p62));
}

TEST(copy_to_an_integer_truncates_and_saturates) {
    expect_conversion(t, TERN_F32, TERN_I32,
                      VALUES(2.9, -2.9, -0.5, 0x1p31, -3e9, INFINITY, -INFINITY, NAN),
                      VALUES(2, -2, 0, INT32_MAX, INT32_MIN, INT32_MAX, INT32_MIN, 0));
    const double given[] = {2.9, -2.9, 127.5, 255.5, -128.5, INFINITY, -INFINITY, NAN};
    expect_conversion(t, TERN_F32, TERN_I8, given, VALUES(2, -2, 127, 127, -128, 127, -128, 0));
    expect_conversion(t, TERN_F32, TERN_U8, given, VALUES(2, 0, 127, 255, 0, 255, 0, 0));
}

TEST(copy_between_integers_wraps) {
    expect_conversion(t, TERN_I8, TERN_U8, VALUES(0, 1, -1, 127, -128, 5, -5, 64),
                      VALUES(0, 1, 255, 127, 128, 5, 251, 64));
    expect_conversion(t, TERN_I32, TERN_I8, VALUES(128, 255, 256, -129, 1000, -1, 0, 127),
                      VALUES(-128, -1, 0, 127, -24, -1, 0, 127));
    expect_conversion(
        t, TERN_I64, TERN_I32,
        VALUES(0x1p31, 0x1p32 + 5, -0x1p32 - 5, 0x1p24 + 1, -1, 0, -0x1p63, -0x1p31 - 1),
        VALUES(INT32_MIN, 5, -5, 0x1p24 + 1, -1, 0, 0, INT32_MAX));
}

TEST(copy_to_bool_gives_1_for_all_but_zero) {
    tern_copy_args a = copy_of(
        t, filled(t, TERN_F32, SHAPE(8), VALUES(0, -0.0, 0.25, -3, 256, 1e-40, INFINITY, NAN)),
        TERN_BOOL);
    check_copy(t, &a);
    uint8_t got[8];
    OK(tern_download(t->stream, got, a.out->buffer, a.out->offset, sizeof got));
    OK(tern_stream_wait(t->stream));
    assert_memory_equal(got, ((uint8_t[]){0, 0, 1, 1, 1, 1, 1, 1}), sizeof got);
}

TEST(copy_of_i64_keeps_all_64_bits) {
    int64_t given[8] = {INT64_MAX, INT64_MIN + 1, ((int64_t)1 << 53) + 1, -1}, got[8];
    tern_copy_args a = copy_of(t, plain(t, TERN_I64, 8, NULL), TERN_I64);
    OK(tern_upload(t->stream, a.x->buffer, 0, given, sizeof given));
    OK(tern_copy(t->stream, &a));
    OK(tern_download(t->stream, got, a.out->buffer, a.out->offset, sizeof got));
    OK(tern_stream_wait(t->stream));
    assert_memory_equal(got, given, sizeof got);
}

static const double edges[] = {0,
                               -0.0,
                               1,
                               -1,
                               0.5,
                               -2.5,
                               255,
                               256,
                               257,
                               259,
                               2049,
                               2051,
                               65519,
                               65520,
                               0x1p-25,
                               0x3p-25,
                               1e-40,
                               0x1p24 + 1,
                               0x1p24 + 0x1p16 + 1,
                               INT32_MAX,
                               INT32_MIN,
                               0x1p31,
                               0x1p32,
                               0x1p32 + 5,
                               -0x1p40,
                               0x1p62,
                               -0x1p63,
                               0x1p63,
                               3.4e38,
                               INFINITY,
                               -INFINITY,
                               NAN};

static bool can_take(tern_dtype dtype, double x) {
    double limit = dtype == TERN_I32 ? 0x1p31 : 0x1p63;
    return ref_is_float(dtype) || dtype == TERN_BOOL || (x >= -limit && x < limit);
}

FULL_TEST(copy_converts_edge_cases_between_every_pair_of_dtypes) {
    for (tern_dtype from = TERN_F32; from <= LAST_DTYPE; from++, test_end(t)) {
        tern_tensor *x = constant(t, from, SHAPE(COUNT(edges)), 0);
        for (int i = 0; i < COUNT(edges); i++)
            if (can_take(from, edges[i])) set_element(t, x, i, edges[i]);
        /* A blank bool is a byte of 255, which must count as 1. */
        for (tern_dtype to = TERN_F32; to <= LAST_DTYPE; to++)
            for (int is_blank = 0; is_blank < 2; is_blank++) {
                tern_copy_args a = copy_of(t, is_blank ? blank_like(t, x) : x, to);
                check_copy(t, &a);
            }
    }
}

FULL_TEST(fill_converts_edge_cases_to_every_dtype) {
    for (tern_dtype dtype = TERN_F32; dtype <= LAST_DTYPE; dtype++)
        for (int i = 0; i < COUNT(edges); i++, test_end(t)) {
            tern_fill_args a = TERN_FILL_ARGS_INIT;
            a.out = constant(t, dtype, SHAPE(8), 7), a.value = edges[i];
            check_fill(t, &a);
        }
}

FULL_TEST(copy_transposes_sizes_around_a_tile) {
    static const int64_t sides[] = {1, 2, 63, 64, 65, 128, 200};
    for (int i = 0; i < COUNT(sides); i++)
        for (int j = 0; j < COUNT(sides); j++, test_end(t)) {
            tern_copy_args a =
                copy_of(t, transposed(t, normal(t, TERN_BF16, SHAPE(2, sides[i], sides[j])), 1, 2),
                        TERN_BF16);
            check_copy(t, &a);
        }
}

static tern_concatenate_args small_concatenate(test_context *t, tern_tensor parts[3]) {
    parts[0] = *filled(t, TERN_F32, SHAPE(2, 1), VALUES(1, 4));
    parts[1] = *blank(t, TERN_F32, SHAPE(2, 0));
    parts[2] = *filled(t, TERN_F32, SHAPE(2, 2), VALUES(2, 3, 5, 6));
    tern_concatenate_args a = TERN_CONCATENATE_ARGS_INIT;
    a.parts = parts, a.count = 3, a.axis = -1, a.out = blank(t, TERN_F32, SHAPE(2, 3));
    return a;
}

static tern_concatenate_backward_args backward_of(test_context *t, const tern_concatenate_args *a,
                                                  tern_tensor *dparts) {
    for (int i = 0; i < a->count; i++) dparts[i] = *blank_like(t, &a->parts[i]);
    tern_concatenate_backward_args b = TERN_CONCATENATE_BACKWARD_ARGS_INIT;
    b.dout = normal_like(t, a->out), b.dparts = dparts, b.count = a->count, b.axis = a->axis;
    return b;
}

TEST(concatenate_joins_parts_in_order_and_passes_over_empty_ones) {
    tern_tensor parts[3];
    tern_concatenate_args a = small_concatenate(t, parts);
    check_concatenate(t, &a);
    expect_values(t, a.out, VALUES(1, 2, 3, 4, 5, 6), 0);
}

FULL_TEST(concatenate_joins_20_parts_on_each_axis_and_splits_them_again) {
    tern_tensor parts[20], dparts[20];
    for (int axis = 0; axis < 3; axis++, test_end(t)) {
        int64_t shape[] = {3, 5, 16}, total = 0;
        for (int i = 0; i < COUNT(parts); i++) {
            total += shape[axis] = i % 4 * 8;
            parts[i] = *normal(t, TERN_BF16, 3, shape);
        }
        shape[axis] = total;
        tern_concatenate_args a = TERN_CONCATENATE_ARGS_INIT;
        a.parts = parts, a.count = COUNT(parts), a.axis = axis,
        a.out = blank(t, TERN_BF16, 3, shape);
        check_concatenate(t, &a);
        tern_concatenate_backward_args b = backward_of(t, &a, dparts);
        check_concatenate_backward(t, &b);
    }
}

/* All gradients have one name, which finds the first; so each part takes a turn at being first. */
TEST(concatenate_backward_reference_agrees_with_differences) {
    tern_tensor parts[3], dparts[3];
    tern_concatenate_args a = small_concatenate(t, parts);
    for (int turn = 0; turn < 2; turn++) {
        tern_concatenate_backward_args b = backward_of(t, &a, dparts);
        check_by_differences(
            t, (reference_call){expect_concatenate, &a}, (named[]){{"out", b.dout}, {0}},
            (reference_call){expect_concatenate_backward, &b}, (named[]){{"dparts", parts}, {0}});
        tern_tensor first = parts[0];
        parts[0] = parts[2], parts[2] = first;
    }
}

TEST(fill_refuses_bad_arguments) {
    tern_fill_args a, good = TERN_FILL_ARGS_INIT;
    CHECK_REFUSAL(fill, a.out = NULL, "out");
    CHECK_REFUSAL(fill, a.out = broadcast(t, blank(t, TERN_F32, SCALAR), SHAPE(4)), "out");
}

TEST(copy_refuses_bad_arguments) {
    tern_copy_args a, good = copy_of(t, normal(t, TERN_F32, SHAPE(4, 4)), TERN_F32);
    CHECK_REFUSAL(copy, a.x = NULL, "x");
    CHECK_REFUSAL(copy, a.x = normal(t, TERN_F32, SHAPE(16)), "x");
    CHECK_REFUSAL(copy, a.out = transposed(t, good.x, 0, 1), "out");
}

TEST(concatenate_refuses_bad_arguments) {
    tern_tensor parts[3];
    tern_concatenate_args a, good = small_concatenate(t, parts);
    CHECK_REFUSAL(concatenate, a.parts = NULL, "parts");
    CHECK_REFUSAL(concatenate, a.count = -1, "count");
    CHECK_REFUSAL(concatenate, a.axis = 2, "axis");
    CHECK_REFUSAL(concatenate, a.axis = -3, "axis");
    CHECK_REFUSAL(concatenate, a.count = 2, "parts");
    CHECK_REFUSAL(concatenate, parts[2] = *normal(t, TERN_F32, SHAPE(3, 2)), "parts");
    CHECK_REFUSAL(concatenate, parts[2] = *sliced(t, good.out, 1, 0, 2), "parts");
}

TEST(concatenate_backward_refuses_bad_arguments) {
    tern_tensor parts[3], dparts[3];
    tern_concatenate_args forward = small_concatenate(t, parts);
    tern_concatenate_backward_args a, good = backward_of(t, &forward, dparts);
    CHECK_REFUSAL(concatenate_backward, a.dout = NULL, "dout");
    CHECK_REFUSAL(concatenate_backward, a.axis = 0, "dparts");
    CHECK_REFUSAL(concatenate_backward, dparts[2] = *sliced(t, good.dout, 1, 0, 2), "dparts");
}
