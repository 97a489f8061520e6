/* The ring with a producer: one thread of an extra warpgroup starts every load, and each slot has a
 * barrier for being full and one for being empty. In a cluster, each group fetches half of a common
 * tile for both, so a slot is empty only when both have released it.
 *
 * The pool holds the slots, each warp's buffers for stores, the kernel's room, and the barriers:
 * the slots', the room's, and those of a mailbox if there is one. */
#define TK_HAS_PRODUCER 1
/* Whether a team can do other work under its own products, such as a softmax. */
#define TK_OVERLAPS TK_PRODUCTS_ARE_ASYNC
TK_ASSERT(TK_TEAM_THREADS == 128); /* registers change hands by warpgroups */

#define TK_BUFFERS_AT (TK_STAGES * TK_SLOT_BYTES)
#define TK_ROOM_AT (TK_BUFFERS_AT + TK_TEAMS * 4 * TK_STORE_BUFFERS * TK_STORE_BYTES)
#define TK_BARRIERS_AT (TK_ROOM_AT + TK_ROOM_BYTES)
TK_ASSERT(TK_STAGES >= 2 && TK_SLOT_BYTES % 1024 == 0 && TK_ROOM_BYTES % 16 == 0);
TK_ASSERT(TK_BARRIERS_AT + 16 * (TK_STAGES + 1 + TK_HAS_MAILBOX) <= TK_SHARED_BYTES);

/* One lane may release a slot for its warp. Racecheck doesn't see that it does, so where threads
 * read loaded data themselves, all of them arrive. */
#define TK_ARRIVALS (TK_READS_SLOTS ? 128 : 4 * TK_CLUSTER)
TK_ASSERT(!TK_READS_SLOTS || TK_CLUSTER == 1);

/* The producer gives its registers to the teams. A lone team has all that a thread can name. */
#define TK_LAUNCH_REGISTERS (512 / (TK_TEAMS + 1) / 8 * 8)
#define TK_PRODUCER_REGISTERS (TK_LEAN_PRODUCER ? 24 : TK_TEAMS == 2 ? 40 : 32)
#define TK_TEAM_REGISTERS \
    TK_MIN((TK_LAUNCH_REGISTERS * (TK_TEAMS + 1) - TK_PRODUCER_REGISTERS) / TK_TEAMS / 8 * 8, 248)

typedef struct {
    int slot, phase;
} tk_ring_index;

typedef struct {
    u8 *pool;
    int warp, lane; /* from shuffles, or ptxas would find them anew at each use, slowly */
    tk_ring_index put, get;
    int oldest, store_buffer, room_phase, mailbox_phase;
} tk_ring;

/* The shuffle tells the compiler that a warp agrees, so descriptors stay in uniform registers. */
TK_FUNCTION int tk_team(void) { return __shfl_sync(~0u, tk_thread() >> 7, 0); }
TK_FUNCTION u8 *tk_ring_room(tk_ring *r) { return r->pool + TK_ROOM_AT; }

/* It adds 0, which ptxas can't know, and so it holds no descriptors made from this across a loop.
 */
TK_FUNCTION u8 *tk_found_anew(tk_ring *r, u8 *at) { return at + (r->get.slot & 1024); }

TK_FUNCTION u32 tk_full_barrier(tk_ring *r, int slot) {
    return tk_shared_address(r->pool) + TK_BARRIERS_AT + 16 * slot;
}
TK_FUNCTION u32 tk_empty_barrier(tk_ring *r, int slot) { return tk_full_barrier(r, slot) + 8; }

TK_FUNCTION void tk_advance(tk_ring_index *i) {
    if (++i->slot == TK_STAGES) i->slot = 0, i->phase ^= 1;
}

TK_FUNCTION void tk_ring_open(tk_ring *r) {
    if (tk_thread() <= TK_STAGES + TK_HAS_MAILBOX) {
        tk_mbarrier_init(tk_full_barrier(r, tk_thread()), 1);
        tk_mbarrier_init(tk_empty_barrier(r, tk_thread()),
                         tk_thread() >= TK_STAGES ? TK_TEAMS * 128
                                                  : (TK_PING_PONG ? 1 : TK_TEAMS) * TK_ARRIVALS);
        tk_fence_mbarrier_init();
    }
    if (TK_CLUSTER > 1) tk_cluster_sync();
    tk_barrier();
}

TK_FUNCTION u8 *tk_claimed_slot(tk_ring *r) { return r->pool + r->put.slot * TK_SLOT_BYTES; }

TK_FUNCTION u8 *tk_ring_claim(tk_ring *r) {
    tk_mbarrier_wait(tk_empty_barrier(r, r->put.slot), r->put.phase ^ 1);
    return tk_claimed_slot(r);
}

TK_FUNCTION int tk_ring_claim_room(tk_ring *r) {
    tk_mbarrier_wait(tk_empty_barrier(r, TK_STAGES), r->room_phase ^= 1);
    return 1;
}
TK_FUNCTION void tk_ring_release_room(tk_ring *r) {
    tk_mbarrier_arrive(tk_empty_barrier(r, TK_STAGES));
}

