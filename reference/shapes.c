#include "reference/shapes.h"

int64_t ref_product(const tern_tensor *tensor, int first, int stop) {
    int64_t product = 1;
    for (int axis = first; axis < stop; axis++) product *= tensor->shape[axis];
    return product;
}

int64_t ref_count(const tern_tensor *tensor) { return ref_product(tensor, 0, tensor->rank); }
int64_t ref_rows(const tern_tensor *tensor) { return ref_product(tensor, 0, tensor->rank - 1); }

int64_t ref_width(const tern_tensor *tensor) {
    return tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
}

int64_t ref_source(const tern_tensor *few, const tern_tensor *many, int64_t i) {
    int64_t source = 0, span = 1;
    for (int back = 1; back <= few->rank && back <= many->rank; back++) {
        int64_t size = few->shape[few->rank - back], full_size = many->shape[many->rank - back];
        if (size > 1) source += i % full_size * span;
        i /= full_size;
        span *= size;
    }
    return source;
}

const double *ref_spread(ref_pass *pass, const tern_tensor *input, const tern_tensor *many) {
    if (!input) return NULL;
    ref_array given = ref_input(pass, input);
    int64_t count = ref_count(many);
    if (given.count == count) return given.values;
    double *values = ref_temporary(pass, count);
    for (int64_t i = 0; i < count; i++) values[i] = given.values[ref_source(input, many, i)];
    return values;
}

void ref_add_sums(ref_pass *pass, double *totals, const tern_tensor *few, const double *terms,
                  const tern_tensor *many, double scale) {
    double *sums = ref_temporary(pass, ref_count(few));
    for (int64_t i = 0; i < ref_count(many); i++) {
        double *sum = &sums[ref_source(few, many, i)];
        *sum = R(*sum + terms[i]);
    }
    for (int64_t i = 0; i < ref_count(few); i++) totals[i] = R(totals[i] + R(scale * sums[i]));
}
