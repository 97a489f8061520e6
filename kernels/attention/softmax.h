/* The online softmax of a thread's rows. A weight is 2 to the power of score * factor - base, which
 * is one multiply-add. A row with a huge maximum has base 0, and first takes the maximum from its
 * scores.
 */
#include "attention/scores.h"

/* A maximum moves only for a score whose weight would be above 2 to this power. After a row's first
 * step that is rare, and so is rescaling its sums. */
#define SLACK 8

typedef struct {
    float maximum[ROWS_HELD];
    float total[ROWS_HELD]; /* of this thread's columns alone */
    float decay[ROWS_HELD]; /* for the sums so far, if `has_moved` */
    int has_moved, has_huge_peak;
} softmax;

TK_FUNCTION void start_softmax(softmax *s) {
    EACH_ROW (r) s->maximum[r] = -TK_INFINITY, s->total[r] = 0;
    s->has_huge_peak = 0;
}

/* So is the -infinity of a row that has seen no key. */
TK_FUNCTION int is_huge(float maximum, float factor) {
    return tk_abs(maximum * factor) > HUGE_SCORE;
}
TK_FUNCTION float base_of(float maximum, float factor) {
    return is_huge(maximum, factor) ? 0 : maximum * factor;
}

/* The maximum's own exponent: what rounding took from the base. */
TK_FUNCTION float peak_exponent(float maximum, float factor) {
    return is_huge(maximum, factor) ? 0 : tk_fma(maximum, factor, -base_of(maximum, factor));
}

TK_FUNCTION void move_peak(softmax *s, int r, float top, float factor) {
    float old = s->maximum[r];
    s->decay[r] = tk_fast_exp2(
        tk_fma(old - top, factor, peak_exponent(top, factor) - peak_exponent(old, factor)));
    s->maximum[r] = top, s->total[r] *= s->decay[r], s->has_huge_peak |= is_huge(top, factor);
}

TK_FUNCTION void rescale(const softmax *s, value_part *out) {
    const int held = TK_COLUMNS(PART_OF(V_HEAD));
    if (!s->has_moved) return;
    TK_TILE_EACH (part, PARTS_OF(V_HEAD))
        EACH_ROW (r)
            TK_TILE_EACH (i, held) out[part][r * held + i] *= s->decay[r];
}

TK_FUNCTION void follow_peaks(softmax *s, float *scores, float factor, TK_LOCAL u8 *room) {
    float top[ROWS_HELD];
    EACH_ROW (r) {
        float tops[4]; /* one chain would wait for each result */
        TK_EACH (k, 4) tops[k] = scores[AT(r, k)];
        TK_TILE_EACH (i, COLUMNS_HELD / 4 - 1)
            TK_EACH (k, 4) tops[k] = tk_max(tops[k], scores[AT(r, 4 * i + 4 + k)]);
        top[r] = tk_max(tk_max(tops[0], tops[1]), tk_max(tops[2], tops[3]));
    }
    tk_reduce_rows(TK_MAXIMUM, top, TEAM_M, room);
    s->has_moved = s->has_huge_peak;
    EACH_ROW (r) s->has_moved |= (top[r] - s->maximum[r]) * factor > SLACK;
    if (s->has_moved) {
        EACH_ROW (r) {
            s->decay[r] = 1;
            if ((top[r] - s->maximum[r]) * factor > SLACK) move_peak(s, r, top[r], factor);
        }
        if (s->has_huge_peak)
            EACH_SCORE (r, i)
                scores[AT(r, i)] -= is_huge(s->maximum[r], factor) && s->maximum[r] > -TK_INFINITY
                                        ? s->maximum[r]
                                        : 0;
    }
}

/* Turns scores into weights. */
TK_FUNCTION void weigh(softmax *s, float *scores, float factor) {
    EACH_ROW (r) {
        float sum = 0, base = base_of(s->maximum[r], factor);
        TK_TILE_EACH (i, COLUMNS_HELD)
            sum += scores[AT(r, i)] = tk_fast_exp2(tk_fma(scores[AT(r, i)], factor, -base));
        s->total[r] += sum;
    }
}
