/* The suite `quantize`: what an fp8 training step quantises, and a weight on its way to int4. */
#include "bench/harness/matrix.h"

enum { PLAIN, GATED, GATE_GRADIENT, NORM }; /* "source" */
enum { TILE = 128 };

typedef struct quantize_call {
    tern_quantize_args quantize;
    tern_norm_args norm; /* in its place, if this has an x */
    tern_quantized sides[2];
} quantize_call;

static int64_t parts(int64_t length, int64_t part) { return part ? (length + part - 1) / part : 1; }

static tern_quantized side_of(fixture *fx, int64_t rows, int64_t columns) {
    tern_quantized q = TERN_QUANTIZED_INIT;
    q.group = fixture_parameter(fx, "group"), q.is_int4 = (int32_t)fixture_parameter(fx, "int4");
    tensor_shape scales =
        SHAPE(parts(rows, fixture_parameter(fx, "block_rows")), parts(columns, q.group));
    q.values = fixture_output(fx, q.is_int4 ? TERN_I8 : TERN_E4M3, SHAPE(rows, columns));
    q.scale = fixture_output(fx, TERN_F32, scales);
    if (q.is_int4) q.zero_point = fixture_output(fx, TERN_I8, scales);
    FIXTURE_MOVES(fx, q.values, q.scale, q.zero_point);
    return q;
}

static void *set_up(fixture *fx) {
    int64_t source = fixture_parameter(fx, "source"), rows = fixture_parameter(fx, "rows"),
            columns = fixture_parameter(fx, "width") * (source == GATE_GRADIENT ? 2 : 1);
    quantize_call c = {TERN_QUANTIZE_ARGS_INIT, TERN_NORM_ARGS_INIT, {side_of(fx, rows, columns)}};
    if (fixture_parameter(fx, "both_ways")) c.sides[1] = side_of(fx, columns, rows);
    tern_quantize_args *q = &c.quantize;
    tern_norm_args *n = &c.norm;
    *(source == NORM ? &n->x : &q->x) = matrix(fx, fixture_input);
    if (source == GATED || source == GATE_GRADIENT)
        q->gate = matrix(fx, fixture_input), q->activation = TERN_SILU;
    if (source == GATE_GRADIENT) q->dout = matrix(fx, fixture_input);
    if (source == NORM) {
        n->residual = matrix(fx, fixture_input), n->residual_out = matrix(fx, fixture_output);
        n->weight = one_row(fx, fixture_input);
    }
    FIXTURE_MOVES(fx, q->x, q->gate, q->dout, n->x, n->residual, n->residual_out, n->weight);
    return KEEP(fx, c);
}

static void point_at_sides(quantize_call *c) {
    c->quantize.quantized = c->norm.quantized = c->sides[0].values ? &c->sides[0] : NULL;
    c->quantize.transposed = c->norm.transposed = c->sides[1].values ? &c->sides[1] : NULL;
}

static void call(fixture *fx, void *state) {
    quantize_call *c = state;
    point_at_sides(c);
    c->norm.x ? CALL(fx, rms_norm, &c->norm) : CALL(fx, quantize, &c->quantize);
}

static void expect_call(fixture *fx, quantize_call c) {
    point_at_sides(&c);
    c.norm.x ? EXPECT(fx, rms_norm, &c.norm) : EXPECT(fx, quantize, &c.quantize);
}

/* A transposed copy with a scale for each of its rows needs whole columns of x. */
static void expect_columns(fixture *fx, quantize_call c, window columns) {
    c.sides[0].values = NULL, c.quantize.x = fixture_columns(fx, c.quantize.x, columns);
    NARROW(fx, columns, &c.sides[1].values, &c.sides[1].scale);
    expect_call(fx, c);
}

static window scaled_down(window w, int64_t by) { return (window){w.start / by, w.stop / by}; }

static void expect(fixture *fx, void *state) {
    for (int i = 0; i < WINDOW_COUNT; i++) {
        quantize_call c = *(quantize_call *)state;
        tern_quantized *lying = &c.sides[0], *turned = &c.sides[1];
        if (turned->values && !turned->group)
            expect_columns(fx, c, column_window(fx, i)), turned->values = NULL;
        window tile = window_of_size(i, fixture_parameter(fx, "rows") / TILE, 1),
               rows = {tile.start * TILE, tile.stop * TILE};
        NARROW(fx, rows, &c.quantize.x, &c.quantize.gate, &c.quantize.dout, &c.norm.x,
               &c.norm.residual, &c.norm.residual_out, &lying->values);
        NARROW(fx, scaled_down(rows, fixture_parameter(fx, "block_rows")), &lying->scale,
               &lying->zero_point);
        if (turned->values) {
            turned->values = fixture_columns(fx, turned->values, rows);
            turned->scale = fixture_columns(fx, turned->scale, scaled_down(rows, turned->group));
        }
        expect_call(fx, c);
    }
}

/* clang-format off */
static const family quantize_family = {set_up, call, expect, {
    {"rows", 16384, 256}, {"width", 8192, 256}, {"dtype", TERN_BF16, TERN_BF16}, {"source", PLAIN, PLAIN},
    {"group", TILE, TILE}, {"block_rows", 1, 1}, {"both_ways", 1, 1}, {"int4", 0, 0}}};

#define SOURCE(kind) {"source", kind, kind}
#define ONE_WAY {"both_ways", 0, 0}
#define WHOLE_ROWS {"group", 0, 0}

static const workload quantize[] = {
    {"quantize_rows_fwd",                 &quantize_family, FORWARD, {WHOLE_ROWS, ONE_WAY}},
    {"quantize_rows_both_fwd",            &quantize_family, FORWARD, {WHOLE_ROWS}},
    {"quantize_groups_fwd",               &quantize_family, FORWARD, {ONE_WAY}},
    {"quantize_groups_both_fwd",          &quantize_family, FORWARD, {{0}}},
    {"quantize_blocks_both_fwd",          &quantize_family, FORWARD, {{"block_rows", TILE, TILE}}},
    {"quantize_int4_fwd",                 &quantize_family, FORWARD, {ONE_WAY, {"int4", 1, 1}}},
    {"quantize_swiglu_rows_fwd",          &quantize_family, FORWARD, {SOURCE(GATED), WHOLE_ROWS, ONE_WAY}},
    {"quantize_swiglu_groups_both_fwd",   &quantize_family, FORWARD, {SOURCE(GATED)}},
    {"quantize_dswiglu_groups_both_fwd",  &quantize_family, FORWARD, {SOURCE(GATE_GRADIENT)}},
    {"quantize_rmsnorm_rows_fwd",         &quantize_family, FORWARD,
        {SOURCE(NORM), {"width", 2048, 256}, WHOLE_ROWS, ONE_WAY}},
    {"quantize_rmsnorm_groups_both_fwd",  &quantize_family, FORWARD, {SOURCE(NORM), {"width", 2048, 256}}},
};
/* clang-format on */

const suite quantize_suite = {"quantize", quantize, COUNT_OF(quantize)};
