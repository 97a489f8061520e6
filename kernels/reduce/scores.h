/* A row's settings for sampling, and its *scores*: the logits after the cap and the penalty. A row
 * has its groups to itself, so they may branch on what they find. */
#include "common/faults.h"
#include "reduce/same_math.h"
#include "reduce/sample_params.h"
#include "rowwise/rows.h"

/* What both kernels take, after the tensors of the row pattern. */
#define SETTINGS_PARAMETERS                                            \
    TK_GLOBAL const float *temperatures, TK_GLOBAL const void *top_ks, \
        TK_GLOBAL const float *top_ps, TK_GLOBAL const float *min_ps,  \
        TK_GLOBAL const float *penalties, sample_params s

#define EACH_OWN_RUN(n) _Pragma("nounroll") for (int n = 0; n < CHUNKS * HELD; n++)

typedef struct {
    row_place at;
    row_view logits, seen;
    float cap, over_cap, penalty, over_penalty;
} row_scores;

TK_FUNCTION float real_setting(sample_setting s, TK_GLOBAL const float *base, i64 row) {
    return s.dtype ? base[s.offset + row * s.stride] : s.otherwise;
}

TK_FUNCTION i64 whole_setting(sample_setting s, TK_GLOBAL const void *base, i64 row,
                              i64 otherwise) {
    return s.dtype ? tk_load_index(s.dtype, base, s.offset + row * s.stride) : otherwise;
}

/* Keeps a divisor to what same_reciprocal takes. */
TK_FUNCTION float moderate(float x) { return tk_min(tk_max(x, 1e-30f), 1e30f); }

TK_FUNCTION row_scores scores_of(row_params p, TK_GLOBAL void *logits, TK_GLOBAL void *seen,
                                 float cap, float penalty) {
    row_scores r;
    r.at = place_in_row(p, this_cluster());
    r.logits = view_row(p, 0, logits, LOGITS_TYPE, r.at);
    r.seen = view_row(p, 1, seen, PENALIZES ? TK_U8 : 0, r.at);
    r.cap = moderate(cap), r.over_cap = same_reciprocal(r.cap);
    r.penalty = moderate(penalty), r.over_penalty = same_reciprocal(r.penalty);
    return r;
}

TK_FUNCTION float penalized(row_scores r, float x) {
    float guess = x * r.over_penalty;
    return x < 0 ? tk_fma(x, r.penalty, 0)
                 : tk_fma(tk_fma(-guess, r.penalty, x), r.over_penalty, guess);
}

/* The cap leaves infinities alone: one bans a token, and the other is an overflow. */
TK_FUNCTION void to_scores(row_scores r, tk_run logits, tk_run seen, float *scores) {
    unpack(r.logits, logits, scores);
    if (CAPS)
        TK_EACH (j, RUN)
            if (tk_abs(scores[j]) < TK_INFINITY)
                scores[j] = tk_fma(r.cap, same_tanh(scores[j] * r.over_cap), 0);
    if (PENALIZES && seen.word[0] | seen.word[1])
        TK_EACH (j, RUN)
            if (run_element(TK_U8, seen, j)) scores[j] = penalized(r, scores[j]);
}

/* Of the thread's nth run. Gives the largest. */
TK_FUNCTION float read_scores(row_scores r, int n, float *scores) {
    int column = column_of(r.at, 0, n);
    to_scores(r, read_run(r.logits, r.at, column, -TK_INFINITY), read_run(r.seen, r.at, column, 0),
              scores);
    float largest = scores[0];
    TK_EACH (j, RUN) largest = tk_max(largest, scores[j]);
    return largest;
}

/* Columns are negated, so that a maximum finds the first. */
typedef struct {
    float score, column;
} token;

/* The first of the thread's largest scores, where a NaN counts as +infinity or not at all. */
TK_FUNCTION token own_best(row_params p, row_scores r, int counts_nan) {
    token best = {-TK_INFINITY, 0};
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        row_chunk logits = read_chunk(r.logits, r.at, chunk, -TK_INFINITY),
                  seen = read_chunk(r.seen, r.at, chunk, 0);
        TK_EACH (i, HELD) {
            float scores[RUN], first = -(float)column_of(r.at, chunk, i);
            to_scores(r, logits.run[i], seen.run[i], scores);
            TK_EACH (j, RUN) {
                float score = counts_nan ? tk_min(scores[j], TK_INFINITY) : scores[j];
                if (score > best.score) best.column = first - j;
                best.score = tk_max(best.score, score);
            }
        }
    }
    return best;
}
