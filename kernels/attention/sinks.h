/* A sink is one more score in each row's softmax, which has no value to go with it. */
#include "attention/call.h"

/* The tokens after the last sequence have none. */
TK_FUNCTION float sink_of(const call *c, attention_block s, head h) {
    return SINKS_TYPE && s.sequence >= 0
               ? table_float(SINKS_TYPE, c->sinks, c->p->sinks, query_head_of(c, h), 0)
               : -TK_INFINITY;
}

/* Adds it to the row's lse, and returns the share of the weights that is left for the keys. */
TK_FUNCTION float add_sink(float *lse, float sink) {
    float top = tk_max(*lse, sink);
    if (!SINKS_TYPE || sink == -TK_INFINITY) return 1;
    float of_keys = tk_exp2((*lse - top) * LOG2_E), all = of_keys + tk_exp2((sink - top) * LOG2_E);
    *lse = tk_fma(tk_log2(all), LN_2, top);
    return of_keys / all;
}
