#include "tests/arguments/wild.h"

#include "tests/arguments/stage.h"

#include <math.h>

int64_t wild_size(test_context *t) {
    if (chance(t, 25)) return ONE_OF(t, 0, 0, 1, 1, 2, 3, 8, 64);
    if (chance(t, 10)) return ONE_OF(t, 65521, 16777213, 1073741789, INT32_MAX); /* primes */
    return ((int64_t)1 << pick(t, 1, chance(t, 70) ? 32 : 56)) + ONE_OF(t, -1, 0, 0, 1);
}

int64_t wild_whole(test_context *t) {
    if (chance(t, 30))
        return ONE_OF(t, INT64_MIN, INT64_MIN + 1, INT64_MAX, 1LL << 62, -(1LL << 61));
    return chance(t, 70) ? wild_size(t) : -wild_size(t);
}

double wild_real(test_context *t) {
    const double values[] = {0,         1,       0.5,     1 - 0x1p-53, 0x1p-149,
                             0x1p-1074, FLT_MAX, DBL_MAX, INFINITY,    NAN};
    double value =
        chance(t, 70) ? values[pick(t, 0, COUNT(values) - 1)] : ldexp(1, (int)pick(t, -200, 200));
    return chance(t, 80) ? value : -value;
}

void make_wild(test_context *t, tern_tensor *x) {
    int axis =
        (int)pick(t, 0, x->rank > 0 && x->rank <= TERN_MAX_RANK ? x->rank - 1 : TERN_MAX_RANK - 1);
    switch (pick(t, 0, 9)) {
    case 0: x->rank = (int)pick(t, -1, TERN_MAX_RANK + 1); break;
    case 1: x->dtype = (tern_dtype)pick(t, 0, LAST_DTYPE + 1); break;
    case 2: x->shape[axis] = wild_whole(t); break;
    case 3: x->shape[axis] = wild_size(t), x->strides[axis] = 0; break;
    case 4: x->offset = (uint64_t)wild_whole(t); break;
    case 5: x->buffer = chance(t, 20) ? NULL : stage.vast[0], x->offset = VAST_BYTES / 2; break;
    case 6: x->strides[axis] = wild_whole(t); break;
    default: /* with room for the stride */
        x->buffer = roomy(TERN_F32, SCALAR).buffer, x->offset = VAST_BYTES / 2;
        x->strides[axis] = wild_whole(t);
    }
}
