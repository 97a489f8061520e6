/* Tensors of any dtype and layout, one element at a time, for users' code. */
#include "dialect/tensor_layout.h"

typedef struct {
    TK_GLOBAL void *base;
    tk_tensor_layout layout;
} tk_tensor;

#define TK_TENSOR_PARAMETER(name) TK_GLOBAL void *name##_base, tk_tensor_layout name##_layout
#define TK_TENSOR(name) tk_tensor_of(name##_base, name##_layout)

TK_FUNCTION tk_tensor tk_tensor_of(TK_GLOBAL void *base, tk_tensor_layout layout) {
    tk_tensor t = {base, layout};
    return t;
}

TK_FUNCTION i64 tk_count(tk_tensor t) {
    i64 count = 1;
    TK_EACH (axis, TK_MAX_RANK) count *= t.layout.shape[axis];
    return count;
}

/* The index of element n, counted in row-major order. */
TK_FUNCTION i64 tk_nth(tk_tensor t, i64 n) {
    i64 index = t.layout.offset;
    TK_EACH (i, TK_MAX_RANK - 1) {
        const int axis = TK_MAX_RANK - 1 - i;
        if (axis < t.layout.rank) {
            i64 before = n / t.layout.shape[axis];
            index += (n - before * t.layout.shape[axis]) * t.layout.strides[axis];
            n = before;
        }
    }
    return index + n * t.layout.strides[0];
}

/* The index of the element at these coordinates, of which those past the rank don't count. */
TK_FUNCTION i64 tk_index(tk_tensor t, i64 i, i64 j, i64 k, i64 l) {
    return t.layout.offset + i * t.layout.strides[0] + j * t.layout.strides[1] +
           k * t.layout.strides[2] + l * t.layout.strides[3];
}

/* Of an integer or a bool. */
TK_FUNCTION i64 tk_get_integer(tk_tensor t, i64 index) {
    if (t.layout.dtype == TK_I32 || t.layout.dtype == TK_I64)
        return tk_load_index(t.layout.dtype, t.base, index);
    u8 byte = ((TK_GLOBAL const u8 *)t.base)[index];
    return t.layout.dtype == TK_I8 ? (i8)byte : t.layout.dtype == TK_U8 ? byte : byte != 0;
}

TK_FUNCTION void tk_set_integer(tk_tensor t, i64 index, i64 x) {
    if (t.layout.dtype == TK_I64)
        ((TK_GLOBAL i64 *)t.base)[index] = x;
    else if (t.layout.dtype == TK_I32)
        ((TK_GLOBAL i32 *)t.base)[index] = (i32)x;
    else
        ((TK_GLOBAL u8 *)t.base)[index] = t.layout.dtype == TK_BOOL ? x != 0 : (u8)x;
}

/* Of any dtype. */
TK_FUNCTION float tk_get(tk_tensor t, i64 index) {
    if (!TK_IS_FLOAT(t.layout.dtype)) return (float)tk_get_integer(t, index);
    float x = 0;
    TK_EACH (i, TK_E5M2 + 1)
        if (TK_IS_FLOAT(i) && t.layout.dtype == i) tk_load(i, 1, t.base, index, &x);
    return x;
}

/* To an integer it rounds to nearest even, and saturates. NaN gives 0. */
TK_FUNCTION void tk_set(tk_tensor t, i64 index, float x) {
    const int dtype = t.layout.dtype;
    if (dtype == TK_BOOL)
        tk_set_integer(t, index, x != 0);
    else if (!TK_IS_FLOAT(dtype))
        tk_set_integer(t, index, tk_saturate(dtype, tk_round(x)));
    TK_EACH (i, TK_E5M2 + 1)
        if (TK_IS_FLOAT(i) && dtype == i) tk_store(i, 1, t.base, index, &x);
}
