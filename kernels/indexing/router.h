/* The softmax of a router's logits, for both passes. A NaN counts as the largest. */
#include "indexing/experts.h"
#include "rowwise/rows.h"

/* Gives the chunk, which is `held` unless the row has several. */
TK_FUNCTION row_chunk chunk_of(row_view logits, row_place at, int chunk, row_chunk held) {
    return IS_CHUNKED ? read_chunk(logits, at, chunk, -TK_INFINITY) : held;
}

TK_FUNCTION float for_order(float logit) { return tk_min(logit, TK_INFINITY); }

TK_FUNCTION float row_maximum(row_params p, row_view logits, row_place at, row_chunk held,
                              row_reducer reducer) {
    float top = -TK_INFINITY, values[RUN];
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        held = chunk_of(logits, at, chunk, held);
        TK_EACH (i, HELD) {
            unpack(logits, held.run[i], values);
            TK_EACH (j, RUN) top = tk_max(top, for_order(values[j]));
        }
    }
    reduce_row(TK_MAXIMUM, 1, &top, reducer);
    return top;
}

TK_FUNCTION float sum_of_exponentials(row_params p, row_view logits, row_place at, row_chunk held,
                                      float top, row_reducer reducer) {
    float total = 0, values[RUN];
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        held = chunk_of(logits, at, chunk, held);
        TK_EACH (i, HELD) {
            unpack(logits, held.run[i], values);
            TK_EACH (j, RUN) total += tk_exp(values[j] - top);
        }
    }
    reduce_row(TK_SUM, 1, &total, reducer);
    return total;
}

TK_FUNCTION float logit_of(row_view logits, int expert) {
    return load_float(logits.dtype, logits.base, logits.start + expert * logits.stride);
}
