/* What backward's ring carries: for each step, the two tiles of its columns, the words on them, and
 * its tile of the mask. The two tiles of the rows come with a job's first slot. */
#include "attention/loads.h"

#define NEEDS_DS (FINDS_DK || FINDS_DQ)

/* The statistics of a step's queries, or the dropout hashes of its keys. */
#define WORDS (ROWS_ARE_KEYS ? STAT_WORDS(COLUMNS, STAT_KINDS) : DROPS * COLUMNS)

typedef struct {
    call c;
    const attention_order *order;
    tk_view views[4], mask; /* by Q, K, V and DO */
    job j;
    walk at;
    int part;
} loader;

/* Q, K, V or dO into the tile of `into`. `left` is the step's first column. */
TK_FUNCTION void load(tk_ring *ring, const loader *l, TK_LOCAL u8 *slot, int into, tk_view view,
                      int pitch, int left, int channel) {
    const job *j = &l->j;
    int first = is_of_rows(into) ? j->block.first : left;
    if (is_of_keys(into))
        load_keys(ring, &l->c, j, tile_of(ring, slot, into), view, first, channel);
    else
        tk_load_tile(ring, tile_of(ring, slot, into),
                     query_source(&l->c, j, view, query_head(j, l->order, l->at), pitch), first,
                     channel, 0);
}

TK_FUNCTION void load_whole(tk_ring *ring, const loader *l, TK_LOCAL u8 *slot, int x, int left) {
    load(ring, l, slot, x, l->views[x], l->c.p->pitches[x == Q ? PITCH_Q : PITCH_DOUT], left, 0);
}

/* In parts, a step's slots serve S, dP, dV, and then dK or dQ. */
#define DOT_SLOTS (PARTS_OF(HEAD) + NEEDS_DS * PARTS_OF(V_HEAD))
#define DV_SLOTS (FINDS_DV * RESULT_PARTS(V_HEAD))
#define STEP_SLOTS (DOT_SLOTS + DV_SLOTS + NEEDS_DS * RESULT_PARTS(HEAD))

TK_FUNCTION void load_part(tk_ring *ring, const loader *l, TK_LOCAL u8 *slot, int left) {
    int part = l->part, is_for_dots = part < DOT_SLOTS;
    int is_value = part >= PARTS_OF(HEAD) && part < DOT_SLOTS + DV_SLOTS;
    part -= is_for_dots ? is_value * PARTS_OF(HEAD) : DOT_SLOTS + !is_value * DV_SLOTS;
    int channel = part * PART + (is_for_dots ? 0 : l->order->first_channel);
    int pitch = is_value ? l->c.p->pitches[PITCH_DOUT] : l->c.p->pitches[PITCH_Q];
    TK_EACH (x, 2) /* Q or dO, and K or V */
        if (is_for_dots || !is_of_rows(x))
            load(ring, l, slot, x, is_value ? l->views[x == Q ? DO : V] : l->views[x], pitch, left,
                 channel);
}

TK_FUNCTION int load_next(tk_ring *ring, loader *l) {
    const call *c = &l->c;
    job *j = &l->j;
    while (l->at.step == j->steps) {
        if (!PERSISTS || !j->exists) return 0;
        next_job(ring, j, c, l->order, 1), l->at.step = 0;
        if (!j->exists) return 0;
    }
    step_block at = block_at(c, j, l->at.step);
    head h = query_head(j, l->order, l->at);
    TK_LOCAL u8 *slot = tk_ring_claim(ring);
    if (PART)
        load_part(ring, l, slot, at.left);
    else
        load_whole(ring, l, slot, ROWS_ARE_KEYS ? Q : K, at.left),
            load_whole(ring, l, slot, ROWS_ARE_KEYS ? DO : V, at.left);
    if (LOADS_MASK_TILES && at.is_partial) load_mask(ring, c, j, slot, l->mask, h, at.left);
    if (WORDS && (!PART || l->part == DOT_SLOTS - 1))
        tk_load_words(ring, words_of(ring, slot, WORDS),
                      ROWS_ARE_KEYS ? stats_of(c, j, h, at.left)
                                    : c->scratch + c->p->dropout_hashes_at + at.left,
                      WORDS);
    int is_first = !PART && !l->at.step && !l->at.member;
    /* While K and V wait for the room, they can come as far as the cache. */
    if (is_first && ROWS_ARE_KEYS && !PAGE)
        TK_EACH (i, 2)
            tk_prefetch_tile(tile_of(ring, slot, K + i), key_source(j, l->views[K + i]),
                             j->block.first);
    if (is_first && tk_ring_claim_room(ring)) {
        load_whole(ring, l, slot, ROWS_ARE_KEYS ? K : Q, 0);
        if (NEEDS_DS && !VALUES_IN_REGISTERS) load_whole(ring, l, slot, ROWS_ARE_KEYS ? V : DO, 0);
    }
    if (!PART || ++l->part == STEP_SLOTS) l->part = 0, advance(&l->at, l->order);
    return 1;
}

#include "attention/products.h"