/* Around the producer's writing of a message in the room, and around each team's reading of it. */
TK_FUNCTION void tk_open_mailbox(tk_ring *r, int is_producer) {
    tk_mbarrier_wait(tk_full_barrier(r, TK_STAGES + 1) + 8 * is_producer,
                     r->mailbox_phase ^ is_producer);
    r->mailbox_phase ^= 1;
}
TK_FUNCTION void tk_close_mailbox(tk_ring *r, int is_producer) {
    tk_mbarrier_arrive(tk_full_barrier(r, TK_STAGES + 1) + 8 * !is_producer);
}

/* No barrier joins the teams, so each warp makes the whole of an edit to a loaded tile. */
#define TK_EDITORS 32
TK_FUNCTION int tk_editor(void) { return tk_lane(); }
TK_FUNCTION void tk_finish_edits(void) { tk_fence_proxy_async(), __syncwarp(); }

TK_FUNCTION void tk_ring_submit(tk_ring *r) {
    tk_mbarrier_arrive(tk_full_barrier(r, r->put.slot));
    tk_advance(&r->put);
}

/* Groups that drift apart no longer find each other's loads in the cache. So now and then each
 * says that it has come this far, and a little later waits for the rest. Some may not be running
 * at all, so after too long a wait it goes on alone. */
TK_FUNCTION void tk_keep_pace(tk_pace *pace) {
    const int period = 32, slack = 2, most_polls = 100;
    if (pace->steps >= pace->most) return;
    u32 step = pace->steps++;
    if (step % period == period - 1 - slack) tk_count_relaxed(pace->arrivals);
    if (step % period != period - 1) return;
    _Pragma("unroll 1") for (int poll = 0; poll < most_polls; poll++) {
        if (tk_load_relaxed(pace->arrivals) >= (step / period + 1) * tk_groups()) return;
    }
    pace->most = 0;
}

/* A group may not exit while its partner can still signal it. */
TK_FUNCTION void tk_ring_drain(tk_ring *r) {
    for (int i = 0; TK_CLUSTER > 1 && i < TK_STAGES; i++) tk_ring_claim(r), tk_advance(&r->put);
}

#if TK_TEAMS > 1
#define TK_SET_REGISTERS TK_SETMAXNREG
#else
#define TK_SET_REGISTERS(how, count) ((void)0)
#endif

#define TK_RING_START(ring, load)                                   \
    TK_SHARED_POOL(tk_pool);                                        \
    tk_ring ring = {tk_pool, __shfl_sync(~0u, tk_thread() >> 5, 0), \
                    __shfl_sync(~0u, tk_lane(), tk_lane())};        \
    tk_ring_open(&ring);                                            \
    tk_await_launches();                                            \
    if (tk_team() == TK_TEAMS) {                                    \
        TK_SET_REGISTERS("dec", TK_PRODUCER_REGISTERS);             \
        if (tk_is_producer()) {                                     \
            while (load) tk_ring_submit(&ring);                     \
            tk_ring_drain(&ring);                                   \
        }                                                           \
        return;                                                     \
    }                                                               \
    TK_SET_REGISTERS("inc", TK_TEAM_REGISTERS)

TK_FUNCTION int tk_is_producer(void) {
    return __shfl_sync(~0u, tk_warp_row(), 0) == 0 && tk_elect();
}

#define TK_RING_NEXT(ring, load) tk_ring_wait(&ring)
TK_FUNCTION u8 *tk_ring_wait(tk_ring *r) {
    u8 *slot = r->pool + r->get.slot * TK_SLOT_BYTES;
    tk_mbarrier_wait(tk_full_barrier(r, r->get.slot), r->get.phase);
    tk_advance(&r->get);
    return slot;
}

TK_FUNCTION void tk_ring_release(tk_ring *r) {
    u32 barrier = tk_empty_barrier(r, r->oldest);
    if (!TK_READS_SLOTS) __syncwarp();
    int lane = TK_PING_PONG ? tk_lane() : r->lane; /* a whole block's sums leave it no register */
    if (TK_READS_SLOTS || (TK_CLUSTER == 1 && lane == 0)) tk_mbarrier_arrive(barrier);
    if (TK_CLUSTER > 1 && tk_lane() < TK_CLUSTER) tk_mbarrier_arrive_in(barrier, tk_lane());
    if (++r->oldest == TK_STAGES) r->oldest = 0;
}

TK_FUNCTION void tk_ring_skip(tk_ring *r, int slots) {
    u32 ahead = r->get.slot + slots;
    r->oldest = r->get.slot = ahead % TK_STAGES;
    r->get.phase ^= ahead / TK_STAGES & 1;
}

TK_FUNCTION void tk_teams_barrier(void) { tk_bar_sync(1 + TK_TEAMS, TK_TEAMS * 128); }

/* Barrier 0 is the group's. */
TK_FUNCTION void tk_wait_for_turn(tk_ring *r) {
    if (TK_TEAMS > 1) tk_bar_sync(1 + (r->warp >> 2), 256);
}
TK_FUNCTION void tk_pass_turn(tk_ring *r) {
    u32 next = ((u32)r->warp / 4 + 1) % TK_TEAMS;
    if (TK_TEAMS > 1) tk_bar_arrive(1 + next, 256);
}

/* For teams that all take as many turns, and wait for each. */
TK_FUNCTION void tk_start_turns(tk_ring *r) {
    if (r->warp >> 2 == TK_TEAMS - 1) tk_pass_turn(r);
}
TK_FUNCTION void tk_finish_turns(tk_ring *r) {
    if (r->warp >> 2 == 0) tk_wait_for_turn(r);
}
