/* What forward's ring carries: K and V in turn, and Q with a job's first slot. */
#include "attention/scheduler.h"
#include "attention/tiles.h"

typedef struct {
    call c;
    const attention_order *order;
    tk_view q, k, v;
    job j;
    int tile, part;
} loader;

/* Tiles come in the order of their use: K0 V0 K1 V1 ... or with TK_OVERLAPS, K0 K1 V0 K2 V1 ...
 * Either way the even ones come last before a softmax, and so carry its keys' dropout keys. */
TK_FUNCTION int load_next(tk_ring *ring, loader *l) {
    job *j = &l->j;
    while (l->tile == 2 * j->steps) {
        if (!PERSISTS) return 0;
        next_job(j, &l->c, l->order), l->tile = 0;
        if (!j->exists) return 0;
    }
    int tile = l->tile, channel = l->part * PART, is_first = tile == 0;
    int is_v = TK_OVERLAPS ? tile == 2 * j->steps - 1 || (tile % 2 == 0 && !is_first) : tile % 2;
    int left = column_at(j, (TK_OVERLAPS ? tile + 1 - 2 * is_v : tile) / 2);
    if (!PART || ++l->part == (is_v ? parts_of(V) : parts_of(K))) l->part = 0, l->tile++;

    TK_LOCAL u8 *slot = tk_ring_claim(ring);
    tk_source k = key_source(j, l->k), v = key_source(j, l->v);
    if (width_of(K) == width_of(V) || !is_v)
        tk_load_tile(ring, tile_of(ring, slot, K), is_v ? v : k, left, channel, 0);
    else
        tk_load_tile(ring, tile_of(ring, slot, V), v, left, channel, 0);
    if (DROPS && tile % 2 == 0)
        tk_load_words(ring, words_of(ring, slot, COLUMNS),
                      l->c.scratch + l->c.p->dropout_keys_at + column_at(j, tile / 2), COLUMNS);
    if (PART ? !is_v : is_first && tk_ring_claim_room(ring))
        tk_load_tile(ring, tile_of(ring, slot, Q),
                     query_source(j, l->q, j->h, l->c.p->pitches[PITCH_Q]), j->block.first, channel,
                     0);
    return 1;
}

#include "attention/products.h"
