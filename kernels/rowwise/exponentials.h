/* The first pass of a softmax: a row's largest logit, and the sum of exp(logit - largest). Where
 * the kernel CAPS, a logit is cap * tanh(x / cap). */
#include "rowwise/rows.h"

#ifndef CAPS
#define CAPS 0
#endif

TK_FUNCTION float exponential(float x) { return tk_fast_exp2(x * 1.44269504f); }

/* A class that is ruled out stays so, as does the fill past a row's end. */
TK_FUNCTION float logit_of(float x, row_cap cap) {
    return !CAPS || x == -TK_INFINITY ? x : cap.value * tk_fast_tanh(x * cap.reciprocal);
}

/* Where the kernel HAS_SHELF, the last chunk but one waits in shared memory: on a large chip, all
 * the groups' chunks together are too much for the cache. */
TK_FUNCTION int shelf_index(int i) { return (i * TK_THREADS + tk_thread()) * RUN; }

/* Brings the chunk of a step of the second pass into `held`. */
TK_FUNCTION void hold_again(row_params p, row_view x, row_place at, int step,
                            TK_LOCAL const u8 *shelf, row_chunk *held) {
    if (HAS_SHELF && step == 1)
        TK_EACH (i, HELD) held->run[i] = tk_read_shared(x.dtype, RUN, shelf, shelf_index(i));
    else if (!is_held(1, step))
        *held = read_chunk(x, at, chunk_at(p, 1, step), 0);
}

typedef struct {
    float maximum; /* never -inf, so that a row of -inf has a total of 0 */
    float total;
} softmax_sums;

#define NO_EXPONENTIALS \
    { -0x1.fffffep127f, 0 }

TK_FUNCTION void raise_maximum(softmax_sums *sums, float maximum) {
    sums->total *= exponential(sums->maximum - maximum), sums->maximum = maximum;
}

/* Reads a chunk, and adds it to this thread's sums, which have a maximum of their own. */
TK_FUNCTION row_chunk add_exponentials(row_params p, row_view x, row_place at, int step,
                                       row_cap cap, TK_LOCAL u8 *shelf, softmax_sums *sums) {
    row_chunk held = read_chunk(x, at, step, -TK_INFINITY);
    float top = -TK_INFINITY, part = 0, values[RUN];
    TK_EACH (i, HELD) {
        unpack(x, held.run[i], values);
        TK_EACH (j, RUN) top = tk_max(top, values[j]);
    }
    if (HAS_SHELF && step == CHUNKS - 2)
        TK_EACH (i, HELD) tk_write_shared(x.dtype, RUN, shelf, shelf_index(i), held.run[i]);
    raise_maximum(sums, tk_max(sums->maximum, logit_of(top, cap)));
    TK_EACH (i, HELD) {
        unpack_again(p, 1, x, held.run[i], values);
        TK_EACH (j, RUN) part += exponential(logit_of(values[j], cap) - sums->maximum);
    }
    sums->total += part;
    return held;
}

/* Puts this thread's sums under the row's maximum, so that they can be added up. */
TK_FUNCTION void share_maximum(softmax_sums *sums, row_reducer reducer) {
    float maximum = sums->maximum;
    reduce_row(TK_MAXIMUM, 1, &maximum, reducer);
    raise_maximum(sums, maximum);
}
