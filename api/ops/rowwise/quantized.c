#include "api/ops/rowwise/quantized.h"

#include "api/core/args.h"

static const char *const names[] = {"quantized", "transposed"};

tern_status tern_take_sides(const tern_quantized *quantized, const tern_quantized *transposed,
                            tern_quantized sides[2]) {
    const tern_quantized *given[] = {quantized, transposed};
    for (int i = 0; i < 2; i++) {
        tern_quantized *s = &sides[i];
        *s = (tern_quantized)TERN_QUANTIZED_INIT;
        if (!given[i]) continue;
        TERN_TAKE_ARGS(names[i], given[i], *s);
        TERN_REQUIRE(s->values && s->scale, "%s.%s is NULL", names[i],
                     s->values ? "scale" : "values");
        TERN_REQUIRE(s->group >= 0 && s->group <= 1 << 30 && s->group % 32 == 0,
                     "%s.group is %" PRId64 "; expected a multiple of 32 up to 2^30, or 0",
                     names[i], s->group);
        TERN_REQUIRE(!s->reserved, "%s.reserved is %d; expected 0", names[i], s->reserved);
    }
    return TERN_OK;
}

static int64_t rows_of(const tern_tensor *t) { return t->rank > 1 ? t->shape[t->rank - 2] : 1; }

static tern_status check_scale(const char *name, const tern_quantized *s) {
    tern_tensor expected = *s->values;
    int last = expected.rank - 1;
    int64_t rows = rows_of(&expected), given = rows_of(s->scale);
    expected.shape[last] = s->group ? tern_divide_up(expected.shape[last], s->group) : 1;
    if (expected.shape[last] == 1 && tern_element_count(s->scale) == 1) return TERN_OK;
    tern_tensor coarser = expected;
    if (last && (given == 1 || given == tern_divide_up(rows, QUANTIZE_TILE)))
        coarser.shape[last - 1] = given;
    TERN_REQUIRE(tern_same_shape(s->scale, &coarser),
                 "%s.scale has shape %s; expected %s for values of shape %s and a group of %" PRId64
                 ", or that with one row for each 128 or one in all",
                 name, TERN_SHAPE(s->scale), TERN_SHAPE(&expected), TERN_SHAPE(s->values),
                 s->group);
    return TERN_OK;
}

static tern_status check_side(const char *name, const tern_quantized *s, const tern_tensor *y) {
    TERN_REQUIRE(tern_same_shape(s->values, y), "%s.values has shape %s; expected %s", name,
                 TERN_SHAPE(s->values), TERN_SHAPE(y));
    TERN_REQUIRE(s->values->dtype == TERN_I8 || !(s->zero_point || s->is_int4),
                 "%s.values is %s; expected i8, since %s is set", name,
                 tern_dtype_name(s->values->dtype), s->zero_point ? "zero_point" : "is_int4");
    TERN_TRY(check_scale(name, s));
    TERN_REQUIRE(!s->zero_point || tern_same_shape(s->zero_point, s->scale),
                 "%s.zero_point has shape %s; expected %s, as scale has", name,
                 TERN_SHAPE(s->zero_point), TERN_SHAPE(s->scale));
    return TERN_OK;
}

tern_status tern_check_sides(const tern_quantized sides[2], const tern_tensor *x, int64_t columns) {
    int least_rank = sides[1].values ? 2 : 1;
    TERN_REQUIRE(x->rank >= least_rank && x->rank <= 4 && rows_of(x) <= 1 << 30 &&
                     columns <= 1 << 30,
                 "x has shape %s; expected %d to 4 axes for %s, and a result of at most 2^30 rows "
                 "and columns",
                 TERN_SHAPE(x), least_rank, names[least_rank - 1]);
    tern_tensor y = *x;
    y.shape[y.rank - 1] = columns;
    if (sides[0].values) TERN_TRY(check_side(names[0], &sides[0], &y));
    if (!sides[1].values) return TERN_OK;
    y.shape[y.rank - 1] = rows_of(x), y.shape[y.rank - 2] = columns;
    return check_side(names[1], &sides[1], &y);
}

int tern_scale_shift(const tern_quantized *side) {
    int64_t rows = rows_of(side->values), given = rows_of(side->scale);
    if (tern_row_count(side->values) > rows && tern_element_count(side->scale) == 1)
        return TERN_SCALES_BY_MATRIX;
    return given == rows                                  ? TERN_SCALES_BY_ROW
           : given == tern_divide_up(rows, QUANTIZE_TILE) ? TERN_SCALES_BY_BLOCK
                                                          : TERN_SCALES_BY_MATRIX;
}

bool tern_has_row_scales(const tern_quantized sides[2], tern_tensor *scales) {
    if (sides[1].values || sides->group || sides->zero_point ||
        !tern_element_count(sides->values) || tern_scale_shift(sides) != TERN_SCALES_BY_ROW)
        return false;
    *scales = *sides->scale, scales->rank = sides->values->rank - 1;
    memcpy(scales->shape, sides->values->shape, sizeof scales->shape);
    return true;
}
