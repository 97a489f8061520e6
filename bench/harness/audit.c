#include "bench/harness/audit.h"

#include "bench/workloads/families.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_PRODUCTS = 32 };

typedef struct {
    int64_t m, n, k, a_stride, b_stride;
    int32_t has_gate, has_residual, has_saved_product, accumulates;
} product_kind;

typedef struct {
    fixture *fx;
    char last_call[64];
    int calls, product_count;
    product_kind products[MOST_PRODUCTS];
} audit;

static bool is_new_product(audit *a, const tern_gemm_args *g) {
    product_kind kind = {g->out->shape[0],
                         g->out->shape[1],
                         g->a->shape[1],
                         g->a->strides[1],
                         g->b ? g->b->strides[1] : -1,
                         g->gate != NULL,
                         g->residual != NULL,
                         g->saved_product != NULL,
                         g->beta != 0};
    for (int i = 0; i < a->product_count; i++)
        if (!memcmp(&a->products[i], &kind, sizeof kind)) return false;
    if (a->product_count < MOST_PRODUCTS) a->products[a->product_count++] = kind;
    return true;
}

static void expect_call(fixture *fx, const char *op, const void *args) {
#define TRY(name)               \
    if (!strcmp(op, #name)) {   \
        EXPECT(fx, name, args); \
        return;                 \
    }
    /* clang-format off */
    TRY(gemm) TRY(attention) TRY(attention_backward) TRY(rope) TRY(rope_backward)
    TRY(layer_norm) TRY(layer_norm_backward) TRY(rms_norm) TRY(rms_norm_backward)
    TRY(embedding) TRY(embedding_backward) TRY(dropout) TRY(add) TRY(sum) TRY(fill) TRY(copy)
    TRY(cross_entropy) TRY(sum_of_squares) TRY(adamw) TRY(increment) TRY(sample)
    fixture_fail(fx, FIXTURE_FAILED, "the audit doesn't know tern_%s", op);
    /* clang-format on */
}

static void observe(void *observer, const char *op, const void *args) {
    audit *a = observer;
    fixture_verify(a->fx, a->last_call);
    snprintf(a->last_call, sizeof a->last_call, "call %d, tern_%s: ", ++a->calls, op);
    if (a->fx->small)
        expect_call(a->fx, op, args);
    else if (!strcmp(op, "gemm") && is_new_product(a, args))
        expect_product(a->fx, args);
}

void audit_calls(fixture *fx) {
    audit a = {.fx = fx};
    fx->work.observe = observe, fx->work.observer = &a;
    fixture_call(fx);
    fx->work.observe = NULL, fx->work.observer = NULL;
    fixture_verify(fx, a.last_call);
}

typedef struct {
    const tern_tensor *results;
    int64_t count;
    const float *before; /* NULL if the results change from replay to replay */
} replay;

static const float *sums_of_squares(fixture *fx, const tern_tensor *results, int64_t count) {
    const tern_tensor *sums = fixture_output(fx, TERN_F32, SHAPE(count));
    for (int64_t i = 0; i < count; i++) {
        tern_sum_of_squares_args args = TERN_SUM_OF_SQUARES_ARGS_INIT;
        args.tensors = &results[i], args.count = 1, args.out = fixture_slice(fx, sums, 0, i, i + 1);
        CALL(fx, sum_of_squares, &args);
    }
    float *found = fixture_host_memory(fx, (size_t)count * sizeof *found);
    lm_download(&fx->work, found, sums);
    for (int64_t i = 0; i < count && fixture_work_is_ok(fx); i++)
        if (!isfinite(found[i]))
            fixture_fail(fx, FIXTURE_WRONG, "result %" PRId64 " of %" PRId64 " is not finite", i,
                         count);
    return found;
}

/* dq's sums meet in any order, and the roundings that this flips spread through earlier layers. */
static void compare_replay(fixture *fx, const void *state) {
    const replay *r = state;
    const float *after = sums_of_squares(fx, r->results, r->count);
    for (int64_t i = 0; r->before && i < r->count; i++)
        if (fabsf(after[i] - r->before[i]) > 0.01f * r->before[i])
            fixture_fail(fx, FIXTURE_WRONG,
                         "result %" PRId64
                         " has a sum of squares of %g in the graph, and %g outside",
                         i, (double)after[i], (double)r->before[i]);
}

void audit_replay(fixture *fx, const tern_tensor *results, int64_t count, bool repeats) {
    const float *before = sums_of_squares(fx, results, count);
    for (int64_t i = 0; i < count; i++) {
        tern_fill_args spoil = TERN_FILL_ARGS_INIT;
        spoil.out = &results[i], spoil.value = NAN;
        CALL(fx, fill, &spoil);
    }
    replay r = {results, count, repeats ? before : NULL};
    fx->after_replay = compare_replay, fx->after_replay_state = KEEP(fx, r);
}
