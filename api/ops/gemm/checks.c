#include "api/ops/gemm/checks.h"

#include "api/core/args.h"
#include "api/core/operands.h"
#include "api/ops/common/layout.h"
#include "api/ops/gemm/packed.h"
#include "kernels/gemm/params.h"

enum { MOST_GROUPS = 1 << 16 };
enum { GROUP_ENDS = GEMM_TENSORS, GATE_B, NORM_WEIGHT, PACKED_GATE, OPERANDS };

static int64_t rows_of(const tern_tensor *t) { return t->shape[t->rank - 2]; }
static int64_t columns_of(const tern_tensor *t) { return t->shape[t->rank - 1]; }
static bool is_fp8(const tern_tensor *t) { return TERN_FP8 >> t->dtype & 1; }

static tern_status check_choices(const tern_gemm_args *a) {
    TERN_REQUIRE(!a->product_out || !a->saved_product,
                 "product_out and saved_product are both given; expected at most one");
    TERN_REQUIRE(!a->dgate || (a->gate && a->saved_product),
                 "dgate needs both gate and saved_product");
    TERN_REQUIRE(!a->b != !a->packed_b, "b and packed_b are both %s; expected one",
                 a->b ? "given" : "NULL");
    TERN_REQUIRE(!a->gate_b || !(a->gate || a->saved_product || a->packed_b),
                 "gate_b is given with gate, saved_product or packed_b; expected none of those");
    TERN_REQUIRE(
        !a->packed_gate_b || (a->packed_b && !a->gate && !a->saved_product && !a->group_ends),
        "packed_gate_b is given without packed_b, or with gate, saved_product or group_ends");
    TERN_REQUIRE(!a->group_ends || !(a->gate_b || a->norm_weight),
                 "group_ends is given with gate_b or norm_weight; expected neither");
    return TERN_OK;
}

static tern_status check_dtypes(const tern_gemm_problem *p) {
    const tern_gemm_args *a = &p->args;
    if (a->packed_b) {
        TERN_REQUIRE(a->a->dtype == p->packed.dtype, "a is %s; expected %s, the dtype of packed_b",
                     tern_dtype_name(a->a->dtype), tern_dtype_name(p->packed.dtype));
    } else if (!is_fp8(a->a) || !is_fp8(a->b)) {
        TERN_TRY(tern_check_dtype_is("b", a->b, "a", a->a->dtype));
    }
    TERN_REQUIRE(is_fp8(a->a) || !(a->a_scale || a->b_scale),
                 "a_scale or b_scale is given, and a is %s; expected e4m3 or e5m2",
                 tern_dtype_name(a->a->dtype));
    TERN_REQUIRE(!is_fp8(a->a) || !(a->gate_b || a->norm_weight),
                 "gate_b or norm_weight is given, and a is %s; expected f32, f16 or bf16",
                 tern_dtype_name(a->a->dtype));
    return tern_check_dtype_is("gate_b", a->gate_b, "a", a->a->dtype);
}

