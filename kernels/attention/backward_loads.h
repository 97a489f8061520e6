/* What backward's ring carries: for each step, the two tiles of its columns, and the words on them.
 * The two tiles of the rows come with a job's first slot. */
#include "attention/scheduler.h"
#include "attention/tiles.h"

#define NEEDS_DS (FINDS_DK || FINDS_DQ)

/* The statistics of a step's queries, or the dropout keys of its keys. */
#define WORDS (ROWS_ARE_KEYS ? STAT_WORDS(COLUMNS, STAT_KINDS) : DROPS * COLUMNS)

typedef struct {
    call c;
    const attention_order *order;
    tk_view views[4]; /* by Q, K, V and DO */
    job j;
    walk at;
    int part;
} loader;

TK_FUNCTION tk_source source_of(const loader *l, int x) {
    if (is_of_keys(x)) return key_source(&l->j, l->views[x]);
    return query_source(&l->j, l->views[x], query_head(&l->j, l->order, l->at),
                        l->c.p->pitches[x == Q ? PITCH_Q : PITCH_DOUT]);
}

TK_FUNCTION void load_whole(tk_ring *ring, const loader *l, TK_LOCAL u8 *slot, int x) {
    tk_load_tile(ring, tile_of(ring, slot, x), source_of(l, x),
                 is_of_rows(x) ? l->j.block.first : column_at(&l->j, l->at.step), 0, 0);
}

/* In parts, a step's slots serve S, dP, dV, and then dK or dQ. */
#define DOT_SLOTS (PARTS_OF(HEAD) + NEEDS_DS * PARTS_OF(V_HEAD))
#define DV_SLOTS (FINDS_DV * PARTS_OF(V_HEAD))
#define STEP_SLOTS (DOT_SLOTS + DV_SLOTS + NEEDS_DS * PARTS_OF(HEAD))

TK_FUNCTION void load_part(tk_ring *ring, const loader *l, TK_LOCAL u8 *slot) {
    int part = l->part, is_for_dots = part < DOT_SLOTS;
    int is_value = part >= PARTS_OF(HEAD) && part < DOT_SLOTS + DV_SLOTS;
    part -= is_for_dots ? is_value * PARTS_OF(HEAD) : DOT_SLOTS + !is_value * DV_SLOTS;
    TK_EACH (x, 2) /* Q or dO, and K or V */
        if (is_for_dots || !is_of_rows(x))
            tk_load_tile(ring, tile_of(ring, slot, x),
                         is_value ? source_of(l, x == Q ? DO : V) : source_of(l, x),
                         is_of_rows(x) ? l->j.block.first : column_at(&l->j, l->at.step),
                         part * PART, 0);
}

TK_FUNCTION int load_next(tk_ring *ring, loader *l) {
    job *j = &l->j;
    while (l->at.step == j->steps) {
        if (!PERSISTS) return 0;
        next_job(j, &l->c, l->order), l->at.step = 0;
        if (!j->exists) return 0;
    }
    TK_LOCAL u8 *slot = tk_ring_claim(ring);
    int left = column_at(j, l->at.step);
    if (PART)
        load_part(ring, l, slot);
    else
        load_whole(ring, l, slot, ROWS_ARE_KEYS ? Q : K),
            load_whole(ring, l, slot, ROWS_ARE_KEYS ? DO : V);
    if (WORDS && (!PART || l->part == DOT_SLOTS - 1))
        tk_load_words(ring, words_of(ring, slot, WORDS),
                      ROWS_ARE_KEYS ? stats_of(&l->c, j, query_head(j, l->order, l->at), left)
                                    : l->c.scratch + l->c.p->dropout_keys_at + left,
                      WORDS);
    if (!PART && !l->at.step && !l->at.member && tk_ring_claim_room(ring)) {
        load_whole(ring, l, slot, ROWS_ARE_KEYS ? K : Q);
        if (NEEDS_DS) load_whole(ring, l, slot, ROWS_ARE_KEYS ? V : DO);
    }
    if (!PART || ++l->part == STEP_SLOTS) l->part = 0, advance(&l->at, l->order);
    return 1;
}

#include "attention/products.h"
