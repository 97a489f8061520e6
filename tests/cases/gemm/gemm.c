#include "tests/cases/gemm/weights.h"

enum { MOST_TERMS = 20000000, MOST_TINY_TERMS = 4000 };

static int64_t any_size(test_context *t) {
    if (t->is_tiny) return ONE_OF(t, 1, 3, 8, 17, 40);
    int64_t size = pick(t, 1, (int64_t)1 << pick(t, 3, 10));
    return chance(t, 60) ? (size + 7) / 8 * 8 : size;
}

/* Either way round in memory, and broadcast along some of out's leading axes. */
static const tern_tensor *any_factor(test_context *t, form out, int64_t rows, int64_t columns,
                                     int64_t results) {
    form f = maybe_reduced(t, without_last_axis(without_last_axis(out)));
    bool is_turned = chance(t, 50);
    f.shape[f.rank++] = is_turned ? columns : rows;
    f.shape[f.rank++] = is_turned ? rows : columns;
    tern_tensor *factor = uniform(t, f.dtype, f.rank, f.shape, results < 32 ? 0.05 : -0.3, 0.3);
    return is_turned ? transposed(t, factor, -1, -2) : factor;
}

static void add_epilogue(test_context *t, tern_gemm_args *a, form f) {
    a->activation = any_activation(t);
    if (chance(t, 40)) a->alpha = 0.75f;
    if (chance(t, 50)) a->bias = any_input(t, last_axis_of(f));
    if (chance(t, 30)) a->gate = any_terms(t, maybe_reduced(t, f), form_count(f));
    if (chance(t, 30)) a->saved_product = any_input(t, f);
    if (chance(t, 40)) a->residual = any_terms(t, maybe_reduced(t, f), form_count(f));
    if (chance(t, 30)) a->dropout_rate = 0.25;
    if (!a->saved_product && chance(t, 40)) a->product_out = any_output(t, f);
    if (a->saved_product && a->gate) a->dgate = any_output_or(t, f, a->gate);
    if (chance(t, 25)) a->beta = 0.5f;
    a->out = a->beta != 0 ? any_input(t, f)
                          : any_output_or(t, f, chance(t, 50) ? a->residual : a->saved_product);
}

/* Gives out's form, and K. */
static form any_sizes(test_context *t, tern_dtype dtype, int rank, int64_t *depth) {
    form f = {.dtype = dtype, .rank = rank};
    do {
        for (int axis = 0; axis < f.rank; axis++)
            f.shape[axis] = axis < f.rank - 2 ? pick(t, 1, 3) : any_size(t);
        *depth = any_size(t);
    } while (form_count(f) * *depth > (t->is_tiny ? MOST_TINY_TERMS : MOST_TERMS) ||
             form_count(f) > 300000);
    return f;
}

static int any_rank(test_context *t) { return (int)(chance(t, 60) ? 2 : pick(t, 3, 6)); }

/* Cases are small, and the first choice for them would leave the large tiles out. */
static int any_candidate(test_context *t) {
    int rank = chance(t, 30) ? 0 : (int)pick(t, 1, (int64_t)1 << pick(t, 2, 8));
    return t->is_tiny ? 0 : rank;
}

static void add_outputs(test_context *t, tern_gemm_args *a, form f) {
    if (chance(t, 70))
        add_epilogue(t, a, f);
    else
        a->out = any_output(t, f);
}

static void check_as(test_context *t, tern_gemm_args a, int candidate) {
    tern_randomness randomness = any_randomness(t);
    a.randomness = &randomness;
    OK(tern_stream_set_candidate(t->stream, candidate));
    check_gemm(t, &a);
    OK(tern_stream_set_candidate(t->stream, 0));
}

void random_gemm(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    int64_t depth;
    form f = any_sizes(t, (tern_dtype)(TERN_F32 + seed % 3), any_rank(t), &depth);
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.a = any_factor(t, f, f.shape[f.rank - 2], depth, form_count(f));
    a.b = any_factor(t, f, depth, f.shape[f.rank - 1], form_count(f));
    add_outputs(t, &a, f);
    check_as(t, a, any_candidate(t));
}

static tern_dtype any_fp8(test_context *t) { return chance(t, 70) ? TERN_E4M3 : TERN_E5M2; }

/* For a factor whose M or N is `size`. `leading` has the axes that it broadcasts to, and two more.
 */
static const tern_tensor *any_scale(test_context *t, form leading, int64_t size, int64_t depth,
                                    bool is_b) {
    if (chance(t, 10)) return NULL;
    form f = with_dtype(maybe_reduced(t, without_last_axis(without_last_axis(leading))), TERN_F32);
    f.shape[f.rank + is_b] = ONE_OF(t, 1, size, size, (size + 127) / 128);
    f.shape[f.rank + !is_b] = chance(t, 50) ? 1 : (depth + 127) / 128;
    f.rank = chance(t, 10) ? 0 : f.rank + 2;
    return uniform(t, TERN_F32, f.rank, f.shape, 0.25, 2);
}

void random_gemm_fp8(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    int64_t depth;
    form f = any_sizes(t, any_float(t), any_rank(t), &depth);
    int64_t m = f.shape[f.rank - 2], n = f.shape[f.rank - 1];
    if (!t->is_tiny && depth <= 128 && form_count(f) < 30000) depth += 128 * pick(t, 1, 3);
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.a = any_factor(t, with_dtype(f, any_fp8(t)), m, depth, form_count(f));
    a.b = any_factor(t, with_dtype(f, any_fp8(t)), depth, n, form_count(f));
    a.a_scale = any_scale(t, f, m, depth, false), a.b_scale = any_scale(t, f, n, depth, true);
    a.fast_accumulation = chance(t, 30);
    add_outputs(t, &a, f);
    check_as(t, a, any_candidate(t));
}