/* `b` has a packed weight's shape, if that is what `b_name` names. */
static tern_status check_sizes(const tern_gemm_args *g, const tern_tensor *b, const char *b_name) {
    const tern_tensor *a = g->a, *out = g->out;
    TERN_REQUIRE(
        a->rank >= 2 && b->rank >= 2 && out->rank >= 2 && columns_of(a) == rows_of(b) &&
            rows_of(a) == rows_of(out) && columns_of(b) == columns_of(out),
        "a has shape %s, %s %s and out %s; expected [..., M, K], [..., K, N] and [..., M, N]",
        TERN_SHAPE(a), b_name, TERN_SHAPE(b), TERN_SHAPE(out));
    TERN_REQUIRE(tern_max(tern_max(rows_of(a), columns_of(a)), columns_of(b)) <=
                     TERN_MOST_GEMM_SIZE,
                 "a has shape %s and %s %s; expected M, N and K of at most 2^30", TERN_SHAPE(a),
                 b_name, TERN_SHAPE(b));
    int64_t elements = tern_element_count(out);
    TERN_REQUIRE(!elements || elements / columns_of(out) / rows_of(out) <= TERN_MOST_GEMM_SIZE,
                 "out has shape %s; expected at most 2^30 matrices", TERN_SHAPE(out));
    TERN_TRY(tern_check_shape_is("bias", g->bias, 1, &out->shape[out->rank - 1]));
    TERN_TRY(tern_check_shape_is("norm_weight", g->norm_weight, 1, &a->shape[a->rank - 1]));
    TERN_REQUIRE(!g->gate_b || tern_same_shape(g->gate_b, b),
                 "gate_b has shape %s and b %s; expected one shape", TERN_SHAPE(g->gate_b),
                 TERN_SHAPE(b));
    TERN_TRY(tern_check_shape_is("product_out", g->product_out, out->rank, out->shape));
    return tern_check_shape_is("dgate", g->dgate, out->rank, out->shape);
}

static tern_status check_groups(tern_gemm_problem *p, const tern_tensor *b, const char *b_name) {
    const tern_tensor *ends = p->args.group_ends, *a = p->args.a, *out = p->args.out;
    p->grouping = !ends ? GEMM_UNGROUPED : b->rank == 3 ? GEMM_GROUPS_ROWS : GEMM_GROUPS_DEPTH;
    TERN_REQUIRE(
        !p->packed.kind || (b->rank == 3) == (ends != NULL),
        "packed_b has data of shape %s; expected [G, bytes] with group_ends, and else [bytes]",
        TERN_SHAPE(p->packed.data));
    if (!ends) return TERN_OK;
    TERN_REQUIRE(ends->rank == 1 && ends->shape[0] >= 1 && ends->shape[0] <= MOST_GROUPS,
                 "group_ends has shape %s; expected [G], for 1 to %d groups", TERN_SHAPE(ends),
                 MOST_GROUPS);
    TERN_REQUIRE(
        a->rank == 2 && b->rank + out->rank == 5 &&
            (b->rank == 3 ? b : out)->shape[0] == ends->shape[0],
        "group_ends has shape %s, a %s, %s %s and out %s; expected [G] and [M, K], and then "
        "[G, K, N] and [M, N], or [K, N] and [G, M, N]",
        TERN_SHAPE(ends), TERN_SHAPE(a), b_name, TERN_SHAPE(b), TERN_SHAPE(out));
    return TERN_OK;
}

/* Gives a view of the scale of a or b that has a row for each of the factor's, or for each block of
 * them. */
static tern_status check_scale(tern_gemm_problem *p, int is_b, const tern_tensor *factor,
                               tern_tensor *view) {
    const tern_tensor *scale = is_b ? p->args.b_scale : p->args.a_scale;
    p->scale_shifts[is_b] = 0;
    if (!scale) return TERN_OK;
    *view = *scale;
    if (tern_element_count(scale) == 1) view->rank = 2, view->shape[0] = view->shape[1] = 1;
    int64_t size = is_b ? columns_of(factor) : rows_of(factor), depth = columns_of(p->args.a);
    int64_t blocks = tern_divide_up(size, GEMM_SCALE_BLOCK),
            steps = tern_divide_up(depth, GEMM_SCALE_BLOCK);
    int along = view->rank - 2 + is_b, deep = view->rank - 1 - is_b;
    bool fits =
        view->rank >= 2 && (view->shape[deep] == 1 || view->shape[deep] == steps) &&
        (view->shape[along] == 1 || view->shape[along] == size || view->shape[along] == blocks);
    TERN_REQUIRE(fits,
                 "%s has shape %s, and %s %s; expected one element, or 1, %" PRId64 " or %" PRId64
                 " along %s and 1 or %" PRId64 " along K",
                 is_b ? "b_scale" : "a_scale", TERN_SHAPE(scale), is_b ? "b" : "a",
                 TERN_SHAPE(factor), size, blocks, is_b ? "N" : "M", steps);
    TERN_REQUIRE(p->grouping != GEMM_GROUPS_DEPTH || view->shape[deep] == 1,
                 "%s has shape %s; expected one scale along K, which group_ends cuts up",
                 is_b ? "b_scale" : "a_scale", TERN_SHAPE(scale));
    if (view->shape[along] == 1)
        view->shape[along] = size, view->strides[along] = 0;
    else if (view->shape[along] != size)
        p->scale_shifts[is_b] = __builtin_ctz(GEMM_SCALE_BLOCK);
    return TERN_OK;
}

