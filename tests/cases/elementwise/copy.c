#include "tests/cases/choices.h"

enum { MOST_PARTS = 20 };

static tern_tensor *source(test_context *t, form f) {
    double reach = f.dtype == TERN_BOOL ? 1 : (double)ONE_OF(t, 3, 300, 60000);
    return uniform(t, f.dtype, f.rank, f.shape, -reach, reach);
}

static tern_tensor *destination(test_context *t, form f) {
    return blank(t, f.dtype, f.rank, f.shape);
}

static form maybe_converted(test_context *t, form f, int percent) {
    return chance(t, percent) ? with_dtype(f, any_dtype(t)) : f;
}

static void fill(test_context *t) {
    tern_fill_args a = TERN_FILL_ARGS_INIT;
    a.out = destination(t, maybe_converted(t, any_form(t, 0), 50));
    a.value = (double)ONE_OF(t, 0, 10, -27, 123456, 70000000000) / 10;
    check_fill(t, &a);
}

static void copy(test_context *t) {
    form f = maybe_converted(t, any_form(t, 0), 40);
    tern_copy_args a = TERN_COPY_ARGS_INIT;
    a.x = source(t, maybe_reduced(t, f));
    if (chance(t, 30)) t->layout = (layout)pick(t, DENSE, WILD);
    a.out = destination(t, maybe_converted(t, f, 60));
    check_copy(t, &a);
}

static int64_t any_side(test_context *t) {
    if (t->is_tiny) return pick(t, 16, 40);
    return chance(t, 50) ? 8 * pick(t, 9, 24) : pick(t, 65, 200);
}

/* The two views have their unit strides on different axes, each longer than a tile. */
static void transpose(test_context *t) {
    form f = {.dtype = chance(t, 70) ? any_float(t) : any_dtype(t)};
    f.rank = (int)pick(t, 2, t->is_tiny ? 2 : 4);
    int axis = (int)pick(t, 0, f.rank - 2), last = f.rank - 1;
    for (int i = 0; i < f.rank; i++)
        f.shape[i] = i == axis || i == last ? any_side(t) : pick(t, 1, 2);
    form turned = maybe_converted(t, f, 40);
    turned.shape[axis] = f.shape[last], turned.shape[last] = f.shape[axis];
    tern_copy_args a = TERN_COPY_ARGS_INIT;
    a.x = source(t, f), a.out = destination(t, turned);
    const tern_tensor **view = chance(t, 50) ? &a.x : &a.out;
    *view = transposed(t, *view, axis, last);
    check_copy(t, &a);
}

/* Cuts the form along an axis into parts, of which some may be empty. Returns their count. */
static int cut(test_context *t, form f, int axis, tern_tensor *(*make)(test_context *, form),
               tern_tensor *parts) {
    int count = (int)pick(t, 1, chance(t, 50) ? 3 : MOST_PARTS);
    int64_t left = f.shape[axis], grain = ONE_OF(t, 1, 8);
    int odd_one = chance(t, 30) ? (int)pick(t, 0, count - 1) : -1;
    for (int i = 0; i < count; i++) {
        int64_t size = pick(t, 0, 2 * left / (count - i) + 1);
        if (size > grain) size -= size % grain;
        left -= f.shape[axis] = i == count - 1 || size > left ? left : size;
        parts[i] = *make(t, i == odd_one ? with_dtype(f, any_dtype(t)) : f);
    }
    return count;
}

static void concatenate(test_context *t) {
    form f = maybe_converted(t, any_form(t, 1), 20);
    tern_tensor parts[MOST_PARTS];
    tern_concatenate_args a = TERN_CONCATENATE_ARGS_INIT;
    a.axis = (int)pick(t, -f.rank, f.rank - 1);
    a.parts = parts, a.count = cut(t, f, (a.axis + f.rank) % f.rank, source, parts);
    a.out = destination(t, maybe_converted(t, f, 20));
    check_concatenate(t, &a);
}

static void concatenate_backward(test_context *t) {
    form f = any_form(t, 1);
    tern_tensor dparts[MOST_PARTS];
    tern_concatenate_backward_args a = TERN_CONCATENATE_BACKWARD_ARGS_INIT;
    a.axis = (int)pick(t, -f.rank, f.rank - 1);
    a.dparts = dparts, a.count = cut(t, f, (a.axis + f.rank) % f.rank, destination, dparts);
    a.dout = source(t, maybe_converted(t, f, 20));
    check_concatenate_backward(t, &a);
}

void random_copy(test_context *t, uint64_t seed) {
    static void (*const ops[])(test_context *) = {
        transpose, concatenate, copy, concatenate_backward, fill, transpose, copy};
    begin_case(t, __func__, seed);
    ops[seed % COUNT(ops)](t);
}