void random_gemm_packed(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    int64_t depth;
    form f = any_sizes(t, seed % 2 ? TERN_F16 : TERN_BF16, any_rank(t), &depth);
    if (!t->is_tiny && form_count(f) < 30000) depth += 128 * pick(t, 0, 4);
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.a = any_factor(t, f, f.shape[f.rank - 2], depth, form_count(f));
    a.packed_b = any_packed_weight(t, f.dtype, 0, f.shape[f.rank - 1], depth);
    if (chance(t, 15))
        a.norm_weight = any_input(t, (form){f.dtype, 1, {depth}}), a.norm_epsilon = 1e-5f;
    add_outputs(t, &a, f);
    check_as(t, a, any_candidate(t) % 32);
}

/* Some groups are empty, and they may stop short of the total. */
static const tern_tensor *any_ends(test_context *t, int64_t groups, int64_t total) {
    double *ends = temporary(t, groups);
    for (int64_t g = 0, end = 0; g < groups; g++) {
        if (chance(t, 80)) end += pick(t, 0, 2 * (total - end) / (groups - g + 1));
        ends[g] = (double)(g == groups - 1 && chance(t, 70) ? total : end);
    }
    return filled(t, any_index(t), SHAPE(groups), ends);
}

void random_gemm_grouped(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    bool groups_rows = seed % 3 != 1, is_fp8 = chance(t, 25), is_packed = seed % 3 == 2 && !is_fp8;
    tern_dtype dtype = is_packed ? (tern_dtype)pick(t, TERN_F16, TERN_BF16) : any_float(t);
    int64_t depth;
    form f = any_sizes(t, dtype, 2, &depth), one = with_dtype(f, is_fp8 ? any_fp8(t) : dtype),
         all = one;
    int64_t m = f.shape[0], n = f.shape[1],
            most = t->is_tiny ? 3 : 300000 / (n * (groups_rows ? depth : m));
    int64_t groups = ONE_OF(t, 1, 2, 3, 8, 8, 300);
    groups = groups <= most ? groups : most > 1 ? most : 2;
    all.rank = 3, all.shape[0] = groups, all.shape[1] = m, all.shape[2] = n;

    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.group_ends = any_ends(t, groups, groups_rows ? m : depth);
    a.a = any_factor(t, one, m, depth, m * n);
    if (is_packed)
        a.packed_b = any_packed_weight(t, dtype, groups, n, depth);
    else if (groups_rows)
        a.b = broadcast(t, any_factor(t, all, depth, n, m * n), SHAPE(groups, depth, n));
    else
        a.b = any_factor(t, one, depth, n, m * n);
    if (is_fp8) {
        a.a_scale = any_scale(t, groups_rows ? one : all, m, groups_rows ? depth : 1, false);
        a.b_scale = any_scale(t, all, n, groups_rows ? depth : 1, true);
    }
    add_outputs(t, &a, groups_rows ? f : with_dtype(all, dtype));
    check_as(t, a, any_candidate(t) % 64);
}

/* Mostly the few and aligned rows that take one launch. */
void random_gemv(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    if (chance(t, 70)) t->layout = (layout)pick(t, DENSE, PADDED);
    form f = {(tern_dtype)(TERN_F32 + seed % 3), 2, {ONE_OF(t, 1, 1, 2, 3, 4, 9), any_size(t)}};
    int64_t n = f.shape[1], depth = 8 * pick(t, 1, t->is_tiny ? 3 : (int64_t)1 << pick(t, 2, 9));
    double low = form_count(f) < 32 ? 0.02 : -0.1;
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.a = uniform(t, f.dtype, SHAPE(f.shape[0], depth), low, 0.1);
    a.b = transposed(t, uniform(t, f.dtype, SHAPE(n, depth), low, 0.1), 0, 1);
    if (chance(t, 60))
        a.norm_weight = uniform(t, any_float(t), SHAPE(depth), 0.05, 0.2), a.norm_epsilon = 1e-3f;
    add_outputs(t, &a, f);
    if (!a.gate && !a.saved_product && chance(t, 70))
        a.gate_b = transposed(t, uniform(t, f.dtype, SHAPE(n, depth), low, 0.1), 0, 1);
    check_as(t, a, 0);
}

void random_packed_gemv(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    if (chance(t, 70)) t->layout = (layout)pick(t, DENSE, PADDED);
    form f = {seed % 3 ? TERN_BF16 : TERN_F16, 2, {ONE_OF(t, 1, 1, 2, 2, 3), any_size(t) + 31}};
    int64_t n = f.shape[1], depth = 8 * pick(t, 1, t->is_tiny ? 3 : (int64_t)1 << pick(t, 4, 9));
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.a = uniform(t, f.dtype, SHAPE(f.shape[0], depth), -0.1, 0.1);
    a.packed_b = any_packed_weight(t, f.dtype, 0, n, depth);
    if (chance(t, 60))
        a.norm_weight = uniform(t, any_float(t), SHAPE(depth), 0.05, 0.2), a.norm_epsilon = 1e-3f;
    add_outputs(t, &a, f);
    if (!a.gate && !a.saved_product && chance(t, 70))
        a.packed_gate_b = chance(t, 80) ? packed_weight_like(t, a.packed_b)
                                        : any_packed_weight(t, f.dtype, 0, n, depth);
    check_as(t, a, 0);
}
