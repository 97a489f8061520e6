/* Packed data is the library's own, so packing and unpacking are checked together. */
#include "reference/gemm/packed.h"

#include "reference/shapes.h"

#include <math.h>

const double *ref_unpacked(ref_pass *pass, const tern_packed_weight *w) {
    if (pass->is_plain) return ref_input(pass, NULL).values;
    tern_stream *stream = ref_stream(pass);
    int64_t shape[] = {w->data->shape[0], w->outputs, w->inputs};
    tern_tensor weights;
    ref_must(tern_tensor_create(tern_stream_device(stream), TERN_F32, w->data->rank + 1,
                                shape + 2 - w->data->rank, &weights));
    tern_unpack_weight_args unpack = TERN_UNPACK_WEIGHT_ARGS_INIT;
    unpack.packed = w, unpack.out = &weights;
    ref_must(tern_unpack_weight(stream, &unpack));
    const double *values = ref_input(pass, &weights).values;
    tern_buffer_destroy(weights.buffer);
    return values;
}

REFERENCE(pack_weight, tern_pack_weight_args) { ref_opaque_output(pass, a->packed->data); }

/* A checkpoint's matrices. Turned, they have outputs along their columns. */
typedef struct {
    ref_array array;
    bool is_turned;
} table;

static double entry(table t, int64_t matrix, int64_t output, int64_t other) {
    const int64_t *sizes = t.array.shape + t.array.rank - 2;
    return t.array.values[matrix * sizes[0] * sizes[1] +
                          (t.is_turned ? other * sizes[1] + output : output * sizes[1] + other)];
}

/* Of a plain scale or zero point. */
static int64_t row_for(table t, const tern_packed_weight *w, int64_t output) {
    return t.is_turned || t.array.shape[t.array.rank - 2] == w->outputs ? output
           : t.array.shape[t.array.rank - 2] == 1                       ? 0
                                                                        : output / 128;
}

static int field_of(double word, int64_t index, int bits, tern_weight_layout layout) {
    static const int awq_outputs[] = {0, 2, 4, 6, 1, 3, 5, 7};
    int place = (int)(index % (32 / bits));
    for (int i = 0; layout == TERN_AWQ && i < 8; i++)
        if (awq_outputs[i] == index % 8) place = i;
    return (int)((uint32_t)(int64_t)word >> place * bits) & ((1 << bits) - 1);
}

typedef struct {
    const tern_unpack_weight_args *unpack;
    const tern_pack_weight_args *pack;
} round_trip;

static void unpack_reference(ref_pass *pass, const void *args) {
    const tern_pack_weight_args *a = ((const round_trip *)args)->pack;
    const tern_tensor *tensor = ((const round_trip *)args)->unpack->out;
    const tern_packed_weight *w = a->packed;
    bool is_turned = a->layout >= TERN_GPTQ, is_plain = a->layout == TERN_PLAIN_WEIGHT;
    table values = {ref_input(pass, a->values), is_turned};
    table scales = {ref_input(pass, a->scale), is_turned};
    table zeros = {ref_input(pass, a->zero_point), is_turned};
    const double *groups = ref_input(pass, a->group_index).values;
    int bits = w->kind == TERN_INT4_WEIGHT ? 4 : 8, in_word = 32 / bits, middle = 1 << (bits - 1);
    double fold = w->kind == TERN_FP8_WEIGHT ? 256 : 1, *out = ref_output(pass, "out", tensor);
    ref_allow_no_error(pass);
    for (int64_t i = 0; i < ref_count(tensor); i++) {
        int64_t k = i % w->inputs, n = i / w->inputs % w->outputs, g = i / w->inputs / w->outputs;
        int64_t group = groups ? (int64_t)groups[k] : w->group ? k / w->group : 0;
        double value =
            is_plain ? entry(values, g, n, k)
            : a->layout == TERN_AWQ
                ? field_of(entry(values, g, n / 8, k), n, bits, a->layout) - middle
                : field_of(entry(values, g, n, k / in_word), k, bits, a->layout) - middle;
        double zero = 0;
        if (a->zero_point && is_plain) zero = entry(zeros, g, row_for(zeros, w, n), group);
        if (a->zero_point && !is_plain) {
            double word = entry(zeros, g, n / in_word, group);
            for (int field = 0; a->layout == TERN_GPTQ && field < in_word; field++)
                word += ldexp(1, field * bits);
            zero = field_of(word, n, bits, a->layout) - middle;
        }
        double scale =
            ref_round(w->dtype, entry(scales, g, row_for(scales, w, n), group) * fold) / fold;
        out[i] = tern_dtype_size(tensor->dtype) == 1
                     ? value
                     : ref_round(tensor->dtype, ref_round(w->dtype, (value - zero) * scale));
    }
}

ref_expectation *ref_expect_unpack_weight(tern_stream *stream, const tern_unpack_weight_args *args,
                                          const tern_pack_weight_args *made_by) {
    return ref_expect(stream, unpack_reference, &(round_trip){args, made_by});
}
