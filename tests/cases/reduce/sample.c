#include "tests/cases/choices.h"

static const tern_tensor *maybe_reals(test_context *t, form rows, double low, double high) {
    return chance(t, 30) ? uniform(t, TERN_F32, 1, rows.shape, low, high) : NULL;
}

static const tern_tensor *maybe_wholes(test_context *t, form rows, double low, double high) {
    return chance(t, 30) ? uniform(t, any_index(t), 1, rows.shape, low, high) : NULL;
}

void random_sample(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    int64_t width = any_width(t);
    form f = {any_float(t),
              2,
              {pick(t, 1,
                    t->is_tiny     ? 2
                    : width > 5000 ? 4
                                   : 24),
               width}},
         rows = without_last_axis(f);
    tern_randomness r = any_randomness(t);
    tern_sample_args a = TERN_SAMPLE_ARGS_INIT;
    a.softcap = chance(t, 20) ? 30 : 0;
    a.logits = a.softcap ? any_uniform(t, f, -9, 9) : any_logits(t, f);
    a.tokens = blank(t, any_index(t), 1, rows.shape);
    a.temperature = (float)ONE_OF(t, 0, 6, 10, 10, 25) / 10;
    a.top_k = (int32_t)ONE_OF(t, 0, 0, 0, 1, 5, 50, 1500);
    a.top_p = (float)ONE_OF(t, 100, 100, 95, 50, 5, 0) / 100;
    a.min_p = (float)ONE_OF(t, 0, 0, 0, 5, 50) / 100;
    a.temperatures = maybe_reals(t, rows, 0.1, 2), a.top_ks = maybe_wholes(t, rows, 0, 300);
    a.top_ps = maybe_reals(t, rows, 0, 1), a.min_ps = maybe_reals(t, rows, 0, 0.2);
    a.seeds = maybe_wholes(t, rows, -2e9, 2e9), a.positions = maybe_wholes(t, rows, 0, 1e5);
    if (a.temperature || a.temperatures) a.randomness = &r;
    if (chance(t, 50)) {
        a.seen = uniform(t, chance(t, 50) ? TERN_BOOL : TERN_U8, 2, f.shape, 0, 1.2);
        a.repetition_penalty = (float)ONE_OF(t, 10, 13, 8) / 10;
        a.repetition_penalties = maybe_reals(t, rows, 0.9, 1.5);
    }
    check_sample(t, &a);
}
