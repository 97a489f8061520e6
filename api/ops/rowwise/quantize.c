#include "api/core/args.h"
#include "api/ops/elementwise/copy.h"
#include "api/ops/rowwise/quantized.h"

/* quantize_tiles sees every tensor with four axes. */
enum { OUTER, INNER, ROW, COLUMN };
enum { VALUES, SCALE, ZERO_POINT, EXTENTS, SIDE_VIEWS };
enum { X = 2 * SIDE_VIEWS, OTHER, DOUT, MEAN, RSTD, VIEWS };

typedef struct {
    int64_t shape[4]; /* of x */
    quantize_view views[VIEWS];
} stacks;

/* The tensor's last axis becomes `last_axis`. */
static quantize_view view_of(const tern_tensor *t, int last_axis) {
    int64_t strides[4] = {0};
    for (int axis = last_axis, own = t ? t->rank - 1 : -1; axis >= 0 && own >= 0; axis--, own--)
        strides[axis] = tern_stride(t, own);
    return (quantize_view){tern_offset_of(t), strides[OUTER], strides[INNER], strides[ROW],
                           strides[COLUMN]};
}

/* Makes the inner axis part of the rows if it can, so that short matrices share tiles. */
static void fold_inner_axis(stacks *s) {
    int64_t rows = s->shape[ROW], inner = s->shape[INNER];
    if (rows * inner > 1 << 30) return;
    for (int i = 0; i < VIEWS && rows > 1 && inner > 1; i++)
        if (s->views[i].inner != s->views[i].row * rows) return;
    for (quantize_view *v = s->views; v < s->views + VIEWS; v++)
        v->row = rows > 1 ? v->row : v->inner, v->inner = v->outer, v->outer = 0;
    s->shape[ROW] *= inner, s->shape[INNER] = s->shape[OUTER], s->shape[OUTER] = 1;
}

static int span_of(const tern_quantized *side) {
    return side->group ? (int)tern_min(side->group & -side->group, QUANTIZE_TILE) : QUANTIZE_TILE;
}

static bool is_local(const tern_quantized *side) {
    return !side->values ||
           (side->group == span_of(side) && tern_scale_shift(side) != TERN_SCALES_BY_MATRIX);
}

static void define_side(tern_launch *launch, const tern_quantized *side, int which) {
#define DEFINE(name, value) \
    tern_define(launch, which ? "TRANSPOSED_" name : "QUANTIZED_" name, value)
    DEFINE("TYPE", tern_type_of(side->values));
    DEFINE("SCALE_TYPE", tern_type_of(side->scale));
    DEFINE("IS_INT4", side->is_int4 != 0);
    DEFINE("HAS_ZERO_POINTS", side->zero_point != NULL);
    DEFINE("SPAN", span_of(side));
    DEFINE("JOINS_ROWS", side->values && tern_scale_shift(side) != TERN_SCALES_BY_ROW);
    DEFINE("IS_LOCAL", is_local(side));
    DEFINE("IS_ALIGNED", tern_longest_aligned_run(side->values, 8) == 8);
#undef DEFINE
}

