/* Forward passes that only move values: dropout, a transpose and a concatenation. */
#include "bench/harness/matrix.h"
#include "bench/workloads/families.h"

static void *set_up_dropout(fixture *fx) {
    static const tern_randomness randomness = TERN_RANDOMNESS_INIT;
    tern_dropout_args args = TERN_DROPOUT_ARGS_INIT;
    args.x = matrix(fx, fixture_input), args.out = matrix(fx, fixture_output);
    args.randomness = &randomness;
    args.rate = (double)fixture_parameter(fx, "percent") / 100;
    FIXTURE_MOVES(fx, args.x, args.out);
    return KEEP(fx, args);
}

static void call_dropout(fixture *fx, void *state) { CALL(fx, dropout, state); }

static void expect_dropout(fixture *fx, void *state) {
    const tern_dropout_args *whole = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_dropout_args args = *whole;
        tern_randomness randomness = *whole->randomness;
        window rows = row_window(fx, i);
        randomness.sample_offset += rows.start; /* a draw depends on the row's place in the whole */
        args.randomness = &randomness;
        NARROW(fx, rows, &args.x, &args.out);
        EXPECT(fx, dropout, &args);
    }
}

const family dropout_family = {
    set_up_dropout, call_dropout, expect_dropout, {MATRIX_DEFAULTS, {"percent", 10, 10}}};

static const tern_tensor *transposed(fixture *fx, const tern_tensor *x) {
    return fixture_move_axis(fx, x, 0, 1);
}

static void *set_up_transpose(fixture *fx) {
    tern_copy_args args = TERN_COPY_ARGS_INIT;
    args.x = transposed(fx, matrix(fx, fixture_input));
    args.out = fixture_output(fx, args.x->dtype, SHAPE(args.x->shape[0], args.x->shape[1]));
    FIXTURE_MOVES(fx, args.x, args.out);
    return KEEP(fx, args);
}

static void call_transpose(fixture *fx, void *state) { CALL(fx, copy, state); }

static void expect_transpose(fixture *fx, void *state) {
    const tern_copy_args *whole = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_copy_args args = *whole;
        window columns = column_window(fx, i);
        args.x = transposed(fx, fixture_columns(fx, transposed(fx, args.x), columns));
        NARROW(fx, columns, &args.out);
        EXPECT(fx, copy, &args);
    }
}

const family transpose_family = {
    set_up_transpose, call_transpose, expect_transpose, {MATRIX_DEFAULTS}};

static void *set_up_concatenate(fixture *fx) {
    tern_tensor parts[2];
    for (int i = 0; i < 2; i++) parts[i] = *matrix(fx, fixture_input);
    tern_concatenate_args args = TERN_CONCATENATE_ARGS_INIT;
    args.parts = KEEP(fx, parts), args.count = 2, args.axis = -1;
    args.out = fixture_output(fx, parts->dtype, SHAPE(parts->shape[0], 2 * parts->shape[1]));
    FIXTURE_MOVES(fx, &parts[0], &parts[1], args.out);
    return KEEP(fx, args);
}

static void call_concatenate(fixture *fx, void *state) { CALL(fx, concatenate, state); }

static void expect_concatenate(fixture *fx, void *state) {
    const tern_concatenate_args *whole = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_concatenate_args args = *whole;
        const tern_tensor *left = &args.parts[0], *right = &args.parts[1];
        NARROW(fx, row_window(fx, i), &left, &right, &args.out);
        args.parts = (tern_tensor[]){*left, *right};
        EXPECT(fx, concatenate, &args);
    }
}

const family concatenate_family = {
    set_up_concatenate, call_concatenate, expect_concatenate, {MATRIX_DEFAULTS}};
