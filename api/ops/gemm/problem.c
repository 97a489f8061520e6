#include "api/ops/gemm/problem.h"

#include "api/core/args.h"
#include "api/core/operands.h"
#include "api/ops/common/layout.h"

enum { MOST_SIZE = 1 << 30 };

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

static tern_status check_sizes(const tern_gemm_args *g) {
    const tern_tensor *a = g->a, *b = g->b, *out = g->out;
    TERN_REQUIRE(
        a->rank >= 2 && b->rank >= 2 && out->rank >= 2 &&
            a->shape[a->rank - 1] == b->shape[b->rank - 2] &&
            a->shape[a->rank - 2] == out->shape[out->rank - 2] &&
            b->shape[b->rank - 1] == out->shape[out->rank - 1],
        "a has shape %s, b %s and out %s; expected [..., M, K], [..., K, N] and [..., M, N]",
        TERN_SHAPE(a), TERN_SHAPE(b), TERN_SHAPE(out));
    TERN_REQUIRE(tern_max(tern_max(a->shape[a->rank - 2], a->shape[a->rank - 1]),
                          b->shape[b->rank - 1]) <= MOST_SIZE,
                 "a has shape %s and b %s; expected M, N and K of at most 2^30", TERN_SHAPE(a),
                 TERN_SHAPE(b));
    int64_t elements = tern_element_count(out);
    TERN_REQUIRE(!elements ||
                     elements / out->shape[out->rank - 1] / out->shape[out->rank - 2] <= MOST_SIZE,
                 "out has shape %s; expected at most 2^30 matrices", TERN_SHAPE(out));
    TERN_TRY(tern_check_shape_is("bias", g->bias, 1, &out->shape[out->rank - 1]));
    TERN_TRY(tern_check_shape_is("product_out", g->product_out, out->rank, out->shape));
    return tern_check_shape_is("dgate", g->dgate, out->rank, out->shape);
}

static tern_status check_and_broadcast(const tern_plan *plan, const tern_gemm_args a,
                                       tern_gemm_problem *p) {
    TERN_REQUIRE(!a.product_out || !a.saved_product,
                 "product_out and saved_product are both given; expected at most one");
    TERN_REQUIRE(!a.dgate || (a.gate && a.saved_product),
                 "dgate needs both gate and saved_product");
    tern_operand operands[] = {[GEMM_A] = TERN_FIELD(a, TERN_FLOATS, 0),
                               [GEMM_B] = TERN_FIELD(b, TERN_FLOATS, 0),
                               [GEMM_OUT] = TERN_FIELD(out, TERN_FLOAT_OUTPUT, 1),
                               [GEMM_SIDE] = TERN_FIELD(product_out, TERN_OPTIONAL_FLOAT_OUTPUT, 0),
                               [GEMM_BIAS] = TERN_FIELD(bias, TERN_OPTIONAL_FLOATS, 0),
                               [GEMM_GATE] = TERN_FIELD(gate, TERN_OPTIONAL_FLOATS, 2),
                               [GEMM_SAVED] = TERN_FIELD(saved_product, TERN_OPTIONAL_FLOATS, 1),
                               [GEMM_RESIDUAL] = TERN_FIELD(residual, TERN_OPTIONAL_FLOATS, 1)};
    if (a.dgate) operands[GEMM_SIDE] = (tern_operand)TERN_FIELD(dgate, TERN_FLOAT_OUTPUT, 2);
    TERN_TRY(tern_check_operands(plan->device, operands, GEMM_TENSORS));
    TERN_TRY(tern_check_dtype_is("b", a.b, "a", a.a->dtype));
    TERN_TRY(check_sizes(&a));
    if (p->drops) {
        TERN_TRY(tern_make_random_keys(plan, a.randomness, "out", a.out, &p->random));
        TERN_CHECK_OPERANDS(
            plan, operands[GEMM_SIDE],
            {"device_counter", p->random.device_counter, TERN_INDICES | TERN_OPTIONAL, 0});
    }
    for (int i = 0, rank = a.out->rank; i < GEMM_TENSORS; i++) {
        const tern_tensor *t = operands[i].tensor;
        int64_t shape[TERN_MAX_RANK];
        memcpy(shape, a.out->shape, sizeof shape);
        if (i <= GEMM_B) memcpy(shape + rank - 2, t->shape + t->rank - 2, 2 * sizeof *shape);
        p->tensors[i].dtype = 0;
        if (t) TERN_TRY(tern_broadcast(operands[i].name, t, rank, shape, &p->tensors[i]));
    }
    return TERN_OK;
}

static void remove_axis(tern_tensor *t, int axis) {
    for (t->rank--; axis < t->rank; axis++)
        t->shape[axis] = t->shape[axis + 1], t->strides[axis] = t->strides[axis + 1];
}

/* Merges a leading axis into the next, if every tensor allows. Into M it goes only where B is the
 * same all along it. The rows keep their order, which dropout goes by. */
static void try_to_merge(tern_gemm_problem *p, int axis) {
    const tern_tensor *out = &p->tensors[GEMM_OUT], *b = &p->tensors[GEMM_B];
    int64_t size = out->shape[axis], inner = out->shape[axis + 1];
    bool is_into_m = axis == out->rank - 3;
    if (size > 1 && size * inner > MOST_SIZE) return;
    EACH_TENSOR (p) {
        bool fits = is_into_m && t == b
                        ? !t->strides[axis]
                        : inner == 1 || t->strides[axis] == t->strides[axis + 1] * inner;
        if (size > 1 && !fits) return;
    }
    EACH_TENSOR (p) {
        if (!is_into_m || t != b) {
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

/* Stores are fast along rows, so an output that lies by columns is made as its transpose. */
static void try_to_transpose(tern_gemm_problem *p) {
    const tern_tensor *out = &p->tensors[GEMM_OUT], a = p->tensors[GEMM_A];
    if (p->args.bias || p->drops || tern_stride(out, out->rank - 2) != 1 ||
        out->shape[out->rank - 1] == 1)
        return;
    p->tensors[GEMM_A] = p->tensors[GEMM_B], p->tensors[GEMM_B] = a;
    EACH_TENSOR (p)
        if (t >= out) *t = tern_transposed(*t);
}

tern_status tern_check_gemm(const tern_plan *plan, const void *args, tern_gemm_problem *p) {
    TERN_ARGS(tern_gemm_args, TERN_GEMM_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, alpha);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_FINITE(alpha);
    TERN_REQUIRE_FINITE(beta);
    TERN_REQUIRE_WITHIN(activation, TERN_IDENTITY, TERN_SILU);
    TERN_REQUIRE_WITHIN(dropout_rate, 0, 1);
    p->args = a, p->drops = a.dropout_rate > 0, p->random = (tern_random_keys){0};
    TERN_TRY(check_and_broadcast(plan, a, p));
    if (!tern_element_count(a.out)) return TERN_OK;

    p->tensors[GEMM_B] = tern_transposed(p->tensors[GEMM_B]);
    try_to_transpose(p);
    for (int axis = a.out->rank - 3; axis >= 0; axis--) try_to_merge(p, axis);
    if (!p->drops) sort_leading_axes(p); /* dropout goes by the rows' order */
    EACH_TENSOR (p) add_leading_axes(t);
    return TERN_OK;
}
