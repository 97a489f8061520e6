/* What all of attention's kernels know of their call: heads, sequences and dropout. */
#include "attention/functions.h"
#include "attention/params.h"
#include "common/faults.h"
#include "common/indexing.h"
#include "common/random.h"
#include "tile/views.h"

#define LOG2_E 1.44269504f
#define LN_2 0.693147181f

/* Beyond this, a product with the scale is rounded too coarsely to subtract it in an exponent. */
#define HUGE_SCORE 1024.0f

#define CALL_PARAMETERS                                                              \
    TK_GLOBAL u32 *scratch, TK_GLOBAL u32 *faults, TK_GLOBAL const void *key_counts, \
        TK_GLOBAL const void *page_table, TK_GLOBAL const void *dropout_counter,     \
        TK_GLOBAL const void *mask, TK_GLOBAL u8 *map, TK_GLOBAL const void *slopes, \
        TK_GLOBAL const void *sinks, attention_params p TENSOR_PARAMETERS
#define CALL                                                                   \
    {                                                                          \
        scratch, faults, key_counts, page_table, mask, slopes, sinks, map, &p, \
            seed_of(dropout_counter, &p) TENSOR_VALUES                         \
    }

typedef struct {
    TK_GLOBAL u32 *scratch, *faults;
    TK_GLOBAL const void *key_counts, *page_table, *mask, *slopes, *sinks;
    TK_GLOBAL const u8 *map;
    const attention_params *p; /* NVIDIA's OpenCL would keep so large a copy in memory */
    u64 seed;
    TENSOR_MEMBER
} call;

TK_FUNCTION u64 seed_of(TK_GLOBAL const void *counter, const attention_params *p) {
    return random_key(p->key_start,
                      COUNTER_TYPE ? tk_load_index(COUNTER_TYPE, counter, p->counter) : 0);
}

TK_FUNCTION i64 table_index(attention_table t, i64 i, i64 j) {
    return t.offset + i * t.strides[0] + j * t.strides[1];
}

TK_FUNCTION float table_float(int dtype, TK_GLOBAL const void *base, attention_table t, int i,
                              int j) {
    float x = 0;
    tk_load(dtype, 1, base, table_index(t, i, j), &x);
    return x;
}

/* Lowers `keys` from the sequence's capacity to those that it has, with any that the call appends.
 */
TK_FUNCTION void count_keys(const call *c, attention_block *s) {
    if (!COUNTS_TYPE) return;
    i64 count =
        tk_load_index(COUNTS_TYPE, c->key_counts, table_index(c->p->counts, s->sequence, 0));
    int added = c->p->new_keys * (VARLEN ? s->queries : 1);
    s->is_bad = count < 0 || count > s->keys - added;
    s->keys = s->is_bad ? 0 : (int)count + added;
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
                         0,
                         sample};
    count_keys(c, &s);
    return s;
}

/* `member` is one of the query heads that share the K/V head (GQA). */
typedef struct {
    int sample, kv, member;
} head;

/* Counts heads in the order of their axes, with `members` of them for each K/V head. */
TK_FUNCTION head head_of(const call *c, int number, tk_divisor members) {
    head h;
    h.member = tk_take(&number, members);
    h.kv = tk_take(&number, c->p->kv_heads);
    h.sample = number;
    return h;
}

TK_FUNCTION int query_head_of(const call *c, head h) {
    return h.kv * (int)c->p->members.value + h.member;
}

TK_FUNCTION i64 head_number(const call *c, head h) {
    return ((i64)h.sample * c->p->kv_heads.value + h.kv) * (int)c->p->members.value + h.member;
}

TK_FUNCTION tk_place place_of(head h, int pitch, int row) {
    tk_place at = {{h.sample, h.kv * pitch + h.member}, row, 0};
    return at;
}

/* The rows of a matrix of queries for each of its tokens, if sequences are packed. */
TK_FUNCTION int rows_per_token(const call *c) { return PACKS_GQA ? (int)c->p->members.value : 1; }

/* A row's index in its sequence. With PACKS_GQA it also moves `h` to the row's own head. */
TK_FUNCTION int index_of(const call *c, int row, head *h) {
    if (!PACKS_GQA) return row;
    int inner = tk_take(&row, PACKS_GQA == PACKED_BY_HEADS ? c->p->queries : c->p->members);
    h->member += PACKS_GQA == PACKED_BY_HEADS ? row : inner;
    return PACKS_GQA == PACKED_BY_HEADS ? inner : row;
}

/* Among all heads' blocks of stats, the number of the one that has this query of the sequence. */
TK_FUNCTION i64 stats_number(const call *c, head h, attention_block s, int query, int size) {
    return head_number(c, h) * c->p->stat_blocks + s.first_stats + (u32)query / size;
}

TK_FUNCTION u32 query_dropout_hash(const call *c, head h, int token) {
    u64 row = c->p->first_row + (u64)(head_number(c, h) * c->p->queries.value + token);
    return dropout_row_factor(random_row_key(c->seed, row));
}

TK_FUNCTION float dropped(const call *c, u32 of_query, u32 of_key, float p) {
    return of_query * of_key <= c->p->drop_threshold ? 0 : p;
}

/* Of a row's sum, for results of this dtype. A row that sees no key gets 0. */
TK_FUNCTION float inverse_of(int dtype, float total) {
    return total == 0 ? 0 : dtype == TK_F32 ? 1 / total : tk_fast_reciprocal(total);
}
