#include "api/ops/common/layout.h"

#include "kernels/dialect/tensor_layout.h"

#include <stdlib.h>
#include <string.h>

tk_divisor tern_divisor(int64_t value) {
    __extension__ typedef unsigned __int128 u128;
    int shift = value > 1 ? 64 - __builtin_clzll((u64)value - 1) : 0;
    return (tk_divisor){value, (u64)(((u128)1 << (63 + shift)) / (u64)value) + 1, shift};
}

int tern_longest_aligned_run(const tern_tensor *t, int most) {
    if (!t || !t->buffer) return most;
    int last = t->rank - 1;
    if (last < 0 || t->strides[last] != 1) return 1;
    /* The lowest bit set in any step, in bytes; no access needs more than 16. */
    u64 size = (u64)1 << tern_size_shift(t->dtype), steps = t->buffer->address + t->offset;
    for (int axis = 0; axis < last; axis++) steps |= (u64)tern_stride(t, axis) * size;
    int run = most;
    while (run > 1 && steps & ((u64)tern_min(run * (i64)size, 16) - 1)) run /= 2;
    return run;
}

int tern_longest_run(const tern_tensor *t, int most) {
    int run = tern_longest_aligned_run(t, most);
    while (t && t->rank && t->shape[t->rank - 1] & (run - 1)) run /= 2;
    return run;
}

void tern_simplify(tern_tensor *views, int count, int lead) {
    int order[TERN_MAX_RANK], axes = 0;
    const tern_tensor model = views[lead];
    for (int axis = 0; axis < model.rank; axis++) {
        if (model.shape[axis] == 1) continue;
        int at = axes++;
        for (; at && llabs(model.strides[order[at - 1]]) < llabs(model.strides[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    unsigned merges = 0; /* bit i: the i-th axis joins the one before */
    for (int i = 1; i < axes; i++) {
        bool all = true;
        for (int v = 0; v < count; v++)
            all &= views[v].strides[order[i - 1]] ==
                   views[v].strides[order[i]] * model.shape[order[i]];
        merges |= (unsigned)all << i;
    }
    for (tern_tensor *view = views; view < views + count; view++) {
        int64_t strides[TERN_MAX_RANK];
        memcpy(strides, view->strides, sizeof strides);
        view->rank = 1;
        view->shape[0] = view->strides[0] = 1;
        for (int i = 0; i < axes; i++) {
            if (i && !(merges >> i & 1)) view->shape[view->rank++] = 1;
            view->shape[view->rank - 1] *= model.shape[order[i]];
            view->strides[view->rank - 1] = strides[order[i]];
        }
    }
}

int tern_describe_rows(const tern_tensor *const *tensors, int count, int row_rank,
                       tk_row_axes *axes, tk_rows *rows) {
    const int64_t *shape = NULL;
    for (int t = 0; t < count; t++) {
        rows[t] = (tk_rows){0};
        if (!tensors[t]) continue;
        shape = tensors[t]->shape;
        rows[t].offset = tern_first_element(tensors[t]);
        rows[t].column = tensors[t]->rank > row_rank ? tern_stride(tensors[t], row_rank) : 0;
    }
    *axes = (tk_row_axes){0};
    int rank = 0;
    int64_t size = 1; /* of the axis being gathered */
    for (int axis = row_rank - 1; shape && axis >= 0; axis--) {
        if (shape[axis] <= 1) continue;
        bool merges = rank > 0;
        for (int t = 0; t < count && merges; t++)
            merges = !tensors[t] || tensors[t]->strides[axis] == rows[t].stride[rank - 1] * size;
        if (merges) {
            size *= shape[axis];
            continue;
        }
        if (rank) axes->size[rank - 1] = tern_divisor(size);
        for (int t = 0; t < count; t++)
            rows[t].stride[rank] = tensors[t] ? tensors[t]->strides[axis] : 0;
        size = shape[axis];
        rank++;
    }
    return rank ? rank : 1;
}

void tern_pass_any_tensor(tern_launch *launch, const tern_tensor *t) {
    _Static_assert(TK_MAX_RANK == TERN_MAX_RANK, "the dialect holds any tensor");
    tk_tensor_layout layout = {tern_first_element(t), .rank = t->rank, .dtype = (i32)t->dtype};
    for (int axis = 0; axis < TK_MAX_RANK; axis++) {
        layout.shape[axis] = axis < t->rank ? t->shape[axis] : 1;
        layout.strides[axis] = axis < t->rank ? t->strides[axis] : 0;
    }
    tern_pass_tensor(launch, t);
    tern_pass_value(launch, &layout, sizeof layout);
}
