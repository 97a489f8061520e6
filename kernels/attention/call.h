/* What all of attention's kernels know of their call: heads, sequences and dropout. */
#include "attention/params.h"
#include "common/faults.h"
#include "common/indexing.h"
#include "common/random.h"
#include "tile/views.h"

#define LOG2_E 1.44269504f
#define LN_2 0.693147181f

/* Beyond this, a product with the scale is rounded too coarsely to subtract it in an exponent. */
#define HUGE_SCORE 1024.0f

#define CALL_PARAMETERS                                                                  \
    TK_GLOBAL u32 *scratch, TK_GLOBAL const void *counts, TK_GLOBAL const void *counter, \
        TK_GLOBAL const void *mask, TK_GLOBAL u32 *faults, attention_params p
#define CALL \
    { scratch, faults, counts, mask, &p, key_of(counter, &p) }

typedef struct {
    TK_GLOBAL u32 *scratch, *faults;
    TK_GLOBAL const void *counts, *mask;
    const attention_params *p; /* NVIDIA's OpenCL would keep so large a copy in memory */
    u64 key;
} call;

TK_FUNCTION u64 key_of(TK_GLOBAL const void *counter, const attention_params *p) {
    return random_key(p->key_start,
                      COUNTER_TYPE ? tk_load_index(COUNTER_TYPE, counter, p->counter) : 0);
}

TK_FUNCTION void count_keys(const call *c, attention_block *s, int sequence) {
    if (!COUNTS_TYPE) return;
    i64 count =
        tk_load_index(COUNTS_TYPE, c->counts, c->p->counts_offset + sequence * c->p->counts_stride);
    s->is_bad = count < 0 || count > s->keys;
    s->keys = s->is_bad ? 0 : (int)count;
    if (s->is_bad) c->faults[TK_FAULT_KEY_COUNT] = 1;
}

TK_FUNCTION attention_block block_of(const call *c, int sample, int block, int size,
                                     int is_of_keys) {
    if (VARLEN) return ((TK_GLOBAL const attention_block *)(c->scratch + c->p->blocks_at))[block];
    attention_block s = {0,
                         (int)c->p->queries.value,
                         0,
                         c->p->keys,
                         block * size,
                         is_of_keys ? c->p->keys : c->p->rows,
                         0,
                         0};
    count_keys(c, &s, sample);
    return s;
}

/* `group` is the K/V head, and `member` one of the query heads that share it (GQA). */
typedef struct {
    int sample, group, member;
} head;

/* Counts heads in the order of their axes, with `members` of them in a group. */
TK_FUNCTION head head_of(const call *c, int number, tk_divisor members) {
    head h;
    h.member = tk_take(&number, members);
    h.group = tk_take(&number, c->p->groups);
    h.sample = number;
    return h;
}

TK_FUNCTION i64 head_number(const call *c, head h) {
    return ((i64)h.sample * c->p->groups.value + h.group) * c->p->members + h.member;
}

TK_FUNCTION tk_place place_of(head h, int pitch, int row) {
    tk_place at = {{h.sample, h.group * pitch + h.member}, row, 0};
    return at;
}

/* Among all heads' blocks of stats, the number of the one that has this query of the sequence. */
TK_FUNCTION i64 stats_number(const call *c, head h, attention_block s, int query, int size) {
    return head_number(c, h) * c->p->stat_blocks + s.first_stats + (u32)query / size;
}

TK_FUNCTION u32 query_dropout_key(const call *c, head h, int token) {
    u64 row = c->p->first_row + (u64)(head_number(c, h) * c->p->queries.value + token);
    return dropout_row_factor(random_row_key(c->key, row));
}

TK_FUNCTION float dropped(const call *c, u32 of_query, u32 of_key, float p) {
    return of_query * of_key <= c->p->drop_threshold ? 0 : p;
}

/* Of a row's sum, for results of this dtype. A row that sees no key gets 0. */
TK_FUNCTION float inverse_of(int dtype, float total) {
    return total == 0 ? 0 : dtype == TK_F32 ? 1 / total : tk_fast_reciprocal(total);
}
