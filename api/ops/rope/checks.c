#include "api/ops/rope/checks.h"

#include "api/core/args.h"
#include "api/core/operands.h"

#include <math.h>

enum { MOST_HEADS = 65535, MOST_CHANNELS = 1 << 20 };
enum {
    IN = TERN_FLOATS | TERN_OPTIONAL,
    OUT = IN | TERN_OUTPUT,
    INDICES = TERN_INDICES | TERN_OPTIONAL
};

#define ANGLE_OPERANDS(a)                                                                 \
    {"cos", (a).cos, IN, 0}, {"sin", (a).sin, IN, 0}, {"angles", (a).angles, IN, 0},      \
        {"frequencies", (a).frequencies, TERN_ONLY_F32 | TERN_OPTIONAL, 0},               \
        {"positions", (a).positions, INDICES, 0}, {"offsets", (a).offsets, INDICES, 0}, { \
        "sequence_starts", (a).sequence_starts, INDICES, 0                                \
    }

static int64_t heads_of(const tern_tensor *t) {
    return t->rank == 5 ? t->shape[1] * t->shape[2] : t->shape[1];
}

/* The first tensor sets B, S and the dtype, and the first of Q and K, or of V, sets `dim`. */
static tern_status check_heads(tern_rope_problem *p, const tern_operand *operand, int64_t *dim) {
    const tern_tensor *t = operand->tensor;
    if (!t) return TERN_OK;
    TERN_REQUIRE(t->rank == 4 || t->rank == 5,
                 "%s has shape %s; expected [B, H, S, D] or [B, G, H / G, S, D]", operand->name,
                 TERN_SHAPE(t));
    const int64_t length = t->shape[t->rank - 2], channels = t->shape[t->rank - 1];
    if (!p->model)
        p->model_name = operand->name, p->model = t, p->batch = t->shape[0], p->length = length;
    if (*dim < 0) *dim = channels;
    TERN_TRY(tern_check_dtype_is(operand->name, t, p->model_name, p->model->dtype));
    TERN_REQUIRE(t->shape[0] == p->batch && length == p->length && channels == *dim,
                 "%s has shape %s; expected B %" PRId64 ", S %" PRId64 " and D %" PRId64
                 ", as the other tensors have",
                 operand->name, TERN_SHAPE(t), p->batch, p->length, *dim);
    TERN_REQUIRE(heads_of(t) <= MOST_HEADS && channels <= MOST_CHANNELS,
                 "%s has shape %s; expected at most %d heads of %d channels", operand->name,
                 TERN_SHAPE(t), MOST_HEADS, MOST_CHANNELS);
    return TERN_OK;
}

/* How many times each head of `few` stands in `many`; 0 if there is nothing to do. */
static tern_status count_copies(const tern_operand *few, const tern_operand *many, int *copies) {
    int64_t heads = heads_of(few->tensor), all = heads_of(many->tensor);
    TERN_REQUIRE(heads ? all >= heads && all % heads == 0 : !all,
                 "%s has %" PRId64 " heads; expected a multiple of the %" PRId64 " of %s",
                 many->name, all, heads, few->name);
    *copies = heads ? (int)(all / heads) : 0;
    return TERN_OK;
}

static tern_status check_positions(const tern_rope_problem *p) {
    const tern_rope_args *a = &p->args;
    const tern_tensor *positions = a->positions, *starts = a->sequence_starts;
    TERN_REQUIRE(!positions || (!a->offsets && !starts),
                 "positions excludes offsets and sequence_starts");
    TERN_REQUIRE(!positions || ((positions->rank == 1 ||
                                 (positions->rank == 2 &&
                                  (positions->shape[0] == 1 || positions->shape[0] == p->batch))) &&
                                positions->shape[positions->rank - 1] == p->length),
                 "positions has shape %s; expected [S] or [B, S], with B %" PRId64
                 " and S %" PRId64,
                 TERN_SHAPE(positions), p->batch, p->length);
    TERN_REQUIRE(!starts || (starts->rank == 1 && starts->shape[0] >= 1),
                 "sequence_starts has shape %s; expected [N + 1]", TERN_SHAPE(starts));
    TERN_REQUIRE(!starts || p->batch <= 1, "B is %" PRId64 "; expected 1 with sequence_starts",
                 p->batch);
    return tern_check_shape_is("offsets", a->offsets, 1,
                               (int64_t[]){starts ? starts->shape[0] - 1 : p->batch});
}

