/* Matrix products. A name such as gemm_2048x768x3072_nt gives M, N and K, and then how A and B lie:
 * n is row-major, and t is its transpose. */
#include "bench/harness/trial.h"
#include "bench/workloads/families.h"

#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW_SIZE = 12 };

static const tern_tensor *transposed(trial *t, const tern_tensor *x) {
    return trial_move_axis(t, x, 0, 1);
}

static const tern_tensor *factor(trial *t, int64_t rows, int64_t columns,
                                 const char *is_transposed) {
    tern_dtype dtype = (tern_dtype)trial_parameter(t, "dtype");
    return trial_parameter(t, is_transposed)
               ? transposed(t, trial_input(t, dtype, SHAPE(columns, rows)))
               : trial_input(t, dtype, SHAPE(rows, columns));
}

static void *set_up(trial *t) {
    int64_t m = trial_parameter(t, "m"), n = trial_parameter(t, "n"), k = trial_parameter(t, "k");
    tern_gemm_args args = TERN_GEMM_ARGS_INIT;
    args.a = factor(t, m, k, "a_transposed"), args.b = factor(t, k, n, "b_transposed");
    args.out = trial_output(t, args.a->dtype, SHAPE(m, n));
    if (trial_parameter(t, "bias_and_gelu"))
        args.bias = trial_input(t, args.a->dtype, SHAPE(n)), args.activation = TERN_GELU_TANH;
    TRIAL_MOVES(t, args.a, args.b, args.bias, args.out);
    if (!t->outcome) t->flops = 2 * m * n * k;
    t->is_compute_bound = !trial_parameter(t, "memory_bound");
    return KEEP(t, args);
}

static void call(trial *t, void *state) { CALL(t, gemm, state); }

/* Some rows of a matrix, where they can be downloaded in one piece. */
static const tern_tensor *rows_of(trial *t, const tern_tensor *x, window rows) {
    return x->strides[1] == 1 ? trial_slice(t, x, 0, rows.start, rows.stop)
                              : transposed(t, trial_columns(t, transposed(t, x), rows));
}

/* Only in the first window do dropout's positions count as they do in the whole. */
void expect_product(trial *t, const tern_gemm_args *whole) {
    for (int i = 0; i < (whole->dropout_rate > 0 ? 1 : WINDOW_COUNT); i++) {
        window rows = window_of_size(i, whole->out->shape[0], WINDOW_SIZE),
               columns = window_of_size(i, whole->out->shape[1], WINDOW_SIZE);
        tern_gemm_args args = *whole;
        args.a = rows_of(t, args.a, rows);
        args.b = transposed(t, rows_of(t, transposed(t, args.b), columns));
        const tern_tensor **squares[] = {&args.out,           &args.gate,        &args.residual,
                                         &args.saved_product, &args.product_out, &args.dgate};
        for (size_t j = 0; j < COUNT_OF(squares); j++)
            *squares[j] =
                trial_columns(t, trial_slice(t, *squares[j], 0, rows.start, rows.stop), columns);
        args.bias = trial_slice(t, args.bias, 0, columns.start, columns.stop);
        EXPECT(t, gemm, &args);
    }
}

static void expect(trial *t, void *state) { expect_product(t, state); }

static const family gemm_family = {
    set_up,
    call,
    expect,
    {{"dtype", TERN_BF16, TERN_BF16}, {"bias_and_gelu", 0, 0}, {"memory_bound", 0, 0}}};

/* clang-format off */
#define SMALL(size) ((size) < 256 ? (size) : 256)
#define SIZES(m, n, k) {"m", m, SMALL(m)}, {"n", n, SMALL(n)}, {"k", k, SMALL(k)}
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
     {SIZES(m, n, k), LAYOUT_##layout, KIND_##kind}}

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
        size->small = SMALL(size->full);
    }
    for (int i = 0; i < 2; i++)
        made->changes[3 + i].full = made->changes[3 + i].small = rest[1 + i] == 't';
    return true;
}
