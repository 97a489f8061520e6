/* The online softmax of a thread's rows. P is 2 to the power of S * factor - base, which is one
 * multiply-add. A row with a huge maximum has base 0, and first takes the maximum from its scores.
 */
#include "attention/tiles.h"

/* A maximum moves only for a score whose P would be above 2 to this power. After a row's first
 * step that is rare, and so is rescaling its output. */
#define SLACK 8

typedef struct {
    float maximum[ROWS_HELD];
    float sum[ROWS_HELD];   /* of this thread's columns alone */
    float decay[ROWS_HELD]; /* for the output so far, if `has_moved` */
    int has_moved, has_huge_maximum;
} softmax;

TK_FUNCTION void start_softmax(softmax *rows) {
    EACH_ROW (r) rows->maximum[r] = -TK_INFINITY, rows->sum[r] = 0;
    rows->has_huge_maximum = 0;
}

/* So is the -infinity of a row that has seen no key. */
TK_FUNCTION int is_huge(float maximum, float factor) {
    return tk_abs(maximum * factor) > HUGE_SCORE;
}
TK_FUNCTION float base_of(float maximum, float factor) {
    return is_huge(maximum, factor) ? 0 : maximum * factor;
}

/* The maximum's own exponent: what rounding took from the base. */
TK_FUNCTION float top_exponent(float maximum, float factor) {
    return is_huge(maximum, factor) ? 0 : tk_fma(maximum, factor, -base_of(maximum, factor));
}

TK_FUNCTION void move_maximum(softmax *rows, int r, float top, float factor) {
    float old = rows->maximum[r];
    rows->decay[r] = tk_fast_exp2(
        tk_fma(old - top, factor, top_exponent(top, factor) - top_exponent(old, factor)));
    rows->maximum[r] = top, rows->sum[r] *= rows->decay[r],
    rows->has_huge_maximum |= is_huge(top, factor);
}

TK_FUNCTION i32 larger(i32 a, i32 b) { return TK_MAX(a, b); }

/* Whether any row of the subgroup may need a new maximum. As integers, three scores are compared in
 * one instruction, and from 0 up that orders them rightly. */
TK_FUNCTION int maxima_may_move(const softmax *rows, const float *s, float factor) {
    int may = rows->has_huge_maximum;
    EACH_ROW (r) {
        i32 bounds[2] = {0, 0};
        TK_TILE_EACH (i, COLUMNS_HELD / 2)
            bounds[i % 2] = larger(larger(bounds[i % 2], (i32)tk_bits(s[AT(r, 2 * i)])),
                                   (i32)tk_bits(s[AT(r, 2 * i + 1)]));
        may |= (tk_float(larger(bounds[0], bounds[1])) - rows->maximum[r]) * factor > SLACK;
    }
    return tk_subgroup_any(may);
}

TK_FUNCTION void update_maxima(softmax *rows, float *s, float factor, TK_LOCAL u8 *room) {
    float top[ROWS_HELD];
    EACH_ROW (r) {
        float tops[4]; /* one chain would wait for each result */
        TK_EACH (k, 4) tops[k] = s[AT(r, k)];
        TK_TILE_EACH (i, COLUMNS_HELD / 4 - 1)
            TK_EACH (k, 4) tops[k] = tk_max(tops[k], s[AT(r, 4 * i + 4 + k)]);
        top[r] = tk_max(tk_max(tops[0], tops[1]), tk_max(tops[2], tops[3]));
    }
    tk_reduce_rows(TK_MAXIMUM, top, TEAM_M, room);
    rows->has_moved = rows->has_huge_maximum;
    EACH_ROW (r) rows->has_moved |= (top[r] - rows->maximum[r]) * factor > SLACK;
    if (rows->has_moved) {
        EACH_ROW (r) {
            rows->decay[r] = 1;
            if ((top[r] - rows->maximum[r]) * factor > SLACK) move_maximum(rows, r, top[r], factor);
        }
        if (rows->has_huge_maximum)
            EACH_SCORE (r, i)
                s[AT(r, i)] -= is_huge(rows->maximum[r], factor) && rows->maximum[r] > -TK_INFINITY
                                   ? rows->maximum[r]
                                   : 0;
    }
}

/* Turns S into P, which lacks the division by the sum. */
TK_FUNCTION void exponentiate(softmax *rows, float *s, float factor) {
    EACH_ROW (r)
        rows->sum[r] +=
            tk_exponentiate(s + AT(r, 0), COLUMNS_HELD, factor, -base_of(rows->maximum[r], factor));
}

TK_FUNCTION void rescale(const softmax *rows, value_part *o) {
    const int held = TK_COLUMNS(PART_OF(V_HEAD));
    if (!rows->has_moved) return;
    TK_TILE_EACH (part, PARTS_OF(V_HEAD))
        EACH_ROW (r)
            TK_TILE_EACH (i, held) o[part][r * held + i] *= rows->decay[r];
}
