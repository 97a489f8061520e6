#include "tests/cases/gemm/weights.h"

#include "tests/support/memory.h"

tern_tensor *blank_packed_data(test_context *t, const tern_packed_weight *weight, int64_t count) {
    int64_t bytes = 0;
    OK(tern_packed_bytes(weight, &bytes));
    layout was = t->layout;
    t->layout = DENSE;
    tern_tensor *data =
        count ? blank(t, TERN_U8, SHAPE(count, bytes)) : blank(t, TERN_U8, SHAPE(bytes));
    t->layout = was;
    return data;
}

typedef struct {
    tern_unpack_weight_args args;
    const tern_pack_weight_args *made_by;
} unpacking;

static tern_status call_unpack(tern_stream *stream, const void *args) {
    return tern_unpack_weight(stream, args);
}

static ref_expectation *expect_unpack(tern_stream *stream, const void *args) {
    return ref_expect_unpack_weight(stream, args, ((const unpacking *)args)->made_by);
}

void check_unpack_weight(test_context *t, const tern_pack_weight_args *made_by,
                         const tern_tensor *out) {
    unpacking u = {TERN_UNPACK_WEIGHT_ARGS_INIT, made_by};
    u.args.packed = made_by->packed, u.args.out = out;
    test_check(t, (test_op){call_unpack, expect_unpack}, &u);
}

/* [rows, columns] for each weight, or with `is_turned` the reverse. */
static form matrices(tern_dtype dtype, int64_t count, int64_t rows, int64_t columns,
                     bool is_turned) {
    form f = {dtype, count > 0, {count}};
    f.shape[f.rank++] = is_turned ? columns : rows;
    f.shape[f.rank++] = is_turned ? rows : columns;
    return f;
}

static const tern_tensor *any_codes(test_context *t, const tern_packed_weight *w, form f) {
    double reach = f.dtype == TERN_I32 ? 0x1p31 : w->kind == TERN_INT4_WEIGHT ? 8 : 128;
    return uniform(t, f.dtype, f.rank, f.shape, -reach, reach);
}

static const tern_tensor *any_group_index(test_context *t, int64_t inputs, int64_t group) {
    double *groups = temporary(t, inputs);
    for (int64_t k = 0; k < inputs; k++) {
        int64_t other = pick(t, 0, k), next = k / group;
        groups[k] = groups[other], groups[other] = (double)next;
    }
    return filled(t, any_index(t), SHAPE(inputs), groups);
}

static int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

static tern_packed_weight any_kind(test_context *t, tern_dtype dtype, int64_t count,
                                   int64_t outputs, int64_t inputs) {
    tern_packed_weight kind = TERN_PACKED_WEIGHT_INIT, *w = &kind;
    w->outputs = outputs, w->inputs = inputs, w->dtype = dtype;
    w->kind = (tern_weight_kind)ONE_OF(t, TERN_INT4_WEIGHT, TERN_INT4_WEIGHT, TERN_INT8_WEIGHT,
                                       TERN_FP8_WEIGHT);
    w->group = ONE_OF(t, 0, 32, 64, 96, 128, 256);
    w->has_zero_points = w->kind != TERN_FP8_WEIGHT && chance(t, 60);
    w->is_reordered = !count && chance(t, 25);
    return kind;
}

static tern_pack_weight_args pack_any(test_context *t, tern_packed_weight kind, int64_t count) {
    tern_packed_weight *w = memcpy(test_allocate(t, sizeof kind), &kind, sizeof kind);
    int64_t outputs = w->outputs, inputs = w->inputs;
    w->data = blank_packed_data(t, w, count);

    tern_pack_weight_args a = TERN_PACK_WEIGHT_ARGS_INIT;
    a.packed = w;
    if (w->kind != TERN_FP8_WEIGHT)
        a.layout =
            (tern_weight_layout)pick(t, 0, w->kind == TERN_INT4_WEIGHT ? TERN_AWQ : TERN_GPTQ_V2);
    bool is_plain = a.layout == TERN_PLAIN_WEIGHT, is_turned = a.layout >= TERN_GPTQ;
    tern_dtype codes = !is_plain ? TERN_I32 : w->kind == TERN_FP8_WEIGHT ? TERN_E4M3 : TERN_I8;
    int64_t in_word = is_plain ? 1 : w->kind == TERN_INT4_WEIGHT ? 8 : 4;
    int64_t group = w->group ? w->group : inputs, groups = divide_up(inputs, group);
    int64_t rows = is_plain ? ONE_OF(t, outputs, outputs, 1, divide_up(outputs, 128)) : outputs;
    a.values =
        any_codes(t, w,
                  a.layout == TERN_AWQ
                      ? matrices(codes, count, divide_up(outputs, 8), inputs, true)
                      : matrices(codes, count, outputs, divide_up(inputs, in_word), is_turned));
    form scale = matrices(any_float(t), count, rows, groups, is_turned);
    double size = w->kind == TERN_INT4_WEIGHT ? 0.04 : 0.002;
    a.scale = uniform(t, scale.dtype, scale.rank, scale.shape, size / 4, size);
    if (w->has_zero_points)
        a.zero_point =
            any_codes(t, w, matrices(codes, count, divide_up(rows, in_word), groups, is_turned));
    if (w->is_reordered) a.group_index = any_group_index(t, inputs, group);
    check_pack_weight(t, &a);
    return a;
}

const tern_packed_weight *any_packed_weight(test_context *t, tern_dtype dtype, int64_t count,
                                            int64_t outputs, int64_t inputs) {
    tern_pack_weight_args a = pack_any(t, any_kind(t, dtype, count, outputs, inputs), count);
    const tern_packed_weight *w = a.packed;
    tern_dtype plain = w->kind == TERN_FP8_WEIGHT ? TERN_E4M3 : TERN_I8;
    form out = matrices((tern_dtype)ONE_OF(t, plain, dtype, dtype, TERN_F32), count, outputs,
                        inputs, false);
    check_unpack_weight(t, &a, blank(t, out.dtype, out.rank, out.shape));
    return w;
}

const tern_packed_weight *packed_weight_like(test_context *t, const tern_packed_weight *weight) {
    return pack_any(t, *weight, 0).packed;
}

/* The fault tests take a case for its last call's, so some end with the packing. */
void random_packing(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    tern_dtype dtype = (tern_dtype)pick(t, TERN_F16, TERN_BF16);
    int64_t most = t->is_tiny ? 40 : 300, count = ONE_OF(t, 0, 0, 1, 3);
    int64_t outputs = pick(t, 1, most), inputs = pick(t, 1, most);
    if (seed % 8 == 7)
        pack_any(t, any_kind(t, dtype, count, outputs, inputs), count);
    else
        any_packed_weight(t, dtype, count, outputs, inputs);
}
