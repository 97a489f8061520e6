#include "tests/cases/gemm/weights.h"
#include "tests/suite/full.h"

/* Of int4 in bf16, with one group. */
static tern_pack_weight_args packing_of(test_context *t, tern_packed_weight *w, int64_t n,
                                        int64_t k, bool has_zero_points) {
    t->layout = DENSE;
    *w = (tern_packed_weight)TERN_PACKED_WEIGHT_INIT;
    w->outputs = n, w->inputs = k, w->kind = TERN_INT4_WEIGHT, w->dtype = TERN_BF16;
    w->has_zero_points = has_zero_points, w->data = blank_packed_data(t, w, 0);
    tern_pack_weight_args a = TERN_PACK_WEIGHT_ARGS_INIT;
    a.packed = w, a.values = uniform(t, TERN_I8, SHAPE(n, k), -8, 8);
    a.scale = constant(t, TERN_F32, SHAPE(n, 1), 0.5);
    return a;
}

static void expect_weights(test_context *t, const tern_pack_weight_args *a, const double *weights) {
    const tern_tensor *out = blank(t, TERN_F32, SHAPE(a->packed->outputs, a->packed->inputs));
    check_pack_weight(t, a), check_unpack_weight(t, a, out);
    expect_values(t, out, weights, 0);
}

TEST(packed_weights_from_known_words_of_each_layout) {
    tern_packed_weight w;
    tern_pack_weight_args a = packing_of(t, &w, 1, 8, false);
    a.layout = TERN_COMPRESSED_TENSORS, a.values = constant(t, TERN_I32, SHAPE(1, 1), 0x7654f210);
    expect_weights(t, &a, VALUES(-4, -3.5, -3, 3.5, -2, -1.5, -1, -0.5));

    a = packing_of(t, &w, 1, 8, true);
    a.layout = TERN_GPTQ, a.values = constant(t, TERN_I32, SHAPE(1, 1), 0x7654f210);
    a.zero_point = constant(t, TERN_I32, SHAPE(1, 1), 1);
    expect_weights(t, &a, VALUES(-1, -0.5, 0, 6.5, 1, 1.5, 2, 2.5));

    /* Zero points of 0 and 3, as GPTQModel writes them. */
    a = packing_of(t, &w, 2, 1, true);
    a.layout = TERN_GPTQ, a.values = constant(t, TERN_I32, SHAPE(1, 2), 4);
    a.scale = constant(t, TERN_F16, SHAPE(1, 2), 1),
    a.zero_point = constant(t, TERN_I32, SHAPE(1, 1), 0x30 - 0x11);
    expect_weights(t, &a, VALUES(4, 1));

    a = packing_of(t, &w, 8, 1, true);
    a.layout = TERN_AWQ, a.values = constant(t, TERN_I32, SHAPE(1, 1), 0x75316420);
    a.scale = constant(t, TERN_F16, SHAPE(1, 8), 1),
    a.zero_point = constant(t, TERN_I32, SHAPE(1, 1), 0x90);
    expect_weights(t, &a, VALUES(0, 1, -7, 3, 4, 5, 6, 7));
}

TEST(packed_weights_keep_every_8_bit_value) {
    double codes[256];
    for (int i = 0; i < 4; i++) {
        tern_packed_weight w;
        tern_pack_weight_args a = packing_of(t, &w, 2, 128, false);
        w.kind = i / 2 ? TERN_FP8_WEIGHT : TERN_INT8_WEIGHT, w.dtype = i % 2 ? TERN_F16 : TERN_BF16;
        w.data = blank_packed_data(t, &w, 0);
        for (int code = 0; code < 256; code++) codes[code] = i / 2 && code % 128 == 127 ? 0 : code;
        tern_tensor *values = filled(t, TERN_U8, SHAPE(2, 128), codes);
        values->dtype = i / 2 ? TERN_E4M3 : TERN_I8;
        a.values = values, a.scale = constant(t, TERN_F32, SHAPE(1, 1), 1);
        expect_weights(t, &a, values_of(t, values));
    }
}

TEST(packing_reports_values_out_of_range_and_uneven_groups) {
    tern_packed_weight w;
    tern_pack_weight_args a = packing_of(t, &w, 4, 64, false);
    set_element(t, a.values, 70, 8);
    t->fault = "out of range";
    check_pack_weight(t, &a);

    a = packing_of(t, &w, 4, 64, false);
    w.group = 32, w.is_reordered = 1, w.data = blank_packed_data(t, &w, 0);
    a.scale = constant(t, TERN_F32, SHAPE(4, 2), 1),
    a.group_index = constant(t, TERN_I32, SHAPE(64), 0);
    t->fault = "group_index";
    check_pack_weight(t, &a);
}

