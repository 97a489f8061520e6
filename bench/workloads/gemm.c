/* Matrix products. A name such as gemm_2048x768x3072_nt gives M, N and K, and then how A and B lie:
 * n is row-major, and t is its transpose. */
#include "bench/harness/fixture.h"
#include "bench/workloads/families.h"

#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW_SIZE = 12 };

static const tern_tensor *transposed(fixture *fx, const tern_tensor *x) {
    return fixture_move_axis(fx, x, 0, 1);
}

static const tern_tensor *factor(fixture *fx, int64_t rows, int64_t columns,
                                 const char *is_transposed) {
    tern_dtype dtype = (tern_dtype)fixture_parameter(fx, "dtype");
    return fixture_parameter(fx, is_transposed)
               ? transposed(fx, fixture_input(fx, dtype, SHAPE(columns, rows)))
               : fixture_input(fx, dtype, SHAPE(rows, columns));
}

static void *set_up(fixture *fx) {
    int64_t m = fixture_parameter(fx, "m"), n = fixture_parameter(fx, "n"),
            k = fixture_parameter(fx, "k");
    tern_gemm_args args = TERN_GEMM_ARGS_INIT;
    args.a = factor(fx, m, k, "a_transposed"), args.b = factor(fx, k, n, "b_transposed");
    args.out = fixture_output(fx, args.a->dtype, SHAPE(m, n));
    if (fixture_parameter(fx, "bias_and_gelu"))
        args.bias = fixture_input(fx, args.a->dtype, SHAPE(n)), args.activation = TERN_GELU_TANH;
    FIXTURE_MOVES(fx, args.a, args.b, args.bias, args.out);
    if (!fx->outcome) fx->flops = 2 * m * n * k;
    fx->is_compute_bound = !fixture_parameter(fx, "memory_bound");
    return KEEP(fx, args);
}

static void call(fixture *fx, void *state) { CALL(fx, gemm, state); }

/* Some rows of a matrix, where they can be downloaded in one piece. */
static const tern_tensor *rows_of(fixture *fx, const tern_tensor *x, window rows) {
    return x->strides[1] == 1 ? fixture_slice(fx, x, 0, rows.start, rows.stop)
                              : transposed(fx, fixture_columns(fx, transposed(fx, x), rows));
}

/* Those of a window of a factor's rows, which lies in one block of them. */
static const tern_tensor *scales_of(fixture *fx, const tern_tensor *scale, int axis, int64_t size,
                                    window rows) {
    if (!scale) return NULL;
    if (scale->shape[axis] != size) rows.start /= 128, rows.stop = rows.start + 1;
    return fixture_slice(fx, scale, axis, rows.start, rows.stop);
}

static window product_window(int which, int64_t length) {
    window w = window_of_size(which, length, WINDOW_SIZE);
    if (w.start / 128 != (w.stop - 1) / 128) w.stop = w.stop / 128 * 128;
    return w;
}

static const tern_tensor *unpacked(fixture *fx, const tern_packed_weight *packed) {
    tern_unpack_weight_args args = TERN_UNPACK_WEIGHT_ARGS_INIT;
    args.packed = packed;
    args.out = fixture_output(fx, packed->dtype, SHAPE(packed->outputs, packed->inputs));
    CALL(fx, unpack_weight, &args);
    return transposed(fx, args.out);
}

/* Only in the first window do dropout's positions count as they do in the whole. */
void expect_product(fixture *fx, const tern_gemm_args *whole) {
    const tern_tensor *b = whole->packed_b ? unpacked(fx, whole->packed_b) : whole->b;
    const tern_tensor *gate_b =
        whole->packed_gate_b ? unpacked(fx, whole->packed_gate_b) : whole->gate_b;
    for (int i = 0; i < (whole->dropout_rate > 0 ? 1 : WINDOW_COUNT); i++) {
        window rows = product_window(i, whole->out->shape[0]),
               columns = product_window(i, whole->out->shape[1]);
        tern_gemm_args args = *whole;
        args.a = rows_of(fx, args.a, rows);
        args.b = transposed(fx, rows_of(fx, transposed(fx, b), columns)), args.packed_b = NULL;
        if (gate_b) args.gate_b = transposed(fx, rows_of(fx, transposed(fx, gate_b), columns));
        args.packed_gate_b = NULL;
        const tern_tensor **squares[] = {&args.out,           &args.gate,        &args.residual,
                                         &args.saved_product, &args.product_out, &args.dgate};
        for (size_t j = 0; j < COUNT_OF(squares); j++)
            *squares[j] = fixture_columns(
                fx, fixture_slice(fx, *squares[j], 0, rows.start, rows.stop), columns);
        args.bias = fixture_slice(fx, args.bias, 0, columns.start, columns.stop);
        args.a_scale = scales_of(fx, args.a_scale, 0, whole->out->shape[0], rows);
        args.b_scale = scales_of(fx, args.b_scale, 1, whole->out->shape[1], columns);
        EXPECT(fx, gemm, &args);
    }
}

