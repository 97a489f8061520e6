/* What each op of the map pattern does to one run of each of its operands. */
#include "common/activations.h"
#include "common/random.h"
#include "common/runs.h"
#include "elementwise/map_params.h"

#define TYPE(i) \
    ((i) == 0 ? TYPE_0 : (i) == 1 ? TYPE_1 : (i) == 2 ? TYPE_2 : (i) == 3 ? TYPE_3 : TYPE_4)

/* What a thread finds once. */
typedef struct {
    map_constants c;
    float adamw[ADAMW_FACTORS];
} map_context;

TK_FUNCTION map_context find_context(map_constants c, TK_GLOBAL const void *extra) {
    map_context context;
    context.c = c;
    if (FORMULA >= MAP_DROPOUT)
        context.c.key =
            random_key(c.key, EXTRA_TYPE ? tk_load_index(EXTRA_TYPE, extra, c.extra) : 0);
    i64 factors = c.extra + c.integer * ADAMW_FACTORS;
    TK_EACH (i, ADAMW_FACTORS)
        context.adamw[i] = FORMULA == MAP_ADAMW ? ((TK_GLOBAL const float *)extra)[factors + i] : 0;
    return context;
}

TK_FUNCTION void adamw(float *x, const float *f, float decay) {
    float g = x[1] * f[ADAMW_GRADIENT];
    x[2] = tk_fma(f[ADAMW_BETA1], x[2], f[ADAMW_REST1] * g);
    x[3] = tk_fma(f[ADAMW_BETA2], x[3], f[ADAMW_REST2] * g * g);
    float update = x[2] / tk_fma(tk_sqrt(x[3]), f[ADAMW_ROOT_CORRECTION], f[ADAMW_EPSILON]);
    x[0] = x[4] = x[0] - tk_fma(f[ADAMW_STEP], update, f[ADAMW_RATE] * decay * x[0]);
}

TK_FUNCTION float draw(u64 bits) {
    float u = (float)(u32)(bits >> 40) * 0x1p-24f, v = (float)((u32)bits & 0xffffff) * 0x1p-24f,
          sine, cosine;
    if (FORMULA == MAP_UNIFORM) return u;
    tk_sincos((v - tk_round(v)) * 6.28318531f, &sine, &cosine);
    return tk_sqrt(tk_abs(1.38629436f * tk_log2(1 - u))) * cosine;
}

/* `x` has one element of each operand. */
TK_FUNCTION void apply_to_floats(float *x, const map_context *context, u64 row_key, u32 column) {
    map_constants c = context->c;
    if (FORMULA == MAP_COPY) x[1] = x[0];
    if (FORMULA == MAP_SCALE) x[1] = c.scale * x[0];
    if (FORMULA == MAP_ADD) x[2] = tk_fma(c.scale, x[1], x[0]);
    if (FORMULA == MAP_MULTIPLY) x[2] = x[0] * x[1];
    if (FORMULA == MAP_ACTIVATION) x[1] = activate(KIND, x[0]);
    if (FORMULA == MAP_ACTIVATION_BACKWARD)
        x[2] = c.scale * x[1] * activation_derivative(KIND, x[0]);
    if (FORMULA == MAP_SWIGLU) x[2] = activate(SILU, x[0]) * x[1];
    if (FORMULA == MAP_SWIGLU_BACKWARD) {
        x[3] = x[2] * x[1] * activation_derivative(SILU, x[0]);
        x[4] = x[2] * activate_for_gradient(SILU, x[0]);
    }
    if (FORMULA == MAP_ADAMW) adamw(x, context->adamw, c.scale);
    if (FORMULA == MAP_DROPOUT)
        x[1] = x[0] *
               (dropout_row_factor(row_key) * dropout_column_factor(c.key, column) > (u32)c.integer
                    ? c.scale
                    : 0);
    if (FORMULA == MAP_UNIFORM || FORMULA == MAP_NORMAL)
        x[0] = tk_fma(c.scale, draw(random_bits(row_key, column)), c.shift);
}

/* A copy's element, where one side is no float. */
TK_FUNCTION u64 convert(u64 bits) {
    i64 integer = TYPE_0 == TK_I32    ? (i32)bits
                  : TYPE_0 == TK_I8   ? (i8)bits
                  : TYPE_0 == TK_BOOL ? bits != 0
                                      : (i64)bits;
    float x = (float)integer;
    if (TK_IS_FLOAT(TYPE_0)) tk_widen(TYPE_0, 1, repeated(TYPE_0, bits), &x);
    if (TK_IS_FLOAT(TYPE_1)) return float_bits(TYPE_1, x);
    if (TYPE_1 == TK_BOOL) return x != 0;
    return TK_IS_FLOAT(TYPE_0) ? tk_saturate(TYPE_1, x) : integer;
}