/* How large a scale may be depends on the target. None may silently give NaN. */
TEST(packing_keeps_a_huge_scale_or_reports_it) {
    const struct {
        tern_weight_kind kind;
        tern_dtype dtype;
        double sure, huge;
    } limits[] = {{TERN_INT4_WEIGHT, TERN_BF16, 0x1p18, -0x1p19},
                  {TERN_FP8_WEIGHT, TERN_BF16, 0x1p31, 0x1p32},
                  {TERN_FP8_WEIGHT, TERN_F16, 128, 256}};
    for (int i = 0; i < 2 * COUNT(limits); i++) {
        tern_packed_weight w;
        tern_pack_weight_args a = packing_of(t, &w, 1, 4, false);
        double scale = i % 2 ? limits[i / 2].huge : limits[i / 2].sure;
        w.kind = limits[i / 2].kind, w.dtype = limits[i / 2].dtype;
        w.data = blank_packed_data(t, &w, 0);
        a.values = filled(t, w.kind == TERN_FP8_WEIGHT ? TERN_E4M3 : TERN_I8, SHAPE(1, 4),
                          VALUES(0, 1, -2, 7));
        a.scale = constant(t, TERN_F32, SHAPE(1, 1), scale);
        OK(tern_pack_weight(t->stream, &a));
        if (i % 2 && tern_stream_wait(t->stream) == TERN_ERROR_DEVICE_DATA) continue;
        expect_weights(t, &a, VALUES(0, scale, -2 * scale, 7 * scale));
    }
}

TEST(packing_refuses_wrong_groups_and_shapes) {
    tern_packed_weight w;
    tern_pack_weight_args good = packing_of(t, &w, 4, 96, false), a;
    CHECK_REFUSAL(pack_weight, a.scale = constant(t, TERN_F32, SHAPE(4, 3), 1), "scale");
    CHECK_REFUSAL(pack_weight, a.values = constant(t, TERN_I8, SHAPE(96, 4), 1), "values");
    CHECK_REFUSAL(pack_weight, a.layout = TERN_GPTQ, "values");
    CHECK_REFUSAL(pack_weight, a.zero_point = a.values, "zero_point");
    CHECK_REFUSAL(pack_weight, w.group = 48, "group");
    CHECK_REFUSAL(pack_weight, w.group = 32, "data");
}

TEST(gemm_refuses_a_packed_weight_that_does_not_fit) {
    tern_gemm_args good = TERN_GEMM_ARGS_INIT, a;
    good.a = normal(t, TERN_BF16, SHAPE(2, 8)), good.out = blank(t, TERN_BF16, SHAPE(2, 4));
    good.packed_b = any_packed_weight(t, TERN_BF16, 0, 4, 8);
    CHECK_REFUSAL(gemm, a.a = normal(t, TERN_F16, SHAPE(2, 8)), "packed_b");
    CHECK_REFUSAL(gemm, a.a = normal(t, TERN_BF16, SHAPE(2, 4)), "packed_b");
    CHECK_REFUSAL(gemm, a.b = normal(t, TERN_BF16, SHAPE(8, 4)), "packed_b");
}

TEST(gemm_gathers_for_a_reordered_weight_over_any_leading_axes) {
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    t->layout = DENSE;
    do a.packed_b = any_packed_weight(t, TERN_BF16, 0, 40, 64);
    while (!a.packed_b->is_reordered);
    a.a = normal(t, TERN_BF16, SHAPE(2, 1, 2, 1, 3, 64));
    a.out = blank(t, TERN_BF16, SHAPE(2, 3, 2, 2, 3, 40));
    check_gemm(t, &a);
}

TEST(gemm_of_one_row_and_a_packed_weight_of_many_outputs) {
    if (t->is_tiny) skip();
    tern_packed_weight w;
    tern_pack_weight_args pack = packing_of(t, &w, 20000, 8, false);
    OK(tern_pack_weight(t->stream, &pack));
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.a = normal(t, TERN_BF16, SHAPE(1, 8)), a.packed_b = &w,
    a.out = blank(t, TERN_BF16, SHAPE(1, 20000));
    check_gemm(t, &a);
}

FULL_TEST(gemm_with_a_packed_weight_candidates_agree) {
    for (int candidate = 1; candidate < 70; candidate += 1 + candidate / 8, test_end(t)) {
        tern_gemm_args a = TERN_GEMM_ARGS_INIT;
        a.a = uniform(t, TERN_BF16, SHAPE(150, 600), -1, 1),
        a.out = blank(t, TERN_BF16, SHAPE(150, 330));
        a.packed_b = any_packed_weight(t, TERN_BF16, 0, 330, 600);
        OK(tern_stream_set_candidate(t->stream, candidate));
        check_gemm(t, &a);
        OK(tern_stream_set_candidate(t->stream, 0));
    }
}
