/* Cross-entropy, of logits or of a linear layer's. */
#include "tests/cases/choices.h"

static tern_tensor *any_labels(test_context *t, form rows, int64_t classes, int64_t ignore_index) {
    double *labels = temporary(t, form_count(rows));
    int ignored_percent = (int)ONE_OF(t, 0, 20, 70);
    for (int64_t i = 0; i < form_count(rows); i++)
        labels[i] = (double)(chance(t, ignored_percent) ? ignore_index : pick(t, 0, classes - 1));
    return filled(t, any_index(t), rows.rank, rows.shape, labels);
}

/* The options that both calls have. */
#define CHOOSE_OPTIONS(t, a, seed, by_class)                                      \
    do {                                                                          \
        (a).reduction = (tern_reduction)((seed) % 3);                             \
        (a).ignore_index = ONE_OF(t, -100, -100, -1, 0);                          \
        if (chance(t, 40)) (a).label_smoothing = chance(t, 80) ? 0.1f : 1;        \
        if (chance(t, 30)) (a).softcap = (float)ONE_OF(t, 2, 30);                 \
        if (chance(t, 30)) (a).z_loss = chance(t, 50) ? 1e-4f : 0.05f;            \
        if (chance(t, 30)) (a).class_weights = any_uniform(t, by_class, 0.25, 2); \
    } while (0)

void random_cross_entropy(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    form f = any_form(t, 1), rows = without_last_axis(f), one = {f.dtype, (int)pick(t, 0, 1), {1}};
    int64_t classes = f.shape[f.rank - 1];
    tern_cross_entropy_args a = TERN_CROSS_ENTROPY_ARGS_INIT;
    CHOOSE_OPTIONS(t, a, seed, last_axis_of(f));
    /* At the cap, one rounding of a logit outweighs a small loss's own, and the plain error of a
     * single loss may be less than that by luck. */
    a.logits = a.softcap > 0 ? any_uniform(t, f, -12, 12) : any_logits(t, f);
    if (chance(t, 25))
        a.probabilities = any_uniform(t, f, 0, 2 / (double)classes);
    else
        a.labels = any_labels(t, rows, classes, a.ignore_index);
    form loss = a.reduction == TERN_REDUCE_NONE ? rows : one;
    if (chance(t, 75)) a.dlogits = any_output_or(t, f, a.logits);
    if (!a.dlogits || chance(t, 80)) a.loss = any_total(t, loss, false);
    if (a.dlogits && chance(t, 50)) a.dloss = any_input(t, chance(t, 70) ? loss : one);
    if (chance(t, 40)) a.valid_count = blank(t, any_index(t), one.rank, one.shape);
    check_cross_entropy(t, &a);
}

void random_linear_cross_entropy(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    tern_dtype dtype = any_float(t);
    int64_t T = pick(t, 33, t->is_tiny ? 36 : 200), H = t->is_tiny ? 8 : ONE_OF(t, 24, 37, 64),
            V = t->is_tiny ? 33 : ONE_OF(t, 40, 257, 1000);
    form x = {dtype, 2, {T, H}}, weight = {dtype, 2, {V, H}}, rows = without_last_axis(x),
         by_class = without_last_axis(weight);
    tern_linear_cross_entropy_args a = TERN_LINEAR_CROSS_ENTROPY_ARGS_INIT;
    CHOOSE_OPTIONS(t, a, seed, by_class);
    a.chunk_rows = ONE_OF(t, 0, T / 3 + 1, T / 7), a.accumulate = chance(t, 30);
    a.x = uniform(t, dtype, 2, x.shape, -1, 1),
    a.weight = uniform(t, dtype, 2, weight.shape, -1, 1);
    a.labels = any_labels(t, rows, V, a.ignore_index);
    if (chance(t, 40)) a.bias = any_input(t, by_class);
    form loss = a.reduction == TERN_REDUCE_NONE ? rows : (form){dtype, 0, {0}};
    if (chance(t, 75)) a.dx = any_output(t, x);
    if (chance(t, 75)) a.dweight = any_total(t, weight, a.accumulate);
    if (chance(t, 40)) a.dbias = any_total(t, by_class, a.accumulate);
    if (!a.dx || chance(t, 80)) a.loss = any_total(t, loss, false);
    if (chance(t, 50)) a.dloss = any_input(t, loss);
    check_linear_cross_entropy(t, &a);
}
