/* The first pass of a softmax: a row's largest logit, and the sum of exp(logit - largest). */
#include "rowwise/rows.h"

TK_FUNCTION float exponential(float x) { return tk_fast_exp2(x * 1.44269504f); }

/* The last chunk but one waits in shared memory, where there is a pool for it: on a large chip, all
 * the groups' chunks together are too much for the cache. */
TK_FUNCTION int shelf_index(int i) { return (i * TK_THREADS + tk_thread()) * RUN; }

/* Brings the chunk of a step of the second pass into `held`. */
TK_FUNCTION void hold_again(row_params p, row_view x, row_place at, int step,
                            TK_LOCAL const u8 *shelf, row_chunk *held) {
    if (TK_SHARED_BYTES && step == 1)
        TK_EACH (i, HELD) held->run[i] = tk_read_shared(x.dtype, RUN, shelf, shelf_index(i));
    else if (!is_held(1, step))
        *held = read_chunk(x, at, chunk_at(p, 1, step), 0);
}

typedef struct {
    float maximum; /* never -inf, so that a row of -inf has a total of 0 */
    float total;
    float mean_gap; /* the mean of logit - maximum, if it was asked for */
} softmax_sums;

/* Each thread keeps a maximum of its own, and rescales its sums when that rises. Leaves the last
 * chunk in `held`. */
TK_FUNCTION softmax_sums sum_exponentials(row_params p, row_view x, row_place at, int wants_gap,
                                          float per_column, row_chunk *held, TK_LOCAL float *room,
                                          TK_LOCAL u8 *shelf) {
    float maximum = -0x1.fffffep127f, sums[2] = {0, 0}, share = 0, values[RUN];
    for (int step = 0; step < CHUNKS; step++) {
        *held = read_chunk(x, at, step, -TK_INFINITY);
        float top = maximum, parts[2] = {0, 0};
        TK_EACH (i, HELD) {
            unpack(x, held->run[i], values);
            TK_EACH (j, RUN) top = tk_max(top, values[j]);
        }
        if (TK_SHARED_BYTES && step == CHUNKS - 2)
            TK_EACH (i, HELD) tk_write_shared(x.dtype, RUN, shelf, shelf_index(i), held->run[i]);
        sums[0] *= exponential(maximum - top);
        if (share > 0) sums[1] += share * (maximum - top);
        maximum = top;
        int seen = 0;
        TK_EACH (i, HELD) {
            unpack_again(p, 1, x, held->run[i], values);
            TK_EACH (j, RUN) {
                float gap = values[j] - maximum;
                parts[0] += exponential(gap);
                if (wants_gap && (u32)(column_of(at, step, i) + j) < (u32)at.width)
                    parts[1] = tk_fma(gap, per_column, parts[1]), seen++;
            }
        }
        TK_EACH (i, 2) sums[i] += parts[i];
        share += seen * per_column;
    }
    float top = tk_row_max(maximum, ROW_THREADS, room);
    sums[0] *= exponential(maximum - top);
    if (share > 0) sums[1] += share * (maximum - top);
    tk_reduce(TK_SUM, ROW_THREADS, wants_gap ? 2 : 1, sums, room);

    softmax_sums result = {top, sums[0], sums[1]};
    return result;
}
