/* The online softmax of a thread's rows. A weight is 2 to the power of score * factor - base, which
 * is one multiply-add. A row with a huge peak has base 0, and first takes the peak from its scores. */
#include "attention/scores.h"

/* A peak moves only for a score whose weight would be above 2 to this power. After a row's first
 * step that is rare, and so is rescaling its sums. */
#define SLACK 8

typedef struct {
    float peak[ROWS_HELD], base[ROWS_HELD];
    float total[ROWS_HELD]; /* of this thread's columns alone */
    float decay[ROWS_HELD]; /* for the sums so far, if `has_moved` */
    int has_moved, has_huge_peak;
} softmax;

TK_FUNCTION float score_scale(const call *c) { return SCALES_FIRST ? 1 : c->p.scale; }

TK_FUNCTION void start_softmax(softmax *s) {
    EACH_ROW (r) s->peak[r] = -TK_INFINITY, s->base[r] = s->total[r] = 0;
    s->has_huge_peak = 0;
}

/* The peak's own exponent: what rounding took from the base. */
TK_FUNCTION float peak_exponent(const softmax *s, int r, float factor) {
    return s->base[r] != 0 ? tk_fma(s->peak[r], factor, -s->base[r]) : 0;
}

TK_FUNCTION void move_peak(softmax *s, int r, float top, float factor) {
    float old_peak = s->peak[r], old_exponent = peak_exponent(s, r, factor);
    int is_huge = tk_abs(top * factor) > HUGE_SCORE;
    s->peak[r] = top, s->base[r] = is_huge ? 0 : top * factor, s->has_huge_peak |= is_huge;
    s->decay[r] =
        tk_fast_exp2(tk_fma(old_peak - top, factor, peak_exponent(s, r, factor) - old_exponent));
    s->total[r] *= s->decay[r];
}

/* Turns scores into weights. */
TK_FUNCTION void weigh(softmax *s, float *scores, float factor, TK_LOCAL u8 *room) {
    float top[ROWS_HELD];
    EACH_ROW (r) top[r] = scores[AT(r, 0)];
    EACH_SCORE (r, i) top[r] = tk_max(top[r], scores[AT(r, i)]);
    tk_reduce_rows(TK_MAXIMUM, top, TEAM_M, room);
    s->has_moved = s->has_huge_peak;
    EACH_ROW (r) s->has_moved |= (top[r] - s->peak[r]) * factor > SLACK;
    if (s->has_moved) {
        EACH_ROW (r) {
            s->decay[r] = 1;
            if ((top[r] - s->peak[r]) * factor > SLACK) move_peak(s, r, top[r], factor);
        }
        if (s->has_huge_peak)
            EACH_SCORE (r, i) scores[AT(r, i)] -= s->base[r] == 0 && s->peak[r] > -TK_INFINITY ? s->peak[r] : 0;
    }
    EACH_ROW (r) {
        float sum = 0;
        TK_TILE_EACH (i, COLUMNS_HELD)
            sum += scores[AT(r, i)] = tk_fast_exp2(tk_fma(scores[AT(r, i)], factor, -s->base[r]));
        s->total[r] += sum;
    }
}

TK_FUNCTION void rescale(const softmax *s, value_part *out) {
    const int held = TK_COLUMNS(PART_OF(V_HEAD));
    if (!s->has_moved) return;
    TK_TILE_EACH (part, PARTS_OF(V_HEAD))
        EACH_ROW (r)
            TK_TILE_EACH (i, held) out[part][r * held + i] *= s->decay[r];
}