static tern_status check_packed_gate(const tern_packed_weight *gate, const tern_packed_weight *w) {
    TERN_TRY(tern_check_packed_data(gate));
    TERN_REQUIRE(
        gate->outputs == w->outputs && gate->inputs == w->inputs && gate->dtype == w->dtype &&
            gate->data->rank == 1,
        "packed_gate_b has other outputs, inputs or dtype than packed_b, or its data is a stack");
    return TERN_OK;
}

/* A b of the packed weight's shape. */
static tern_tensor stand_in_for(const tern_packed_weight *w) {
    tern_tensor b = *w->data;
    b.shape[b.rank - 1] = w->inputs, b.shape[b.rank] = w->outputs;
    b.strides[b.rank - 1] = b.strides[b.rank] = 0, b.rank++;
    return b;
}

/* Fills in the problem, but for its tensors. It gives those by their places in it, and their names,
 * still to be broadcast. Some are views, which it keeps in `stand_ins`. */
static tern_status check_operands(const tern_plan *plan, tern_gemm_problem *p,
                                  tern_tensor *stand_ins, const tern_tensor **tensors,
                                  const char **names) {
    const tern_gemm_args a = p->args;
    TERN_TRY(check_choices(&a));
    tern_operand operands[OPERANDS] = {
        [GEMM_A] = TERN_FIELD(a, TERN_FLOATS | TERN_FP8, 0),
        [GEMM_B] = TERN_FIELD(b, TERN_FLOATS | TERN_FP8, 0),
        [GEMM_A_SCALE] = TERN_FIELD(a_scale, TERN_ONLY_F32 | TERN_OPTIONAL, 0),
        [GEMM_B_SCALE] = TERN_FIELD(b_scale, TERN_ONLY_F32 | TERN_OPTIONAL, 0),
        [GEMM_OUT] = TERN_FIELD(out, TERN_FLOAT_OUTPUT, 1),
        [GEMM_SIDE] = TERN_FIELD(product_out, TERN_OPTIONAL_FLOAT_OUTPUT, 0),
        [GEMM_BIAS] = TERN_FIELD(bias, TERN_OPTIONAL_FLOATS, 0),
        [GEMM_GATE] = TERN_FIELD(gate, TERN_OPTIONAL_FLOATS, 2),
        [GEMM_SAVED] = TERN_FIELD(saved_product, TERN_OPTIONAL_FLOATS, 1),
        [GEMM_RESIDUAL] = TERN_FIELD(residual, TERN_OPTIONAL_FLOATS, 1),
        [GROUP_ENDS] = TERN_FIELD(group_ends, TERN_INDICES | TERN_OPTIONAL, 0),
        [GATE_B] = TERN_FIELD(gate_b, TERN_OPTIONAL_FLOATS, 0),
        [NORM_WEIGHT] = TERN_FIELD(norm_weight, TERN_OPTIONAL_FLOATS, 0),
        [PACKED_GATE] = {"packed_gate_b's data", NULL, TERN_OPTIONAL, 0}};
    if (a.dgate) operands[GEMM_SIDE] = (tern_operand)TERN_FIELD(dgate, TERN_FLOAT_OUTPUT, 2);
    p->packed.kind = p->packed_gate.kind = 0;
    if (a.packed_gate_b) {
        TERN_TRY(tern_take_packed("packed_gate_b", a.packed_gate_b, &p->packed_gate));
        operands[PACKED_GATE].tensor = p->packed_gate.data,
        operands[PACKED_GATE].kind = 1 << TERN_U8;
    }
    if (a.packed_b) {
        TERN_TRY(tern_take_packed("packed_b", a.packed_b, &p->packed));
        operands[GEMM_B] = (tern_operand){"packed_b's data", p->packed.data, 1 << TERN_U8, 0};
    }
    TERN_TRY(tern_check_operands(plan->device, operands, OPERANDS));
    for (int i = 0; i < GEMM_TENSORS; i++)
        tensors[i] = operands[i].tensor, names[i] = operands[i].name;
    if (a.packed_b) {
        TERN_TRY(tern_check_packed_data(&p->packed));
        stand_ins[GEMM_B] = stand_in_for(&p->packed);
        tensors[GEMM_B] = &stand_ins[GEMM_B], names[GEMM_B] = "packed_b";
    }
    if (a.packed_gate_b) TERN_TRY(check_packed_gate(&p->packed_gate, &p->packed));
    TERN_TRY(check_dtypes(p));
    TERN_TRY(check_sizes(&a, tensors[GEMM_B], names[GEMM_B]));
    TERN_TRY(check_groups(p, tensors[GEMM_B], names[GEMM_B]));
    for (int i = GEMM_A_SCALE; i <= GEMM_B_SCALE; i++) {
        TERN_TRY(check_scale(p, i == GEMM_B_SCALE, tensors[i - GEMM_A_SCALE], &stand_ins[i]));
        if (tensors[i]) tensors[i] = &stand_ins[i];
    }
    if (!p->drops) return TERN_OK;
    TERN_TRY(tern_make_random_keys(plan, a.randomness, "out", a.out, &p->random));
    TERN_CHECK_OPERANDS(
        plan, operands[GEMM_SIDE],
        {"device_counter", p->random.device_counter, TERN_INDICES | TERN_OPTIONAL, 0});
    return TERN_OK;
}