static tern_status check_table(tern_rope_problem *p) {
    const tern_rope_args *a = &p->args;
    TERN_REQUIRE(!a->cos == !a->sin, "only one of cos and sin is given; expected both or neither");
    int sources = !!a->cos + !!a->angles + !!a->frequencies;
    TERN_REQUIRE(
        sources == 1,
        "%d sources of angles are given; expected one of cos and sin, angles, and frequencies",
        sources);
    const tern_tensor *t = p->table = a->cos ? a->cos : a->angles ? a->angles : a->frequencies;
    if (a->frequencies)
        return tern_check_shape_is("frequencies", t, 1, (int64_t[]){a->rotated / 2});

    const char *name = a->cos ? "cos" : "angles";
    TERN_REQUIRE(
        (t->rank == 2 || (t->rank == 3 && (t->shape[0] == 1 || t->shape[0] == p->batch))) &&
            (t->shape[t->rank - 1] == a->rotated || t->shape[t->rank - 1] == a->rotated / 2),
        "%s has shape %s; expected [P, W] or [B, P, W], with B %" PRId64 " and W %" PRId64
        " or %" PRId64 " (set `rotated` to rotate part of the head)",
        name, TERN_SHAPE(t), p->batch, a->rotated, a->rotated / 2);
    TERN_TRY(tern_check_shape_is("sin", a->sin, t->rank, t->shape));
    TERN_TRY(tern_check_dtype_is("sin", a->sin, "cos", t->dtype));
    int64_t rows = t->shape[t->rank - 2];
    TERN_REQUIRE(a->positions || a->offsets || a->sequence_starts || !p->batch || !p->length ||
                     (a->first_position >= 0 && a->first_position <= rows - p->length),
                 "%s has %" PRId64 " rows, which don't cover %" PRId64 " positions from %" PRId64,
                 name, rows, p->length, a->first_position);
    return TERN_OK;
}

/* `operands` start with `head_count` tensors of heads: each three are Q's, K's and V's. */
static tern_status check_common(const tern_device *device, tern_rope_problem *p,
                                const tern_operand *operands, int count, int head_count) {
    tern_rope_args *a = &p->args;
    TERN_TRY(tern_check_operands(device, operands, count));
    p->dim = p->v_dim = -1;
    for (int i = 0; i < head_count; i++)
        TERN_TRY(check_heads(p, &operands[i], i % 3 == 2 ? &p->v_dim : &p->dim));
    TERN_REQUIRE(p->model, "%s, %s and %s are all NULL", operands[0].name, operands[1].name,
                 operands[2].name);
    p->v_dim = tern_max(p->v_dim, 0);
    if (p->dim < 0)
        p->dim = tern_max(a->rotated == TERN_ROPE_WHOLE_HEAD ? p->v_dim & ~1
                                                             : tern_min(a->rotated, MOST_CHANNELS),
                          0);

    TERN_REQUIRE(a->pairs == TERN_ROPE_HALF_SPLIT || a->pairs == TERN_ROPE_ADJACENT,
                 "pairs is %d; expected a tern_rope_pairs", (int)a->pairs);
    TERN_REQUIRE(isfinite(a->scale), "scale is %g; expected a finite number", (double)a->scale);
    TERN_REQUIRE_MEANT(*a, scale);
    TERN_REQUIRE_MEANT(*a, rotated);
    if (a->rotated == TERN_ROPE_WHOLE_HEAD) a->rotated = p->dim;
    TERN_REQUIRE(a->rotated >= 0 && a->rotated <= p->dim && a->rotated % 2 == 0,
                 "rotated is %" PRId64 "; expected an even number from 0 to D, %" PRId64,
                 a->rotated, p->dim);
    TERN_TRY(check_positions(p));
    return check_table(p);
}