static tern_status add_tiles(tern_plan *plan, const tern_quantize_source *from,
                             const tern_quantized sides[2], const quantize_params *params,
                             int64_t tiles, bool measures) {
    tern_launch *launch = tern_add_launch(plan, "quantize_tiles",
                                          tern_group_size(plan->limits, QUANTIZE_CELLS), tiles);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    const tern_tensor *inputs[] = {from->x,    from->other,  from->dout, from->mean,
                                   from->rstd, from->weight, from->bias};
    const char *types[] = {"X_TYPE",    "OTHER_TYPE",  "DOUT_TYPE", "MEAN_TYPE",
                           "RSTD_TYPE", "WEIGHT_TYPE", "BIAS_TYPE"};
    int run = 8;
    for (int i = 0; i < TERN_COUNT(inputs); i++) {
        if (inputs[i] != from->mean && inputs[i] != from->rstd)
            run = tern_longest_run(inputs[i], run);
        tern_define(launch, types[i], tern_type_of(inputs[i]));
        tern_pass_tensor(launch, inputs[i]);
    }
    tern_define(launch, "RUN", run);
    tern_define(launch, "SOURCE", from->kind);
    tern_define(launch, "ACTIVATION", from->activation);
    tern_define(launch, "MEASURES", measures);
    tern_define(launch, "IS_CPU", plan->limits->is_cpu);
    tern_define(launch, "TK_RESIDENT_GROUPS", run == 8 ? 2 : 1);
    for (int i = 0; i < 2; i++) {
        define_side(launch, &sides[i], i);
        tern_pass_tensor(launch, sides[i].values);
        tern_pass_tensor(launch, sides[i].scale);
        tern_pass_tensor(launch, sides[i].zero_point);
    }
    tern_pass_buffer(launch, is_local(sides) && is_local(sides + 1) ? NULL : &tern_scratch_buffer);
    tern_pass_value(launch, params, sizeof *params);
    return TERN_OK;
}

static int64_t extent_count(const tern_quantized *side) {
    return is_local(side) ? 0 : tern_element_count(side->scale) * (side->zero_point ? 2 : 1);
}

/* `extents` has room for those of both sides. */
static stacks stacks_of(const tern_quantize_source *from, const tern_quantized sides[2],
                        tern_tensor extents) {
    stacks s = {{1, 1, 1, 1},
                {[X] = view_of(from->x, COLUMN),
                 view_of(from->other, COLUMN),
                 view_of(from->dout, COLUMN),
                 view_of(from->mean, ROW),
                 view_of(from->rstd, ROW)}};
    memcpy(s.shape + 4 - from->x->rank, from->x->shape, (size_t)from->x->rank * sizeof *s.shape);
    quantize_view *views = s.views;
    for (const tern_quantized *side = sides; side < sides + 2; side++, views += SIDE_VIEWS) {
        views[VALUES] = view_of(side->values, COLUMN), views[SCALE] = view_of(side->scale, COLUMN);
        views[ZERO_POINT] = view_of(side->zero_point, COLUMN);
        if (is_local(side)) continue;
        extents = tern_dense(extents.buffer, extents.offset, TERN_I32, side->scale->rank,
                             side->scale->shape);
        views[EXTENTS] = view_of(&extents, COLUMN);
        extents.offset += sizeof(i32) * (uint64_t)extent_count(side);
    }
    if (!sides[1].values && tern_scale_shift(sides) == TERN_SCALES_BY_ROW)
        fold_inner_axis(&s), fold_inner_axis(&s);
    return s;
}

static quantize_side describe_side(const tern_quantized *side, const quantize_view *views) {
    if (!side->values) return (quantize_side){0};
    return (quantize_side){views[VALUES],
                           views[SCALE],
                           views[ZERO_POINT],
                           views[EXTENTS],
                           tern_divisor(side->group ? side->group : 1 << 30),
                           tern_element_count(side->scale),
                           tern_scale_shift(side),
                           tern_element_count(side->scale) == 1};
}

static tern_status quantize_by_tiles(tern_plan *plan, const tern_quantize_source *from,
                                     const tern_quantized sides[2]) {
    int64_t count = extent_count(sides) + extent_count(sides + 1);
    tern_tensor extents = count ? tern_add_scratch(plan, TERN_I32, 1, &count) : (tern_tensor){0};
    stacks s = stacks_of(from, sides, extents);
    int64_t columns = s.shape[COLUMN] * (from->dout ? 2 : 1),
            across = tern_divide_up(columns, QUANTIZE_TILE),
            down = tern_divide_up(s.shape[ROW], QUANTIZE_TILE),
            tiles = across * down * s.shape[INNER] * s.shape[OUTER];
    quantize_params params = {
        tern_divisor(across),
        tern_divisor(down),
        tern_divisor(s.shape[INNER]),
        (i32)s.shape[ROW],
        (i32)columns,
        s.views[X],
        s.views[OTHER],
        s.views[DOUT],
        s.views[MEAN],
        s.views[RSTD],
        tern_describe_vector(from->weight),
        tern_describe_vector(from->bias),
        {describe_side(sides, s.views), describe_side(sides + 1, s.views + SIDE_VIEWS)},
        plan->limits->units};
    if (count) {
        TERN_TRY(tern_add_fill(plan, &extents, 0));
        TERN_TRY(add_tiles(plan, from, sides, &params, tiles, true));
    }
    return add_tiles(plan, from, sides, &params, tiles, false);
}

