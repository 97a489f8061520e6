/* The new token of a step of decoding. A group rotates what it needs of it into shared memory: its
 * MEMBERS queries, then the key, then the value. */
#include "attention/cache_scales.h"
#include "attention/decode_params.h"
#include "attention/pages.h"

#define CACHE_TYPE (FP8_TYPE ? FP8_TYPE : TYPE)
#define LANES (HEAD / 8) /* threads that share a key */

enum { KEY_ROW = MEMBERS, VALUE_ROW, TOKEN_ROWS };

typedef struct {
    call c;
    const attention_decoding *d;
    TK_GLOBAL void *q, *new_k, *new_v;
    TK_GLOBAL u8 *k, *v; /* from the job's head on */
    TK_GLOBAL const float *frequencies;
    TK_GLOBAL const void *positions;
    float k_scale, v_scale;
} decoder;

TK_FUNCTION i64 index_at(decode_view v, int sample, int kv_head, int row, int column) {
    return v.offset + (i64)sample * v.sample + (i64)kv_head * v.kv_head + (i64)row * v.row +
           (i64)column * v.column;
}

/* A last bundle that is short repeats its last head. */
TK_FUNCTION int member_of(const decoder *x, head h, int row) {
    return TK_MIN(h.member + row, (int)x->c.p->members.value - 1);
}

TK_FUNCTION float read_token(const decoder *x, head h, int row, int channel) {
    const attention_decoding *d = x->d;
    i64 index = row < KEY_ROW    ? index_at(d->q, h.sample, h.kv, member_of(x, h, row), channel)
                : row == KEY_ROW ? index_at(d->new_k, h.sample, h.kv, 0, channel)
                                 : index_at(d->new_v, h.sample, h.kv, 0, channel);
    float value = 0;
    if (row < TOKEN_ROWS && channel < d->width)
        tk_load(TYPE, 1,
                row < KEY_ROW    ? x->q
                : row == KEY_ROW ? x->new_k
                                 : x->new_v,
                index, &value);
    return value;
}

/* Two channels of a row, which are partners if they rotate. */
typedef struct {
    int row, channels[2], rotates;
    float values[2], frequency;
} channel_pair;

#define OWN_PAIRS ((TOKEN_ROWS * HEAD / 2 + TK_THREADS - 1) / TK_THREADS)

TK_FUNCTION channel_pair read_pair(const decoder *x, head h, int number) {
    int pair = number % (HEAD / 2), pairs = x->d->rotated / 2;
    channel_pair two = {number / (HEAD / 2), {2 * pair, 2 * pair + 1}};
    two.rotates = ROTATES && two.row < VALUE_ROW && pair < pairs;
    if (two.rotates && !ADJACENT) two.channels[0] = pair, two.channels[1] = pair + pairs;
    TK_EACH (i, 2) two.values[i] = read_token(x, h, two.row, two.channels[i]);
    if (two.rotates) two.frequency = x->frequencies[table_index(x->d->frequencies, pair, 0)];
    return two;
}

TK_FUNCTION void read_pairs(channel_pair *pairs, const decoder *x, head h) {
    TK_EACH (i, OWN_PAIRS) pairs[i] = read_pair(x, h, i * TK_THREADS + tk_thread());
}

/* The rows from `first_row` on, in the steps and roundings of rope.tk. */
TK_FUNCTION void rotate_token(TK_LOCAL float *token, const channel_pair *pairs, const decoder *x,
                              int sample, int key, int first_row) {
    u64 position = POSITIONS_TYPE ? tk_load_index(POSITIONS_TYPE, x->positions,
                                                  table_index(x->d->positions, sample, 0))
                                  : key;
    TK_EACH (n, OWN_PAIRS) {
        channel_pair two = pairs[n];
        float y[2] = {two.values[0], two.values[1]}, sine, cosine;
        if (two.rotates) {
            tk_sincos((float)(i64)(position + x->d->first_position) * two.frequency, &sine,
                      &cosine);
            sine *= x->d->rope_scale, cosine *= x->d->rope_scale;
            TK_EACH (i, 2) y[i] = tk_fma(y[i], cosine, two.values[1 - i] * (i ? sine : -sine));
            tk_widen(TYPE, 2, tk_narrow(TYPE, 2, y), y);
        }
        if (two.row >= first_row && two.row < TOKEN_ROWS)
            TK_EACH (i, 2) token[two.row * HEAD + two.channels[i]] = y[i];
    }
}

/* Where a key lies: a page or a sample of the cache, or -1 for none, and a row of it. */
typedef struct {
    int matrix, row;
} cache_place;

TK_FUNCTION TK_GLOBAL u8 *address_in_cache(const decoder *x, int is_value, cache_place at,
                                           int channel) {
    const attention_decoding *d = x->d;
    i64 index = (i64)at.matrix * (is_value ? d->v.sample : d->k.sample) +
                (i64)at.row * (is_value ? d->v.row : d->k.row) + channel;
    return (is_value ? x->v : x->k) + index * TK_SIZE(CACHE_TYPE);
}

TK_FUNCTION void append_token(TK_LOCAL const float *token, const decoder *x, cache_place to) {
    int is_value = tk_thread() >= LANES, channel = tk_thread() % LANES * 8;
    if (to.matrix < 0 || tk_thread() >= 2 * LANES || channel >= x->d->width) return;
    float values[8];
    TK_EACH (j, 8) values[j] = token[(KEY_ROW + is_value) * HEAD + channel + j];
    tk_write(CACHE_TYPE, 8, address_in_cache(x, is_value, to, channel), 0,
             for_cache(TYPE, 8, values, is_value ? x->v_scale : x->k_scale));
}
