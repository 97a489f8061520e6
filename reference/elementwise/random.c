/* Dropout and random fills, as docs/ops.md defines them. */
#include "reference/elementwise/random.h"

#include "reference/shapes.h"

#include <math.h>

static const uint64_t GOLDEN = 0x9e3779b97f4a7c15;

static uint64_t mix(uint64_t z) {
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

uint64_t ref_key(uint64_t seed, uint64_t site, uint64_t counter) {
    return mix(mix(mix(seed + GOLDEN) + site * GOLDEN) + counter * GOLDEN);
}

uint64_t ref_row_key(uint64_t key, uint64_t row) { return mix(key + (row + 1) * GOLDEN); }

ref_draws ref_draws_for(ref_pass *pass, const tern_randomness *r, const tern_tensor *tensor) {
    const double *on_device = ref_input(pass, r->device_counter).values;
    uint64_t counter = r->counter + (on_device ? (uint64_t)(int64_t)*on_device : 0),
             sample_rows = (uint64_t)ref_product(tensor, 1, tensor->rank - 1);
    return (ref_draws){ref_key(r->seed, r->site, counter), (uint64_t)r->sample_offset * sample_rows,
                       (uint64_t)ref_width(tensor)};
}

static uint64_t row_key(ref_draws d, int64_t i) {
    return ref_row_key(d.key, d.first_row + (uint64_t)i / d.width);
}

static uint32_t column(ref_draws d, int64_t i) { return (uint32_t)((uint64_t)i % d.width); }

static uint32_t dropout_draw(ref_draws d, int64_t i) {
    uint32_t x = column(d, i) * 0x9e3779b9 + (uint32_t)d.key;
    x = (x ^ x >> 16) * 0x7feb352d;
    return ((uint32_t)(row_key(d, i) >> 32) | 1) * ((x ^ x >> 15) | 1);
}

double ref_dropout_factor(const ref_pass *pass, ref_draws d, double rate, int64_t i) {
    double n = round(rate * 0x1p31);
    return dropout_draw(d, i) > fmin(2 * n, UINT32_MAX) ? R(1 / (1 - n / 0x1p31)) : 0;
}

const double *ref_dropout_factors(ref_pass *pass, const tern_randomness *randomness, double rate,
                                  const tern_tensor *tensor) {
    ref_draws d = ref_draws_for(pass, randomness, tensor);
    int64_t count = ref_count(tensor);
    double *factors = ref_temporary(pass, count);
    for (int64_t i = 0; i < count; i++) factors[i] = ref_dropout_factor(pass, d, rate, i);
    return factors;
}

REFERENCE(dropout, tern_dropout_args) {
    const double *factors = ref_dropout_factors(pass, a->randomness, a->rate, a->out);
    ref_array x = ref_input(pass, a->x);
    double *out = ref_output(pass, "out", a->out);
    for (int64_t i = 0; i < x.count; i++) out[i] = R(x.values[i] * factors[i]);
}

REFERENCE(random_fill, tern_random_fill_args) {
    ref_draws d = ref_draws_for(pass, a->randomness, a->out);
    double *out = ref_output(pass, "out", a->out);
    for (int64_t i = 0; i < ref_count(a->out); i++) {
        uint64_t z = mix(row_key(d, i) + ((uint64_t)column(d, i) + 1) * GOLDEN);
        double u = (double)(z >> 40) / 0x1p24, v = (double)(z % (1 << 24)) / 0x1p24, draw = u;
        if (a->distribution == TERN_NORMAL)
            draw = R(R(sqrt(-2 * R(log(1 - u)))) * R(cos(R(R(2 * M_PI) * v))));
        out[i] = R(a->shift + R(a->scale * draw));
    }
}