/* Replaces the runs of the operands that are written. */
TK_FUNCTION void apply(tk_run *runs, const map_context *context, i64 row, i64 column) {
    map_constants c = context->c;
    if (FORMULA == MAP_FILL) {
        runs[0] = repeated(TYPE_0, TK_IS_FLOAT(TYPE_0) ? float_bits(TYPE_0, c.scale) : c.integer);
    } else if (FORMULA == MAP_COPY && TYPE_0 == TYPE_1 && TYPE_0 != TK_BOOL) {
        runs[1] = runs[0];
    } else if (!TK_IS_FLOAT(TYPE_0) || (FORMULA == MAP_COPY && !TK_IS_FLOAT(TYPE_1))) {
        int to = FORMULA == MAP_COPY;
        tk_run from = runs[0];
        runs[to] = tk_zero_run();
        TK_EACH (i, RUN)
            set_element(TYPE(to), &runs[to], i,
                        to ? convert(run_element(TYPE_0, from, i))
                           : run_element(TYPE_0, from, i) + c.integer);
    } else {
        float values[MAP_OPERANDS][RUN], x[MAP_OPERANDS];
        u64 row_key = random_row_key(c.key, c.first_row + row);
        TK_EACH (o, MAP_OPERANDS) tk_widen(TYPE(o) ? TYPE(o) : TK_F32, RUN, runs[o], values[o]);
        TK_EACH (i, RUN) {
            TK_EACH (o, MAP_OPERANDS) x[o] = values[o][i];
            apply_to_floats(x, context, row_key, (u32)column + i);
            TK_EACH (o, MAP_OPERANDS) values[o][i] = x[o];
        }
        TK_EACH (o, MAP_OPERANDS)
            if (WRITES >> o & 1) runs[o] = tk_narrow(TYPE(o), RUN, values[o]);
    }
}

/* Where one run of each operand is. A row's last run may have fewer than RUN elements left. */
typedef struct {
    i64 index[MAP_OPERANDS], row, column, left;
} map_place;

typedef struct {
    tk_run of[MAP_OPERANDS];
} map_runs;

typedef struct {
    TK_GLOBAL void *of[MAP_OPERANDS];
} map_buffers;

/* An operand in SPLATS has one element for the whole row. */
TK_FUNCTION map_runs read_operands(map_buffers buffers, map_place at) {
    map_runs runs;
    TK_EACH (o, MAP_OPERANDS) {
        runs.of[o] = tk_zero_run();
        if (!(READS >> o & 1) || at.left <= 0) continue;
        if (SPLATS >> o & 1)
            runs.of[o] = repeated(
                TYPE(o), run_element(TYPE(o), tk_read(TYPE(o), 1, buffers.of[o], at.index[o]), 0));
        else if (!HAS_TAIL || at.left >= RUN)
            runs.of[o] = tk_read(TYPE(o), RUN, buffers.of[o], at.index[o]);
        else
            runs.of[o] = read_some(TYPE(o), buffers.of[o], at.index[o], 0, (int)at.left, 0);
    }
    return runs;
}

/* All DEPTH places are read before any is written, so that their loads overlap. */
TK_FUNCTION void map_places(map_buffers buffers, const map_place *at, map_constants c,
                            TK_GLOBAL const void *extra) {
    map_runs runs[DEPTH];
    TK_EACH (d, DEPTH) runs[d] = read_operands(buffers, at[d]);
    tk_start_loads();
    map_context context = find_context(c, extra);
    TK_EACH (d, DEPTH)
        if (at[d].left > 0 && !context.adamw[ADAMW_SKIPS]) {
            apply(runs[d].of, &context, at[d].row, at[d].column);
            TK_EACH (o, MAP_OPERANDS)
                if (WRITES >> o & 1) {
                    if (!HAS_TAIL || at[d].left >= RUN)
                        tk_write(TYPE(o), RUN, buffers.of[o], at[d].index[o], runs[d].of[o]);
                    else
                        write_some(TYPE(o), buffers.of[o], at[d].index[o], 0, (int)at[d].left,
                                   runs[d].of[o]);
                }
        }
}
