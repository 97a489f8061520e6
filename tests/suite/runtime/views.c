#include "api/core/overlap.h"
#include "api/ops/common/layout.h"
#include "tests/suite/suite.h"

static tern_tensor *counting(test_context *t) {
    return reshaped(t, plain(t, TERN_I32, 12, VALUES(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)),
                    SHAPE(3, -1));
}

TEST(views_see_the_elements_they_should) {
    tern_tensor *x = counting(t);
    expect_values(t, sliced(t, x, -1, 1, 3), VALUES(1, 2, 5, 6, 9, 10), 0);
    expect_values(t, selected(t, x, 1, 3), VALUES(3, 7, 11), 0);
    expect_values(t, reshaped(t, transposed(t, x, 0, 1), SHAPE(2, 2, 1, 3)),
                  VALUES(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11), 0);
    expect_values(t, reshaped(t, reshaped(t, x, SHAPE(2, 1, 6)), SHAPE(4, 3)), values_of(t, x), 0);
    expect_values(t, broadcast(t, sliced(t, x, 1, 2, 3), SHAPE(1, 3, 2)),
                  VALUES(2, 2, 6, 6, 10, 10), 0);
    assert_int_equal(element_count(reshaped(t, sliced(t, x, 0, 3, 3), SHAPE(5, 0))), 0);
}

TEST(views_that_cannot_be_are_refused) {
    tern_tensor *x = counting(t), view = {0};
    REFUSED(tern_tensor_slice(x, 2, 0, 1, &view), "axis is 2");
    REFUSED(tern_tensor_slice(x, 0, 2, 4, &view), "stop <= 3");
    REFUSED(tern_tensor_select(x, 0, 3, &view), "index is 3");
    REFUSED(tern_tensor_reshape(x, SHAPE(5, -1), &view), "doesn't fit");
    REFUSED(tern_tensor_reshape(x, SHAPE(-1, -1), &view), "sizes of 0 or more");
    REFUSED(tern_tensor_reshape(transposed(t, x, 0, 1), SHAPE(12), &view), "copy it first");
    REFUSED(tern_tensor_broadcast(x, SHAPE(6, 4), &view), "doesn't broadcast");
    REFUSED(tern_tensor_dense(x->buffer, 4, TERN_I32, SHAPE(12), &view), "leaves its buffer");
    REFUSED(tern_tensor_dense(x->buffer, 2, TERN_I32, SHAPE(1), &view), "misaligned");
    REFUSED(tern_tensor_dense(x->buffer, 0, TERN_I32, SHAPE(1 << 30, 1 << 30, 1 << 30), &view),
            "at most 2^56");
    REFUSED(tern_tensor_dense(x->buffer, 0, TERN_I32, 9, x->shape, &view), "rank 9");
    REFUSED(tern_tensor_dense(x->buffer, 0, (tern_dtype)0, SHAPE(1), &view), "dtype 0");
    x->strides[0] = -4;
    REFUSED(tern_tensor_transpose(x, 0, 1, &view), "leaves its buffer");
    x->strides[0] = INT64_MAX;
    REFUSED(tern_tensor_transpose(x, 0, 1, &view), "leaves its buffer");
    assert_null(view.buffer);
}

static tern_tensor any_view(test_context *t, tern_buffer *buffer) {
    tern_tensor view = {.buffer = buffer,
                        .offset = (uint64_t)(4 * pick(t, 150, 200)),
                        .dtype = any_float(t),
                        .rank = (int)pick(t, 0, 3)};
    for (int axis = 0; axis < view.rank; axis++)
        view.shape[axis] = pick(t, 1, 4), view.strides[axis] = pick(t, -12, 12);
    return view;
}

/* Marks the view's bytes, and says whether any already had one of the marks in `seek`. */
static bool mark(char *bytes, const tern_tensor *view, char own, char seek) {
    bool met = false;
    for (int64_t i = 0; i < element_count(view); i++)
        for (char *at = bytes + ref_locate(view, i), *end = at + tern_dtype_size(view->dtype);
             at < end; at++) {
            met |= (*at & seek) != 0;
            *at = (char)(*at | own);
        }
    return met;
}

TEST(overlap_agrees_with_marking_every_byte) {
    tern_buffer *buffer = plain(t, TERN_BOOL, 1400, NULL)->buffer;
    for (int i = 0; i < 20000; i++) {
        char bytes[1400] = {0};
        tern_tensor a = any_view(t, buffer), b = any_view(t, buffer);
        assert_int_equal(tern_overlaps_itself(&a), mark(bytes, &a, 1, 1));
        assert_int_equal(tern_overlaps(&a, &b), mark(bytes, &b, 2, 1));
    }
}

TEST(divisors_divide_exactly) {
    __extension__ typedef unsigned __int128 u128;
    for (int i = 0; i < 20000; i++) {
        int64_t value = pick(t, 1, (int64_t)1 << pick(t, 0, 40)),
                n = pick(t, 1, 1 << 16) * value - pick(t, 0, 1);
        tk_divisor d = tern_divisor(value);
        assert_int_equal((uint64_t)((u128)(2 * n) * d.multiplier >> 64) >> d.shift, n / value);
    }
}

TEST(overlap_of_long_views_is_not_missed_or_imagined) {
    enum { LENGTH = 100000 };
    tern_buffer *buffer;
    OK(tern_buffer_create(device, (size_t)LENGTH * 256, &buffer));
    tern_tensor a = {buffer, 0, TERN_F32, 3, {2, LENGTH, 2}, {(int64_t)32 * LENGTH, 8, 1}, {0}},
                b = a;
    b.strides[0] += 4, b.strides[1] = 16;
    assert_true(tern_overlaps(&a, &b));
    b.offset = 8;
    assert_false(tern_overlaps(&a, &b));
    tern_buffer_destroy(buffer);
}
