/* The starts of packed sequences. Pages need none for the keys. */
#include "attention/call.h"
#include "common/sequences.h"

#define PACKING_PARAMETERS \
    TK_GLOBAL const void *query_starts, TK_GLOBAL const void *key_starts, attention_packing packing
#define QUERY_SEQUENCES \
    sequences_of(query_starts, QUERY_STARTS_TYPE, packing, 0, (int)p.queries.value)
#define KEY_SEQUENCES sequences_of(key_starts, KEY_STARTS_TYPE, packing, 1, p.keys)

TK_FUNCTION tk_sequences sequences_of(TK_GLOBAL const void *starts, int dtype,
                                      attention_packing packing, int which, int tokens) {
    tk_sequences s = {starts,
                      dtype,
                      packing.starts[which].offset,
                      packing.starts[which].strides[0],
                      packing.sequences,
                      tokens};
    return s;
}

/* Sequence `count` ends with the tokens. */
TK_FUNCTION int start_of(tk_sequences s, int i) {
    return (int)(i > s.count ? s.tokens : tk_sequence_start(s, i));
}

/* All but the block's rows. The tokens after the last sequence are one more, with no keys. */
TK_FUNCTION attention_block sequence_of(const call *c, tk_sequences queries, tk_sequences keys,
                                        int i) {
    attention_block s = {start_of(queries, i), 0, PAGE ? 0 : start_of(keys, i), 0, 0, 0, 0, 0, -1};
    s.queries = start_of(queries, i + 1) - s.query_start;
    if (i == queries.count) return s;
    s.sequence = i, s.keys = PAGE ? c->p->keys : start_of(keys, i + 1) - s.key_start;
    count_keys(c, &s);
    return s;
}
