#include "tests/cases/choices.h"

enum { MOST_ELEMENTS = 100000, MOST_TINY_ELEMENTS = 400, MOST_ROWS = 3000, FEW_RESULTS = 32 };

void begin_case(test_context *t, const char *family, uint64_t seed) {
    for (; *family; family++) seed = seed * 1000003 + (uint64_t)*family;
    test_seed(t, seed);
    if (chance(t, 25)) t->layout = DENSE; /* the usual one, and with odd widths the hardest */
}

int64_t any_width(test_context *t) {
    if (t->is_tiny) return ONE_OF(t, 1, 3, 8, 17, 40, 64, 131);
    if (chance(t, 50)) return ONE_OF(t, 8, 24, 64, 128, 768, 1024, 1600, 4096, 5120, 12288, 32000);
    return pick(t, 1, (int64_t)1 << pick(t, 1, 16));
}

form any_form(test_context *t, int least_rank) {
    form f = {.dtype = any_float(t)};
    f.rank = (int)(chance(t, 50) ? pick(t, 2, 3) : pick(t, least_rank, 5));
    if (!f.rank) return f;
    int64_t width = f.shape[f.rank - 1] = any_width(t),
            rows = (t->is_tiny ? MOST_TINY_ELEMENTS : MOST_ELEMENTS) / width;
    if (rows > MOST_ROWS) rows = MOST_ROWS;
    for (int axis = f.rank - 2; axis >= 0; axis--) {
        int64_t most = axis ? ONE_OF(t, 3, 9, 70) : ONE_OF(t, 5, 70, MOST_ROWS);
        f.shape[axis] = pick(t, 1, most < rows ? most : rows);
        rows /= f.shape[axis];
    }
    return f;
}

form any_reduction_of(test_context *t, form f) {
    int gone = chance(t, 40) ? (int)pick(t, 0, f.rank) : 0;
    form few = {.dtype = f.dtype, .rank = f.rank - gone};
    for (int axis = 0; axis < few.rank; axis++)
        few.shape[axis] = chance(t, 45) ? 1 : f.shape[gone + axis];
    return few;
}

form maybe_reduced(test_context *t, form f) { return chance(t, 30) ? any_reduction_of(t, f) : f; }
form without_last_axis(form f) { return f.rank--, f; }
form last_axis_of(form f) { return (form){f.dtype, 1, {f.shape[f.rank - 1]}}; }
form with_dtype(form f, tern_dtype dtype) { return f.dtype = dtype, f; }

int64_t form_count(form f) {
    int64_t count = 1;
    for (int axis = 0; axis < f.rank; axis++) count *= f.shape[axis];
    return count;
}

tern_dtype any_dtype(test_context *t) { return (tern_dtype)pick(t, TERN_F32, LAST_DTYPE); }

tern_activation_kind any_activation(test_context *t) {
    return (tern_activation_kind)pick(t, TERN_IDENTITY, TERN_SILU);
}

tern_tensor *any_output(test_context *t, form f) {
    layout usual = t->layout;
    if (chance(t, 8)) t->layout = (layout)pick(t, DENSE, WILD);
    tern_tensor *tensor = blank(t, chance(t, 20) ? any_float(t) : f.dtype, f.rank, f.shape);
    t->layout = usual;
    return tensor;
}

tern_tensor *any_uniform(test_context *t, form f, double low, double high) {
    tern_tensor *tensor = any_output(t, f);
    set_uniform(t, tensor, low, high);
    return tensor;
}

tern_tensor *any_terms(test_context *t, form f, int64_t results) {
    return results < FEW_RESULTS ? any_uniform(t, f, 0.5, 1.5) : any_uniform(t, f, -3, 3);
}

tern_tensor *any_input(test_context *t, form f) { return any_terms(t, f, form_count(f)); }

tern_tensor *any_total(test_context *t, form f, bool accumulate) {
    if (chance(t, 60)) f.dtype = TERN_F32;
    return accumulate ? any_input(t, f) : any_output(t, f);
}

const tern_tensor *any_output_or(test_context *t, form f, const tern_tensor *input) {
    bool fits = input && input->rank == f.rank && element_count(input) == form_count(f);
    return fits && chance(t, 30) ? input : any_output(t, f);
}

static uint64_t any_word(test_context *t) {
    uint64_t small = (uint64_t)pick(t, 0, 1000);
    return chance(t, 50) ? small : small * 0xd1342543de82ef95;
}

tern_randomness any_randomness(test_context *t) {
    tern_randomness r = TERN_RANDOMNESS_INIT;
    r.seed = any_word(t), r.counter = any_word(t), r.site = any_word(t);
    r.sample_offset = ONE_OF(t, 0, 0, 3, (int64_t)1 << 33);
    if (chance(t, 40)) r.device_counter = uniform(t, any_index(t), SCALAR, -1e9, 1e9);
    return r;
}

tern_tensor *any_logits(test_context *t, form f) {
    double middle = (double)ONE_OF(t, 0, 0, -120, 100), reach = (double)ONE_OF(t, 1, 4, 12);
    return any_uniform(t, f, middle - reach, middle + reach);
}
