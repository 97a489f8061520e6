#include "tests/cases/choices.h"

static void add(test_context *t, form f) {
    tern_add_args a = TERN_ADD_ARGS_INIT;
    a.a = any_input(t, maybe_reduced(t, f)), a.b = any_input(t, maybe_reduced(t, f));
    a.out = any_output_or(t, f, chance(t, 50) ? a.a : a.b);
    if (chance(t, 50)) a.b_scale = chance(t, 50) ? -1 : 0.3f;
    check_add(t, &a);
}

static void multiply(test_context *t, form f) {
    tern_multiply_args a = TERN_MULTIPLY_ARGS_INIT;
    a.a = any_input(t, maybe_reduced(t, f));
    a.b = chance(t, 10) ? a.a : any_input(t, maybe_reduced(t, f));
    a.out = any_output_or(t, f, chance(t, 50) ? a.a : a.b);
    check_multiply(t, &a);
}

static void scale(test_context *t, form f) {
    tern_scale_args a = TERN_SCALE_ARGS_INIT;
    a.x = any_input(t, maybe_reduced(t, f)), a.out = any_output_or(t, f, a.x);
    a.scale = (float)pick(t, -30, 30) / 7;
    check_scale(t, &a);
}

static void increment(test_context *t, form f) {
    tern_increment_args a = TERN_INCREMENT_ARGS_INIT;
    a.counter = uniform(t, any_index(t), f.rank, f.shape, INT32_MIN, INT32_MAX);
    a.by = ONE_OF(t, 1, -3, INT32_MAX, (int64_t)1 << 40);
    check_increment(t, &a);
}

void random_arithmetic(test_context *t, uint64_t seed) {
    static void (*const ops[])(test_context *, form) = {add,       multiply, scale,
                                                        increment, add,      multiply};
    begin_case(t, __func__, seed);
    ops[seed % COUNT(ops)](t, any_form(t, 0));
}

void random_arithmetic_backward(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    form f = any_form(t, 0), left = maybe_reduced(t, f), right = any_reduction_of(t, f);
    int64_t results = form_count(form_count(left) < form_count(right) ? left : right);
    bool accumulate = chance(t, 40);
    const tern_tensor *dout = any_terms(t, f, results),
                      *da = chance(t, 70) ? any_total(t, left, accumulate) : NULL,
                      *db = !da || chance(t, 70) ? any_total(t, right, accumulate) : NULL;
    if (seed % 2) {
        tern_add_backward_args a = TERN_ADD_BACKWARD_ARGS_INIT;
        a.dout = dout, a.da = da, a.db = db, a.accumulate = accumulate;
        if (chance(t, 50)) a.b_scale = 0.3f;
        check_add_backward(t, &a);
    } else {
        tern_multiply_backward_args a = TERN_MULTIPLY_BACKWARD_ARGS_INIT;
        a.dout = dout, a.da = da, a.db = db, a.accumulate = accumulate;
        if (db || chance(t, 50)) a.a = any_terms(t, left, results);
        if (da || chance(t, 50)) a.b = any_terms(t, right, results);
        check_multiply_backward(t, &a);
    }
}