static void expect(fixture *fx, void *state) { expect_product(fx, state); }

static const family gemm_family = {
    set_up,
    call,
    expect,
    {{"dtype", TERN_BF16, TERN_BF16}, {"bias_and_gelu", 0, 0}, {"memory_bound", 0, 0}}};

/* clang-format off */
#define LAYOUT(a, b) {"a_transposed", a, a}, {"b_transposed", b, b}
#define LAYOUT_nn LAYOUT(0, 0)
#define LAYOUT_nt LAYOUT(0, 1)
#define LAYOUT_tn LAYOUT(1, 0)
#define KIND_gemm {0}
#define KIND_skinny {"memory_bound", 1, 1}
#define KIND_fused {"bias_and_gelu", 1, 1}
#define KIND_sgemm {"dtype", TERN_F32, TERN_F32}
#define PRODUCT(kind, m, n, k, layout) \
    {#kind "_" #m "x" #n "x" #k "_" #layout, &gemm_family, FORWARD, \
     {PRODUCT_SIZES(m, n, k), LAYOUT_##layout, KIND_##kind}}

/* A layer's forward, input-gradient and weight-gradient products. */
#define LINEAR(tokens, inputs, outputs) \
    PRODUCT(gemm, tokens, outputs, inputs, nt), PRODUCT(gemm, tokens, inputs, outputs, nn), \
    PRODUCT(gemm, outputs, inputs, tokens, tn)

static const workload products[] = {
    LINEAR(2048, 768, 2304), LINEAR(2048, 768, 768), LINEAR(2048, 768, 3072),
    LINEAR(2048, 3072, 768), LINEAR(2048, 768, 50304),
    LINEAR(2048, 1600, 4800), LINEAR(2048, 1600, 1600), LINEAR(2048, 1600, 6400),
    LINEAR(2048, 6400, 1600), LINEAR(2048, 1600, 50304),
    LINEAR(8192, 4096, 12288), LINEAR(8192, 4096, 4096), LINEAR(8192, 4096, 11008),
    LINEAR(8192, 4096, 32000), LINEAR(8192, 11008, 4096),
    PRODUCT(gemm, 4096, 4096, 4096, nt), PRODUCT(gemm, 8192, 8192, 8192, nt),
};
static const workload skinny[] = {
    PRODUCT(skinny, 1, 11008, 4096, nt), PRODUCT(skinny, 16, 11008, 4096, nt),
};
static const workload fused[] = {
    PRODUCT(fused, 2048, 3072, 768, nt), PRODUCT(fused, 2048, 6400, 1600, nt),
    PRODUCT(fused, 8192, 11008, 4096, nt), PRODUCT(fused, 4096, 4096, 4096, nt),
};
static const workload in_f32[] = {
    PRODUCT(sgemm, 1024, 1024, 1024, nn), PRODUCT(sgemm, 4096, 4096, 4096, nt),
    PRODUCT(sgemm, 4096, 4096, 4096, nn), PRODUCT(sgemm, 4096, 4096, 4096, tn),
};
/* clang-format on */

const suite gemm_suite = {"gemm", products, COUNT_OF(products)};
const suite skinny_suite = {"skinny", skinny, COUNT_OF(skinny)};
const suite fused_suite = {"fused", fused, COUNT_OF(fused)};
const suite sgemm_suite = {"sgemm", in_f32, COUNT_OF(in_f32)};

bool product_named(const char *name, workload *made, const suite **home) {
    regex_t form;
    if (regcomp(&form, "^(gemm|skinny|fused|sgemm)_([1-9][0-9]{0,5}x){2}[1-9][0-9]{0,5}_[nt]{2}$",
                REG_EXTENDED | REG_NOSUB))
        return false;
    bool matches = !regexec(&form, name, 0, NULL, 0);
    regfree(&form);
    if (!matches) return false;

    char kind[8], *rest = strchr(name, '_');
    snprintf(kind, sizeof kind, "%.*s", (int)(rest - name), name);
    *home = suite_find(kind);
    *made = (*home)->workloads[0];
    for (parameter *size = made->changes; size < made->changes + 3; size++) {
        size->full = strtol(rest + 1, &rest, 10);
        size->small = SMALL_SIDE(size->full);
    }
    for (int i = 0; i < 2; i++)
        made->changes[3 + i].full = made->changes[3 + i].small = rest[1 + i] == 't';
    return true;
}
