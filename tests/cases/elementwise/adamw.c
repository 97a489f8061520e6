/* The ops on lists of tensors: AdamW, and the sum of squares that it clips by. */
#include "tests/cases/choices.h"

#include <math.h>

enum { MOST_TENSORS = 30 };

static int any_length(test_context *t) {
    return (int)pick(t, 1, t->is_tiny || chance(t, 40) ? 4 : MOST_TENSORS);
}

/* Lays out the next tensors: most are dense, as a model's are. */
static form any_parameter(test_context *t, int list_length, layout unusual) {
    t->layout = chance(t, 20) ? unusual : DENSE;
    form f = {.rank = (int)pick(t, 0, 3)};
    int64_t room = (t->is_tiny ? 300 : 100000) / list_length;
    for (int axis = f.rank - 1; axis >= 0; axis--) {
        int64_t size = pick(t, 1, chance(t, 50) || room < 40 ? room : 40);
        f.shape[axis] = size > 8 && chance(t, 50) ? size / 8 * 8 : size;
        room = room / f.shape[axis] > 50 ? 50 : room / f.shape[axis];
    }
    if (f.rank && chance(t, 10)) f.shape[pick(t, 0, f.rank - 1)] = 0;
    return f;
}

static void sum_of_squares(test_context *t) {
    tern_tensor tensors[MOST_TENSORS];
    tern_sum_of_squares_args a = TERN_SUM_OF_SQUARES_ARGS_INIT;
    a.tensors = tensors, a.count = any_length(t), a.accumulate = chance(t, 40);
    a.out = (a.accumulate ? normal : blank)(t, TERN_F32, SCALAR);
    tern_dtype dtype = any_float(t);
    layout unusual = t->layout;
    for (int i = 0; i < a.count; i++) {
        form f = any_parameter(t, a.count, unusual);
        tensors[i] = *normal(t, chance(t, 20) ? TERN_F32 : dtype, f.rank, f.shape);
    }
    check_sum_of_squares(t, &a);
}

static tern_adamw_args any_settings(test_context *t) {
    tern_adamw_args a = TERN_ADAMW_ARGS_INIT;
    a.learning_rate = chance(t, 50) ? 0.1f : 0.003f, a.step = ONE_OF(t, 1, 2, 17, 100000);
    if (chance(t, 40)) a.beta1 = 0.8, a.beta2 = 0.95, a.epsilon = 0.01f;
    if (chance(t, 30)) a.gradient_scale = 0.3f;
    if (chance(t, 30)) a.device_learning_rate = constant(t, TERN_F32, SCALAR, 0.07);
    if (chance(t, 40))
        a.device_steps = constant(t, any_index(t), SCALAR, (double)ONE_OF(t, 0, 1, 40, 100000));
    if (chance(t, 60))
        a.sum_of_squares = constant(t, TERN_F32, SCALAR, chance(t, 10) ? INFINITY : 30);
    if (a.sum_of_squares && chance(t, 70)) a.max_norm = chance(t, 70) ? 1 : 100;
    return a;
}

static void adamw(test_context *t) {
    tern_tensor weights[MOST_TENSORS], gradients[MOST_TENSORS], firsts[MOST_TENSORS],
        seconds[MOST_TENSORS], masters[MOST_TENSORS] = {0}, counts[MOST_TENSORS];
    float decays[MOST_TENSORS];
    tern_adamw_args a = any_settings(t);
    a.weights = weights, a.gradients = gradients, a.first_moments = firsts,
    a.second_moments = seconds;
    a.count = any_length(t);
    if (chance(t, 50)) a.master_weights = masters;
    if (chance(t, 50)) a.weight_decays = decays;
    tern_dtype usual = any_float(t), of_gradients = chance(t, 70) ? usual : any_float(t),
               of_moments = chance(t, 70) ? TERN_F32 : any_float(t);
    layout unusual = t->layout;
    bool is_mixed = chance(t, 30); /* as when a model keeps its norms in f32 */
    for (int i = 0; i < a.count; i++) {
        form f = any_parameter(t, a.count, unusual);
        bool is_f32 = is_mixed && chance(t, 30);
        /* As in any_terms, a few results mustn't cancel. */
        double low = form_count(f) < 32 ? 1.5 : -2;
        weights[i] = *uniform(t, is_f32 ? TERN_F32 : usual, f.rank, f.shape, 4 * low, 8);
        gradients[i] = *uniform(t, is_f32 ? TERN_F32 : of_gradients, f.rank, f.shape, low, 2);
        firsts[i] = *uniform(t, of_moments, f.rank, f.shape, low / 2, 1);
        seconds[i] = *uniform(t, of_moments, f.rank, f.shape, 0.1, 2);
        if (a.master_weights && !is_f32)
            masters[i] = *uniform(t, TERN_F32, f.rank, f.shape, 4 * low, 8);
        decays[i] = (float)pick(t, 0, 3) / 10;
    }
    if (!a.device_steps && chance(t, 60)) {
        tern_dtype dtype = any_index(t);
        for (int i = 0; i < a.count; i++)
            counts[i] = *constant(t, dtype, SCALAR, (double)ONE_OF(t, 0, 1, 40, 100000));
        a.device_step_counts = counts;
    }
    check_adamw(t, &a);
}

void random_adamw(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    (seed % 3 == 1 ? sum_of_squares : adamw)(t);
}
