#include "tests/cases/choices.h"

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

void random_gemm(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    form f = {.dtype = (tern_dtype)(TERN_F32 + seed % 3),
              .rank = (int)(chance(t, 60) ? 2 : pick(t, 3, 6))};
    int64_t depth;
    do {
        for (int axis = 0; axis < f.rank; axis++)
            f.shape[axis] = axis < f.rank - 2 ? pick(t, 1, 3) : any_size(t);
        depth = any_size(t);
    } while (form_count(f) * depth > (t->is_tiny ? MOST_TINY_TERMS : MOST_TERMS) ||
             form_count(f) > 300000);

    tern_randomness randomness = any_randomness(t);
    tern_gemm_args a = TERN_GEMM_ARGS_INIT;
    a.randomness = &randomness;
    a.a = any_factor(t, f, f.shape[f.rank - 2], depth, form_count(f));
    a.b = any_factor(t, f, depth, f.shape[f.rank - 1], form_count(f));
    if (chance(t, 70))
        add_epilogue(t, &a, f);
    else
        a.out = any_output(t, f);
    /* Cases are small, and the first choice for them would leave the large tiles out. */
    int rank = chance(t, 30) ? 0 : (int)pick(t, 1, (int64_t)1 << pick(t, 2, 8));
    OK(tern_stream_set_candidate(t->stream, t->is_tiny ? 0 : rank));
    check_gemm(t, &a);
    OK(tern_stream_set_candidate(t->stream, 0));
}
