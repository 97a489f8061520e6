/* Softmax and cross-entropy. */
#include "tests/cases/choices.h"
#include "tests/support/exact.h"

static tern_tensor *any_logits(test_context *t, form f) {
    double middle = (double)ONE_OF(t, 0, 0, -120, 100), reach = (double)ONE_OF(t, 1, 4, 12);
    return any_uniform(t, f, middle - reach, middle + reach);
}

void random_softmax(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    form f = any_form(t, 1);
    tern_softmax_args forward = TERN_SOFTMAX_ARGS_INIT;
    forward.x = any_logits(t, f), forward.out = any_output_or(t, f, forward.x);
    if (seed % 2 == 0) {
        check_softmax(t, &forward);
        return;
    }
    write_exact(t, (reference_call){expect_softmax, &forward});
    tern_softmax_backward_args a = TERN_SOFTMAX_BACKWARD_ARGS_INIT;
    a.out = forward.out, a.dout = any_uniform(t, f, -3, 3);
    a.dx = any_output_or(t, f, chance(t, 50) ? a.out : a.dout);
    check_softmax_backward(t, &a);
}

static tern_tensor *any_labels(test_context *t, form rows, int64_t classes, int64_t ignore_index) {
    double *labels = temporary(t, form_count(rows));
    int ignored_percent = (int)ONE_OF(t, 0, 20, 70);
    for (int64_t i = 0; i < form_count(rows); i++)
        labels[i] = (double)(chance(t, ignored_percent) ? ignore_index : pick(t, 0, classes - 1));
    return filled(t, any_index(t), rows.rank, rows.shape, labels);
}

void random_cross_entropy(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    form f = any_form(t, 1), rows = without_last_axis(f), one = {f.dtype, (int)pick(t, 0, 1), {1}};
    tern_cross_entropy_args a = TERN_CROSS_ENTROPY_ARGS_INIT;
    a.reduction = (tern_reduction)(seed % 3);
    a.ignore_index = ONE_OF(t, -100, -100, -1, 0);
    if (chance(t, 40)) a.label_smoothing = chance(t, 80) ? 0.1f : 1;
    a.logits = any_logits(t, f);
    a.labels = any_labels(t, rows, f.shape[f.rank - 1], a.ignore_index);
    form loss = a.reduction == TERN_REDUCE_NONE ? rows : one;
    if (chance(t, 75)) a.dlogits = any_output_or(t, f, a.logits);
    if (!a.dlogits || chance(t, 80)) a.loss = any_total(t, loss, false);
    if (a.dlogits && chance(t, 50)) a.dloss = any_input(t, chance(t, 70) ? loss : one);
    if (chance(t, 40)) a.valid_count = blank(t, any_index(t), one.rank, one.shape);
    check_cross_entropy(t, &a);
}
