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
    trial *t;
    char last_call[64];
    int calls, product_count;
    product_kind products[MOST_PRODUCTS];
} audit;

static bool is_new_product(audit *a, const tern_gemm_args *g) {
    product_kind kind = {g->out->shape[0],    g->out->shape[1],         g->a->shape[1],
                         g->a->strides[1],    g->b->strides[1],         g->gate != NULL,
                         g->residual != NULL, g->saved_product != NULL, g->beta != 0};
    for (int i = 0; i < a->product_count; i++)
        if (!memcmp(&a->products[i], &kind, sizeof kind)) return false;
    if (a->product_count < MOST_PRODUCTS) a->products[a->product_count++] = kind;
    return true;
}

static void expect_call(trial *t, const char *op, const void *args) {
#define TRY(name)              \
    if (!strcmp(op, #name)) {  \
        EXPECT(t, name, args); \
        return;                \
    }
    /* clang-format off */
    TRY(gemm) TRY(attention) TRY(attention_backward) TRY(rope) TRY(rope_backward)
    TRY(layer_norm) TRY(layer_norm_backward) TRY(rms_norm) TRY(rms_norm_backward)
    TRY(embedding) TRY(embedding_backward) TRY(dropout) TRY(add) TRY(sum) TRY(fill) TRY(copy)
    TRY(cross_entropy) TRY(sum_of_squares) TRY(adamw) TRY(increment)
    trial_fail(t, TRIAL_FAILED, "the audit doesn't know tern_%s", op);
    /* clang-format on */
}

static void observe(void *observer, const char *op, const void *args) {
    audit *a = observer;
    trial_verify(a->t, a->last_call);
    snprintf(a->last_call, sizeof a->last_call, "call %d, tern_%s: ", ++a->calls, op);
    if (a->t->small)
        expect_call(a->t, op, args);
    else if (!strcmp(op, "gemm") && is_new_product(a, args))
        expect_product(a->t, args);
}

void audit_calls(trial *t) {
    audit a = {.t = t};
    t->work.observe = observe, t->work.observer = &a;
    trial_call(t);
    t->work.observe = NULL, t->work.observer = NULL;
    trial_verify(t, a.last_call);
}

typedef struct {
    const tern_tensor *results;
    int64_t count;
    const float *before; /* NULL if the results change from replay to replay */
} replay;

static const float *sums_of_squares(trial *t, const tern_tensor *results, int64_t count) {
    const tern_tensor *sums = trial_output(t, TERN_F32, SHAPE(count));
    for (int64_t i = 0; i < count; i++) {
        tern_sum_of_squares_args args = TERN_SUM_OF_SQUARES_ARGS_INIT;
        args.tensors = &results[i], args.count = 1, args.out = trial_slice(t, sums, 0, i, i + 1);
        CALL(t, sum_of_squares, &args);
    }
    float *found = trial_host_memory(t, (size_t)count * sizeof *found);
    lm_download(&t->work, found, sums);
    for (int64_t i = 0; i < count && trial_work_is_ok(t); i++)
        if (!isfinite(found[i]))
            trial_fail(t, TRIAL_WRONG, "result %" PRId64 " of %" PRId64 " is not finite", i, count);
    return found;
}

/* dq's sums meet in any order, and the roundings that this flips spread through earlier layers. */
static void compare_replay(trial *t, const void *state) {
    const replay *r = state;
    const float *after = sums_of_squares(t, r->results, r->count);
    for (int64_t i = 0; r->before && i < r->count; i++)
        if (fabsf(after[i] - r->before[i]) > 0.01f * r->before[i])
            trial_fail(t, TRIAL_WRONG,
                       "result %" PRId64 " has a sum of squares of %g in the graph, and %g outside",
                       i, (double)after[i], (double)r->before[i]);
}

void audit_replay(trial *t, const tern_tensor *results, int64_t count, bool repeats) {
    const float *before = sums_of_squares(t, results, count);
    for (int64_t i = 0; i < count; i++) {
        tern_fill_args spoil = TERN_FILL_ARGS_INIT;
        spoil.out = &results[i], spoil.value = NAN;
        CALL(t, fill, &spoil);
    }
    replay r = {results, count, repeats ? before : NULL};
    t->after_replay = compare_replay, t->after_replay_state = KEEP(t, r);
}
