#include "api/ops/gemm/problem.h"

#include "api/core/operands.h"
#include "api/ops/common/layout.h"

/* Loops with `t` over the tensors that a problem has. */
#define EACH_TENSOR(p)                                                        \
    for (tern_tensor *t = (p)->tensors; t < (p)->tensors + GEMM_TENSORS; t++) \
        if (t->dtype)

static void swap_axes(tern_tensor *t, int i, int j) {
    int64_t size = t->shape[i], stride = t->strides[i];
    t->shape[i] = t->shape[j], t->strides[i] = t->strides[j];
    t->shape[j] = size, t->strides[j] = stride;
}

tern_tensor tern_transposed(tern_tensor t) {
    swap_axes(&t, t.rank - 2, t.rank - 1);
    return t;
}

static void remove_axis(tern_tensor *t, int axis) {
    for (t->rank--; axis < t->rank; axis++)
        t->shape[axis] = t->shape[axis + 1], t->strides[axis] = t->strides[axis + 1];
}

/* Merges a leading axis into the next, if every tensor allows. Into M it goes only where B is the
 * same all along it. The rows keep their order, which dropout goes by. */
static void try_to_merge(tern_gemm_problem *p, int axis) {
    const tern_tensor *out = &p->tensors[GEMM_OUT];
    int64_t size = out->shape[axis], inner = out->shape[axis + 1];
    bool is_into_m = axis == out->rank - 3;
    if (size > 1 && (size * inner > TERN_MOST_GEMM_SIZE || (is_into_m && p->scale_shifts[0])))
        return;
    EACH_TENSOR (p) {
        bool fits = is_into_m && tern_is_of_b(p, t)
                        ? !t->strides[axis]
                        : inner == 1 || t->strides[axis] == t->strides[axis + 1] * inner;
        if (size > 1 && !fits) return;
    }
    EACH_TENSOR (p) {
        if (!is_into_m || !tern_is_of_b(p, t)) {
            if (inner == 1) t->strides[axis + 1] = t->strides[axis];
            t->shape[axis + 1] *= size;
        }
        remove_axis(t, axis);
    }
}

/* A launch takes the last two leading axes, so those should be the largest. */
static void sort_leading_axes(tern_gemm_problem *p) {
    const tern_tensor *out = &p->tensors[GEMM_OUT];
    for (int i = 0; i < out->rank - 4; i++)
        for (int j = i + 1; j < out->rank - 2; j++)
            if (out->shape[i] > out->shape[j])
                EACH_TENSOR (p) swap_axes(t, i, j);
}

static void add_leading_axes(tern_tensor *t) {
    for (; t->rank < 4; t->rank++) {
        for (int axis = t->rank; axis > 0; axis--)
            t->shape[axis] = t->shape[axis - 1], t->strides[axis] = t->strides[axis - 1];
        t->shape[0] = 1;
    }
}

bool tern_may_transpose(const tern_gemm_problem *p) {
    return TERN_FLOATS >> p->args.a->dtype & 1 && !p->args.bias && !p->drops && !p->packed.kind &&
           !p->args.gate_b && !p->args.norm_weight;
}

void tern_transpose_product(tern_gemm_problem *p) {
    const tern_tensor *out = &p->tensors[GEMM_OUT], a = p->tensors[GEMM_A];
    p->tensors[GEMM_A] = p->tensors[GEMM_B], p->tensors[GEMM_B] = a;
    EACH_TENSOR (p)
        if (t >= out) *t = tern_transposed(*t);
}

/* Stores are fast along rows, so an output that lies by columns is made as its transpose. */
static void try_to_transpose(tern_gemm_problem *p) {
    const tern_tensor *out = &p->tensors[GEMM_OUT];
    if (tern_may_transpose(p) && tern_stride(out, out->rank - 2) == 1 &&
        out->shape[out->rank - 1] > 1)
        tern_transpose_product(p);
}

void tern_merge_leading_axes(tern_gemm_problem *p) {
    if (!p->grouping) {
        try_to_transpose(p);
        for (int axis = p->args.out->rank - 3; axis >= 0; axis--) try_to_merge(p, axis);
        if (!p->drops) sort_leading_axes(p); /* dropout goes by the rows' order */
    }
    EACH_TENSOR (p) add_leading_axes(t);
}
