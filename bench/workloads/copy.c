/* Forward passes that only move values: dropout, a transpose and a concatenation. */
#include "bench/harness/matrix.h"
#include "bench/workloads/families.h"

static void *set_up_dropout(trial *t) {
    static const tern_randomness randomness = TERN_RANDOMNESS_INIT;
    tern_dropout_args args = TERN_DROPOUT_ARGS_INIT;
    args.x = matrix(t, trial_input), args.out = matrix(t, trial_output);
    args.randomness = &randomness;
    args.rate = (double)trial_parameter(t, "percent") / 100;
    TRIAL_MOVES(t, args.x, args.out);
    return KEEP(t, args);
}

static void call_dropout(trial *t, void *state) { CALL(t, dropout, state); }

static void expect_dropout(trial *t, void *state) {
    const tern_dropout_args *whole = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_dropout_args args = *whole;
        tern_randomness randomness = *whole->randomness;
        window rows = row_window(t, i);
        randomness.sample_offset += rows.start; /* a draw depends on the row's place in the whole */
        args.randomness = &randomness;
        NARROW(t, rows, &args.x, &args.out);
        EXPECT(t, dropout, &args);
    }
}

const family dropout_family = {
    set_up_dropout, call_dropout, expect_dropout, {MATRIX_DEFAULTS, {"percent", 10, 10}}};

static const tern_tensor *transposed(trial *t, const tern_tensor *x) {
    return trial_move_axis(t, x, 0, 1);
}

static void *set_up_transpose(trial *t) {
    tern_copy_args args = TERN_COPY_ARGS_INIT;
    args.x = transposed(t, matrix(t, trial_input));
    args.out = trial_output(t, args.x->dtype, SHAPE(args.x->shape[0], args.x->shape[1]));
    TRIAL_MOVES(t, args.x, args.out);
    return KEEP(t, args);
}

static void call_transpose(trial *t, void *state) { CALL(t, copy, state); }

static void expect_transpose(trial *t, void *state) {
    const tern_copy_args *whole = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_copy_args args = *whole;
        window columns = column_window(t, i);
        args.x = transposed(t, trial_columns(t, transposed(t, args.x), columns));
        NARROW(t, columns, &args.out);
        EXPECT(t, copy, &args);
    }
}

const family transpose_family = {
    set_up_transpose, call_transpose, expect_transpose, {MATRIX_DEFAULTS}};

static void *set_up_concatenate(trial *t) {
    tern_tensor parts[2];
    for (int i = 0; i < 2; i++) parts[i] = *matrix(t, trial_input);
    tern_concatenate_args args = TERN_CONCATENATE_ARGS_INIT;
    args.parts = KEEP(t, parts), args.count = 2, args.axis = -1;
    args.out = trial_output(t, parts->dtype, SHAPE(parts->shape[0], 2 * parts->shape[1]));
    TRIAL_MOVES(t, &parts[0], &parts[1], args.out);
    return KEEP(t, args);
}

static void call_concatenate(trial *t, void *state) { CALL(t, concatenate, state); }

static void expect_concatenate(trial *t, void *state) {
    const tern_concatenate_args *whole = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_concatenate_args args = *whole;
        const tern_tensor *left = &args.parts[0], *right = &args.parts[1];
        NARROW(t, row_window(t, i), &left, &right, &args.out);
        args.parts = (tern_tensor[]){*left, *right};
        EXPECT(t, concatenate, &args);
    }
}

const family concatenate_family = {
    set_up_concatenate, call_concatenate, expect_concatenate, {MATRIX_DEFAULTS}};
