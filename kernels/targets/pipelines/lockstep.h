/* The ring for targets with no producer: every thread copies, TK_STAGES - 1 slots ahead. Products
 * have read their tiles when they return, so a slot is free once all threads have reached the next
 * TK_RING_NEXT. */
typedef struct {
    TK_LOCAL u8 *pool;
    int put, get, has_loaded;
} tk_ring;

#include "targets/pipelines/no_producer.h"

TK_FUNCTION void tk_teams_barrier(void) { tk_barrier(); }
TK_FUNCTION int tk_team(void) { return (int)((u32)tk_thread() / TK_TEAM_THREADS); }
#define tk_uniform_team() ((int)tk_uniform(tk_team()))

TK_FUNCTION TK_LOCAL u8 *tk_take_slot(tk_ring *r, int *index) {
    TK_LOCAL u8 *slot = r->pool + *index * TK_SLOT_BYTES;
    *index = *index + 1 == TK_STAGES ? 0 : *index + 1;
    return slot;
}
TK_FUNCTION TK_LOCAL u8 *tk_ring_claim(tk_ring *r) { return tk_take_slot(r, &r->put); }
TK_FUNCTION TK_LOCAL u8 *tk_claimed_slot(tk_ring *r) {
    return r->pool + ((r->put ? r->put : TK_STAGES) - 1) * TK_SLOT_BYTES;
}

/* Whether a step loads after its products, rather than before. With one stage it must. Copies that
 * branch can't be mixed in with products, and cost least while other warps still multiply. */
#define TK_LOADS_LATE (TK_STAGES == 1 || (TK_COPIES_ARE_ASYNC && TK_STAGES > 2 && !TK_WHOLE_CHUNKS))

#define TK_SLOTS_AHEAD TK_MAX(TK_STAGES - 1 - TK_LOADS_LATE, 0)

#define TK_LOAD_IF(condition, load) ((condition) ? ((void)(load), tk_commit_copies()) : (void)0)

#define TK_RING_START(ring, load)                                                             \
    tk_await_launches();                                                                      \
    TK_SHARED_POOL(tk_pool);                                                                  \
    tk_ring ring = {tk_held_pool(tk_pool), 0, 0, 0};                                          \
    _Pragma("unroll 1") for (int tk_slot = 1 + TK_LOADS_LATE; tk_slot < TK_STAGES; tk_slot++) \
        TK_LOAD_IF(1, load);                                                                  \
    ring.has_loaded = TK_STAGES > 1

#define TK_RING_NEXT(ring, load)                                               \
    (TK_STAGES == 1 ? tk_barrier() : (void)0, TK_LOAD_IF(TK_LOADS_LATE, load), \
     tk_wait_for_copies(), tk_barrier(), TK_LOAD_IF(!TK_LOADS_LATE, load),     \
     tk_take_slot(&ring, &ring.get))

#include "targets/copies/by_threads.h"
