/* Sampling, by sorting the row, as docs/ops.md defines it. Where rounding could move a token across
 * a limit, or change which of two is sooner, either outcome is right. */
#include "reference/elementwise/random.h"
#include "reference/shapes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    double temperature, top_k, top_p, min_p, penalty, cap;
} settings;

typedef struct {
    tern_tensor tokens, seen; /* the second has no dtype if there is none */
    int64_t width;
    const double *was_seen;
    double *may_win; /* for each logit */
} outcome;

static double setting(const double *by_row, int64_t row, double otherwise) {
    return by_row ? by_row[row] : otherwise;
}

static bool is_sound(settings s) {
    return s.temperature >= 0 && isfinite(s.temperature) && s.top_k >= 0 && s.top_p >= 0 &&
           s.top_p <= 1 && s.min_p >= 0 && s.min_p <= 1 && s.penalty > 0 && isfinite(s.penalty);
}

static double score_of(settings s, double logit, bool is_seen) {
    if (s.cap && isfinite(logit)) logit = s.cap * tanh(logit / s.cap);
    return !is_seen ? logit : (float)(logit < 0 ? logit * s.penalty : logit / s.penalty);
}

static int descending(const void *a, const void *b) {
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

/* The least score that is kept, with the limits on probability loosened by `slack`. */
static double least_kept(settings s, const double *sorted, int64_t width, double slack) {
    int64_t count = s.top_k && s.top_k < (double)width ? (int64_t)s.top_k : width, kept = 1;
    while (count < width && sorted[count] == sorted[count - 1]) count++;
    double total = 0, above = 1;
    for (int64_t i = 0; i < count; i++) total += exp((sorted[i] - *sorted) / s.temperature);
    for (; kept < count; kept++) {
        double weight = exp((sorted[kept] - *sorted) / s.temperature);
        if (s.top_p < 1 && above >= (s.top_p + slack) * total) break;
        if (weight < s.min_p * (1 - slack)) break;
        above += weight;
    }
    return sorted[kept - 1];
}

static double log_of_time(settings s, double gap, uint64_t row_key, int64_t column) {
    uint32_t x = (uint32_t)column * 0x9e3779b9 + (uint32_t)row_key;
    x = (x ^ x >> 16) * 0x7feb352d;
    x = (x ^ x >> 15 ^ (uint32_t)(row_key >> 32)) * 0x846ca68b;
    return gap / s.temperature + log(-log1p(-fmin((float)x * 0x1p-32 + 0x1p-33, 1 - 0x1p-24)));
}

/* `sorted` is room for the row. */
static void mark_winners(settings s, const double *scores, int64_t width, uint64_t row_key,
                         double *sorted, double *may_win) {
    for (int64_t c = 0; c < width; c++) sorted[c] = isnan(scores[c]) ? INFINITY : scores[c];
    qsort(sorted, (size_t)width, sizeof *sorted, descending);
    if (!is_sound(s) || !isfinite(*sorted)) return;
    double blur = 1e-6 * s.cap;
    for (int64_t c = 0; c < width && !s.temperature; c++) {
        may_win[c] = scores[c] >= *sorted - blur;
        if (scores[c] == *sorted) return;
    }
    double slack = 1e-5 + blur / s.temperature, sure = least_kept(s, sorted, width, -slack),
           maybe = least_kept(s, sorted, width, slack) - blur, soonest = INFINITY;
    for (int64_t c = 0; c < width; c++)
        if (scores[c] >= sure)
            soonest = fmin(soonest, log_of_time(s, *sorted - scores[c], row_key, c));
    for (int64_t c = 0; c < width; c++)
        may_win[c] = scores[c] >= maybe &&
                     log_of_time(s, *sorted - scores[c], row_key, c) <= soonest + slack;
}

static const char *judge(tern_stream *stream, const void *state, const double *exact,
                         __attribute__((unused)) const double *plain) {
    static _Thread_local char message[128];
    const outcome *o = state;
    ref_array tokens = ref_download(stream, &o->tokens),
              seen = ref_download(stream, o->seen.dtype ? &o->seen : NULL);
    *message = 0;
    for (int64_t row = 0; row < tokens.count && !*message; row++) {
        int64_t token = (int64_t)tokens.values[row], first = row * o->width;
        if (token >= 0 && token < o->width ? !o->may_win[first + token]
                                           : token != -1 || exact[row] != -1)
            snprintf(message, sizeof message, "tokens[%" PRId64 "] is %" PRId64 "; expected %g",
                     row, token, exact[row]);
        for (int64_t c = 0; c < o->width && seen.values && !*message; c++)
            if (seen.values[first + c] != (c == token ? 1 : o->was_seen[first + c]))
                snprintf(message, sizeof message, "seen[%" PRId64 "] is wrong", first + c);
    }
    free(tokens.values), free(seen.values);
    return *message ? message : NULL;
}

REFERENCE(sample, tern_sample_args) {
    const double *logits = ref_input(pass, a->logits).values,
                 *seen = ref_input(pass, a->seen).values, *seeds = ref_input(pass, a->seeds).values,
                 *positions = ref_input(pass, a->positions).values,
                 *temperatures = ref_input(pass, a->temperatures).values,
                 *top_ks = ref_input(pass, a->top_ks).values,
                 *top_ps = ref_input(pass, a->top_ps).values,
                 *min_ps = ref_input(pass, a->min_ps).values,
                 *penalties = ref_input(pass, a->repetition_penalties).values;
    const tern_randomness r =
        a->randomness ? *a->randomness : (tern_randomness)TERN_RANDOMNESS_INIT;
    double steps = setting(ref_input(pass, r.device_counter).values, 0, 0);
    int64_t width = ref_width(a->logits);
    outcome *o = (outcome *)ref_temporary(pass, sizeof *o / sizeof(double) + 1);
    *o = (outcome){*a->tokens, a->seen ? *a->seen : (tern_tensor){0}, width, seen,
                   ref_temporary(pass, ref_count(a->logits))};
    ref_opaque_output(pass, a->seen);
    double *tokens = ref_judged_output(pass, "tokens", a->tokens, judge, o),
           *scores = ref_temporary(pass, width), *sorted = ref_temporary(pass, width);
    for (int64_t row = 0; row < ref_rows(a->logits); row++) {
        settings s = {setting(temperatures, row, a->temperature),
                      setting(top_ks, row, a->top_k),
                      setting(top_ps, row, a->top_p),
                      setting(min_ps, row, a->min_p),
                      setting(penalties, row, a->repetition_penalty),
                      a->softcap};
        for (int64_t c = 0; c < width; c++)
            scores[c] = score_of(s, logits[row * width + c], seen && seen[row * width + c]);
        uint64_t key = ref_key(r.seed + (uint64_t)(int64_t)setting(seeds, row, 0), r.site,
                               r.counter + (uint64_t)(int64_t)(steps + setting(positions, row, 0)));
        double *may_win = o->may_win + row * width;
        mark_winners(s, scores, width,
                     ref_row_key(key, seeds ? 0 : (uint64_t)r.sample_offset + (uint64_t)row),
                     sorted, may_win);
        tokens[row] = -1;
        for (int64_t c = width - 1; c >= 0; c--)
            if (may_win[c]) tokens[row] = (double)c;
    }
}