static tern_status check_and_broadcast(const tern_plan *plan, tern_gemm_problem *p) {
    const tern_tensor *tensors[GEMM_TENSORS];
    const char *names[GEMM_TENSORS];
    tern_tensor stand_ins[GEMM_OUT];
    TERN_TRY(check_operands(plan, p, stand_ins, tensors, names));
    for (int i = 0; i < GEMM_TENSORS; i++) {
        const tern_tensor *t = tensors[i];
        tern_tensor whole = *p->args.out, *made = &p->tensors[i];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): B is never optional. */
        if (p->grouping == GEMM_GROUPS_ROWS && tern_is_of_b(p, made)) whole = *tensors[GEMM_B];
        if (t && i < GEMM_OUT)
            memcpy(whole.shape + whole.rank - 2, t->shape + t->rank - 2, 2 * sizeof *t->shape);
        made->dtype = 0;
        if (t) TERN_TRY(tern_broadcast(names[i], t, whole.rank, whole.shape, made));
        if (t && tern_is_of_b(p, made)) *made = tern_transposed(*made);
    }
    return TERN_OK;
}

tern_status tern_check_gemm(const tern_plan *plan, const void *args, tern_gemm_problem *p) {
    TERN_ARGS(tern_gemm_args, TERN_GEMM_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, alpha);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_FINITE(alpha);
    TERN_REQUIRE_FINITE(beta);
    TERN_REQUIRE_WITHIN(activation, TERN_IDENTITY, TERN_SILU);
    TERN_REQUIRE_WITHIN(dropout_rate, 0, 1);
    TERN_REQUIRE(a.norm_epsilon >= 0 && isfinite(a.norm_epsilon),
                 "norm_epsilon is %g; expected a finite number, 0 or more", (double)a.norm_epsilon);
    p->args = a, p->drops = a.dropout_rate > 0, p->random = (tern_random_keys){0};
    return check_and_broadcast(plan, p);
}