static tern_status quantize_by_rows(tern_plan *plan, const tern_quantize_source *from,
                                    const tern_quantized *side, const tern_tensor *scales) {
    tern_row_job job = {"quantize_rows",
                        {from->x, from->other, side->values, scales},
                        {"X_TYPE", "GATE_TYPE", "OUT_TYPE", "SCALE_TYPE"},
                        4,
                        .use = TERN_ROW_HELD_TWICE,
                        .is_aligned_to_columns = true};
    tern_launch *launch;
    TERN_TRY(tern_add_rows(plan, &job, &launch));
    tern_define(launch, "ACTIVATION", from->activation);
    tern_define(launch, "IS_INT4", side->is_int4 != 0);
    return TERN_OK;
}

/* A tensor with no elements may still have scales. */
static tern_status quantize_nothing(tern_plan *plan, const tern_quantized sides[2]) {
    for (int i = 0; i < 2; i++) {
        if (sides[i].scale) TERN_TRY(tern_add_fill(plan, sides[i].scale, 1));
        if (sides[i].zero_point) TERN_TRY(tern_add_fill(plan, sides[i].zero_point, 0));
    }
    return TERN_OK;
}

tern_status tern_add_quantize(tern_plan *plan, const tern_quantize_source *source,
                              const tern_quantized sides[2]) {
    if (!tern_element_count(source->x)) return quantize_nothing(plan, sides);
    tern_tensor scales;
    if (source->kind <= SOURCE_GATED && tern_has_row_scales(sides, &scales))
        return quantize_by_rows(plan, source, sides, &scales);
    if (!sides[0].values || !sides[1].values || !(sides[0].zero_point || sides[1].zero_point))
        return quantize_by_tiles(plan, source, sides);
    /* Shared memory has no room for both sides with zero points. */
    TERN_TRY(quantize_by_tiles(plan, source, (tern_quantized[]){sides[0], {0}}));
    return quantize_by_tiles(plan, source, (tern_quantized[]){{0}, sides[1]});
}

static tern_status plan_quantize(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_quantize_args, TERN_QUANTIZE_ARGS_INIT);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_WITHIN(activation, TERN_IDENTITY, TERN_SILU);
    TERN_REQUIRE(a.quantized || a.transposed, "quantized and transposed are both NULL");
    TERN_REQUIRE(a.gate || !(a.dout || a.activation), "%s is given, but gate is NULL",
                 a.dout ? "dout" : "activation");
    tern_quantized sides[2];
    TERN_TRY(tern_take_sides(a.quantized, a.transposed, sides));
    const tern_operand operands[] = {
        TERN_FIELD(x, TERN_FLOATS, 0), TERN_FIELD(gate, TERN_OPTIONAL_FLOATS, 0),
        TERN_FIELD(dout, TERN_OPTIONAL_FLOATS, 0), TERN_SIDES_OPERANDS(sides)};
    TERN_TRY(tern_check_operands(plan->device, operands, TERN_COUNT(operands)));
    TERN_TRY(tern_check_rows(operands, 3, 3));
    TERN_TRY(tern_check_sides(sides, a.x, tern_width_of(a.x) * (a.dout ? 2 : 1)));
    tern_quantize_source source = {a.dout   ? SOURCE_GATE_GRADIENT
                                   : a.gate ? SOURCE_GATED
                                            : SOURCE_X,
                                   a.x, a.gate, a.dout, .activation = a.activation};
    return tern_add_quantize(plan, &source, sides);
}

TERN_OP(quantize)