tern_status tern_check_rope(const tern_device *device, const tern_rope_args *args,
                            tern_rope_problem *p) {
    *p = (tern_rope_problem){.args = TERN_ROPE_ARGS_INIT};
    TERN_TAKE_ARGS("args", args, p->args);
    const tern_rope_args *a = &p->args;
    const tern_operand operands[] = {{"q", a->q, IN, 1},          {"k", a->k, IN, 2},
                                     {"v", a->v, IN, 3},          {"q_out", a->q_out, OUT, 1},
                                     {"k_out", a->k_out, OUT, 2}, {"v_out", a->v_out, OUT, 3},
                                     ANGLE_OPERANDS(*a)};
    TERN_TRY(check_common(device, p, operands, TERN_COUNT(operands), 6));
    for (int i = 0; i < 3; i++) {
        const tern_operand *in = &operands[i], *out = &operands[3 + i];
        TERN_REQUIRE(!in->tensor == !out->tensor,
                     "only one of %s and %s is given; expected both or neither", in->name,
                     out->name);
        if (!in->tensor) continue;
        tern_rope_part *part = &p->parts[i];
        *part = (tern_rope_part){in->tensor, out->tensor, NULL, (int)heads_of(in->tensor), 0, 0};
        TERN_TRY(count_copies(in, out, &part->writes));
        part->reads = part->writes > 0;
    }
    return TERN_OK;
}

static tern_status check_backward_part(const tern_operand *in, const tern_operand *out,
                                       const tern_operand *x, bool needs_x, tern_rope_part *part) {
    TERN_REQUIRE(!needs_x || !in->tensor || x->tensor, "%s is NULL, but dcos and dsin need it",
                 x->name);
    const tern_operand *few = out->tensor ? out : needs_x && in->tensor ? x : NULL;
    if (!few) return TERN_OK;
    *part = (tern_rope_part){in->tensor,
                             out->tensor,
                             in->tensor && needs_x ? x->tensor : NULL,
                             (int)heads_of(few->tensor),
                             0,
                             0};
    TERN_REQUIRE(!part->x || heads_of(part->x) == part->heads,
                 "%s has %" PRId64 " heads; expected the %d of %s", x->name, heads_of(part->x),
                 part->heads, few->name);
    part->writes = out->tensor && part->heads;
    return in->tensor ? count_copies(few, in, &part->reads) : TERN_OK;
}

tern_status tern_check_rope_backward(const tern_device *device, const tern_rope_backward_args *args,
                                     tern_rope_problem *p) {
    tern_rope_backward_args b = TERN_ROPE_BACKWARD_ARGS_INIT;
    TERN_TAKE_ARGS("args", args, b);
    *p = (tern_rope_problem){.args = TERN_ROPE_ARGS_INIT,
                             .is_backward = true,
                             .accumulate = b.accumulate,
                             .dcos = b.dcos,
                             .dsin = b.dsin};
    TERN_TAKE_ARGS("forward", b.forward, p->args);
    const tern_rope_args *a = &p->args;
    TERN_REQUIRE(!b.reserved, "reserved is %d; expected 0", b.reserved);
    TERN_REQUIRE(!b.dcos == !b.dsin,
                 "only one of dcos and dsin is given; expected both or neither");
    TERN_REQUIRE(!b.dcos || a->cos, "dcos is given, but the forward call has no cos");
    const tern_operand operands[] = {{"dq_out", b.dq_out, IN, 1},
                                     {"dk_out", b.dk_out, IN, 2},
                                     {"dv_out", b.dv_out, IN, 3},
                                     {"dq", b.dq, OUT, 1},
                                     {"dk", b.dk, OUT, 2},
                                     {"dv", b.dv, OUT, 3},
                                     {"q", b.dcos ? a->q : NULL, IN, 0},
                                     {"k", b.dcos ? a->k : NULL, IN, 0},
                                     {"dcos", b.dcos, OUT, 0},
                                     {"dsin", b.dsin, OUT, 0},
                                     ANGLE_OPERANDS(*a)};
    TERN_TRY(check_common(device, p, operands, TERN_COUNT(operands), 8));
    TERN_REQUIRE(b.dq || b.dk || b.dv || b.dcos, "dq, dk, dv and dcos are all NULL");
    if (b.dcos) {
        TERN_TRY(tern_check_shape_is("dcos", b.dcos, a->cos->rank, a->cos->shape));
        TERN_TRY(tern_check_shape_is("dsin", b.dsin, a->cos->rank, a->cos->shape));
        TERN_TRY(tern_check_dtype_is("dsin", b.dsin, "dcos", b.dcos->dtype));
    }
    for (int i = 0; i < 3; i++)
        TERN_TRY(check_backward_part(&operands[i], &operands[3 + i], &operands[6 + i],
                                     b.dcos && i < 2, &p->parts[i]));
    return TERN_OK;
}
