/* A token's choices are taken AT_ONCE at a time, so that their rows are all on their way together.
 */
#include "indexing/experts.h"

typedef struct {
    int place[AT_ONCE]; /* p.pairs for none */
    float weight[AT_ONCE];
} choices;

/* A bad place has a weight of NaN, and what lies past the last choice 0. */
TK_FUNCTION choices read_choices(combine_params p, TK_GLOBAL const void *places,
                                 TK_GLOBAL const void *weights, TK_GLOBAL u32 *faults, i64 token,
                                 int first) {
    choices c;
    int has_bad = 0;
    TK_EACH (i, AT_ONCE) {
        int k = TK_MIN(first + i, p.choices - 1);
        c.place[i] = load_below(p.pairs, PLACE_TYPE, places, element_at(p.places, token, k));
        c.weight[i] =
            WEIGHT_TYPE ? load_float(WEIGHT_TYPE, weights, element_at(p.weights, token, k)) : 1;
        if (c.place[i] == p.pairs) has_bad = 1, c.weight[i] = TK_NAN;
        if (k != first + i) c.place[i] = p.pairs, c.weight[i] = 0;
    }
    if (has_bad) faults[TK_FAULT_EXPERT_PLACE] = 1;
    return c;
}

TK_FUNCTION void read_rows(combine_params p, TK_GLOBAL const void *rows, choices c, i64 column,
                           tk_run *runs) {
    TK_EACH (i, AT_ONCE) {
        runs[i] = tk_zero_run();
        if (c.place[i] < p.pairs)
            runs[i] = tk_read(ROWS_TYPE, RUN, rows, run_at(p.rows, c.place[i], column));
    }
}
