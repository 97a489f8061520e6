/* The layers of real models, with fp8 factors or a packed weight. A name ends in M x N x K. */
#include "bench/harness/fixture.h"
#include "bench/workloads/families.h"

enum { BLOCK = 128, FEW_ROWS = 64 };

static int64_t blocks(int64_t size) { return (size + BLOCK - 1) / BLOCK; }

/* [rows, columns], lying by columns. */
static const tern_tensor *by_columns(fixture *fx, tern_dtype dtype, int64_t rows, int64_t columns) {
    return fixture_move_axis(fx, fixture_input(fx, dtype, SHAPE(columns, rows)), 0, 1);
}

/* Scales of blocks lie as cuBLAS needs them. */
static void *set_up_fp8(fixture *fx) {
    int64_t m = fixture_parameter(fx, "m"), n = fixture_parameter(fx, "n"),
            k = fixture_parameter(fx, "k");
    bool has_blocks = fixture_parameter(fx, "blocks");
    tern_gemm_args args = TERN_GEMM_ARGS_INIT;
    args.a = fixture_input(fx, TERN_E4M3, SHAPE(m, k)), args.b = by_columns(fx, TERN_E4M3, k, n);
    args.a_scale = by_columns(fx, TERN_F32, m, has_blocks ? blocks(k) : 1);
    args.b_scale = by_columns(fx, TERN_F32, has_blocks ? blocks(k) : 1, has_blocks ? blocks(n) : n);
    args.out = fixture_output(fx, TERN_BF16, SHAPE(m, n));
    args.fast_accumulation = (int32_t)fixture_parameter(fx, "fast");
    FIXTURE_MOVES(fx, args.a, args.b, args.a_scale, args.b_scale, args.out);
    if (!fx->outcome) fx->flops = 2 * m * n * k;
    fx->is_compute_bound = m > FEW_ROWS;
    return KEEP(fx, args);
}

/* The values are random bits, in compressed-tensors' layout, or for fp8 random numbers. */
static const tern_packed_weight *random_weight(fixture *fx, tern_dtype dtype, int64_t n,
                                               int64_t k) {
    tern_packed_weight w = TERN_PACKED_WEIGHT_INIT;
    w.outputs = n, w.inputs = k, w.dtype = dtype, w.group = fixture_parameter(fx, "group");
    w.kind = (tern_weight_kind)fixture_parameter(fx, "kind");
    w.has_zero_points = (int32_t)fixture_parameter(fx, "zero_points");
    int64_t bytes = 0, groups = (k + w.group - 1) / w.group,
            in_word = w.kind == TERN_INT4_WEIGHT ? 8 : 4;
    fixture_ok(fx, tern_packed_bytes(&w, &bytes));
    w.data = fixture_input(fx, TERN_U8, SHAPE(bytes));

    tern_tensor values = *fixture_input(fx, TERN_F32, SHAPE(n, (k + in_word - 1) / in_word)),
                zeros = *fixture_input(fx, TERN_F32, SHAPE((n + in_word - 1) / in_word, groups));
    values.dtype = zeros.dtype = TERN_I32;
    tern_pack_weight_args pack = TERN_PACK_WEIGHT_ARGS_INIT;
    pack.packed = &w, pack.scale = fixture_input(fx, dtype, SHAPE(n, groups));
    pack.values = w.kind == TERN_FP8_WEIGHT ? fixture_input(fx, TERN_E4M3, SHAPE(n, k)) : &values;
    pack.layout = w.kind == TERN_FP8_WEIGHT ? TERN_PLAIN_WEIGHT : TERN_COMPRESSED_TENSORS;
    pack.zero_point = w.has_zero_points ? &zeros : NULL;
    CALL(fx, pack_weight, &pack);
    return KEEP(fx, w);
}

static void *set_up_packed(fixture *fx) {
    int64_t m = fixture_parameter(fx, "m"), n = fixture_parameter(fx, "n"),
            k = fixture_parameter(fx, "k");
    tern_dtype dtype = (tern_dtype)fixture_parameter(fx, "dtype");
    tern_gemm_args args = TERN_GEMM_ARGS_INIT;
    args.a = fixture_input(fx, dtype, SHAPE(m, k)), args.packed_b = random_weight(fx, dtype, n, k);
    args.out = fixture_output(fx, dtype, SHAPE(m, n));
    args.alpha = 1.0f / 256; /* or f16 would overflow */
    FIXTURE_MOVES(fx, args.a, args.packed_b->data, args.out);
    if (!fx->outcome) fx->flops = 2 * m * n * k;
    fx->is_compute_bound = m > FEW_ROWS;
    return KEEP(fx, args);
}

static void call(fixture *fx, void *state) { CALL(fx, gemm, state); }

static void expect(fixture *fx, void *state) { expect_product(fx, state); }

static const family fp8_family = {set_up_fp8, call, expect, {{"blocks", 0, 0}, {"fast", 0, 0}}};
static const family packed_family = {set_up_packed,
                                     call,
                                     expect,
                                     {{"dtype", TERN_BF16, TERN_BF16},
                                      {"kind", TERN_INT4_WEIGHT, TERN_INT4_WEIGHT},
                                      {"group", 128, 128},
                                      {"zero_points", 0, 0}}};

/* clang-format off */
#define ROW(name, family, m, n, k, ...) \
    {name "_" #m "x" #n "x" #k, &(family), FORWARD, {PRODUCT_SIZES(m, n, k), __VA_ARGS__}}
#define SET(name, value) {name, value, value}

#define FP8(m, n, k) \
    ROW("fp8_rows", fp8_family, m, n, k, {0}), ROW("fp8_fast", fp8_family, m, n, k, SET("fast", 1)), \
    ROW("fp8_blocks", fp8_family, m, n, k, SET("blocks", 1))
static const workload fp8_rows[] = {
    /* Llama 3.2 1B, Llama 3.1 8B and Qwen 3 32B: QKV, attention's output, up and down */
    FP8(8192, 3072, 2048), FP8(8192, 2048, 2048), FP8(8192, 8192, 2048), FP8(8192, 2048, 8192),
    FP8(4096, 6144, 4096), FP8(4096, 4096, 4096), FP8(4096, 14336, 4096), FP8(4096, 4096, 14336),
    FP8(2048, 10240, 5120), FP8(2048, 5120, 8192), FP8(2048, 25600, 5120), FP8(2048, 5120, 25600),
};

#define INT4(m, n, k) ROW("int4", packed_family, m, n, k, {0})
#define FEW(n, k) INT4(1, n, k), INT4(16, n, k)
#define MANY(n, k) INT4(64, n, k), INT4(256, n, k), INT4(4096, n, k)
static const workload packed_rows[] = {
    /* The weights of 25 MB and more in Llama 3.1 8B, Qwen 3 32B and Llama 3.1 70B */
    FEW(14336, 4096), FEW(4096, 14336), FEW(10240, 5120), FEW(25600, 5120), FEW(5120, 25600),
    FEW(8192, 8192), FEW(28672, 8192), FEW(8192, 28672),
    MANY(14336, 4096), MANY(4096, 14336), MANY(10240, 5120), MANY(8192, 8192),
    ROW("int8", packed_family, 1, 14336, 4096, SET("kind", TERN_INT8_WEIGHT)),
    ROW("fp8_weight", packed_family, 1, 14336, 4096, SET("kind", TERN_FP8_WEIGHT)),
};
/* clang-format on */

const suite fp8_suite = {"fp8", fp8_rows, COUNT_OF(fp8_rows)};
const suite packed_suite = {"packed", packed_rows, COUNT_OF(packed_rows)};
