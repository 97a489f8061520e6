/* Dropout, and random fills. */
#include "tests/cases/choices.h"

void random_dropout(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    form f = any_form(t, 0);
    tern_randomness randomness = any_randomness(t);
    if (seed % 3 == 1) {
        tern_random_fill_args a = TERN_RANDOM_FILL_ARGS_INIT;
        a.out = any_output(t, f), a.randomness = &randomness;
        a.distribution = seed % 2 ? TERN_NORMAL : TERN_UNIFORM;
        if (chance(t, 50)) a.scale = 0.02f, a.shift = -1.5f;
        check_random_fill(t, &a);
    } else {
        tern_dropout_args a = TERN_DROPOUT_ARGS_INIT;
        a.x = any_input(t, f), a.out = any_output_or(t, f, a.x);
        a.randomness = &randomness, a.rate = (double)pick(t, 1, 95) / 100;
        check_dropout(t, &a);
    }
}
