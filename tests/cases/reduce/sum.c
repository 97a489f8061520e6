/* Sums over axes, and argmax. */
#include "tests/cases/choices.h"

static void sum(test_context *t) {
    form f = any_form(t, 0), few = any_reduction_of(t, f);
    tern_sum_args a = TERN_SUM_ARGS_INIT;
    a.accumulate = chance(t, 30);
    a.x = any_terms(t, f, form_count(few)), a.out = any_total(t, few, a.accumulate);
    if (chance(t, 40)) a.activation = any_activation(t);
    if (chance(t, 40)) a.scale = 0.3f;
    check_sum(t, &a);
}

static void sum_backward(test_context *t) {
    form f = any_form(t, 0);
    tern_sum_backward_args a = TERN_SUM_BACKWARD_ARGS_INIT;
    a.activation = any_activation(t);
    if (a.activation != TERN_IDENTITY || chance(t, 30)) a.x = any_input(t, f);
    a.dout = any_input(t, any_reduction_of(t, f)), a.dx = any_output_or(t, f, a.x);
    if (chance(t, 40)) a.scale = -0.3f;
    check_sum_backward(t, &a);
}

/* A wide row of 16-bit values has many that tie. */
static void argmax(test_context *t) {
    form f = any_form(t, 1);
    tern_argmax_args a = TERN_ARGMAX_ARGS_INIT;
    a.x = any_uniform(t, f, -9, chance(t, 50) ? -1 : 9);
    a.out = blank(t, any_index(t), f.rank - 1, f.shape);
    check_argmax(t, &a);
}

void random_sum(test_context *t, uint64_t seed) {
    static void (*const ops[])(test_context *) = {sum, argmax, sum_backward, sum, sum};
    begin_case(t, __func__, seed);
    ops[seed % COUNT(ops)](t);
}
