/* The ring on Hopper: one thread of an extra warpgroup loads by TMA, and each slot has a barrier
 * for being full and one for being empty. In a pair, each group fetches half of a common tile for
 * both, so a slot is empty only when both have released it.
 *
 * The pool holds the slots, the kernel's room, each warp's buffers for stores, and the barriers. */
#define TK_LOADER_TEAMS 1
#define TK_BUFFERS_AT (TK_STAGES * TK_SLOT_BYTES + TK_ROOM_BYTES)
#define TK_BARRIERS_AT (TK_BUFFERS_AT + TK_TEAMS * 4 * TK_STORE_BUFFERS * TK_STORE_BYTES)
TK_ASSERT(TK_STAGES >= 2 && TK_SLOT_BYTES % 1024 == 0 && TK_ROOM_BYTES % 1024 == 0);
TK_ASSERT(TK_BARRIERS_AT + 16 * TK_STAGES <= TK_SHARED_BYTES);

/* The loader gives its registers to the teams. A lone team has all that a thread can name. */
#define TK_LAUNCH_REGISTERS (512 / (TK_TEAMS + 1) / 8 * 8)
#define TK_LOADER_REGISTERS (TK_TEAMS == 2 ? 40 : 32)
#define TK_TEAM_REGISTERS \
    ((TK_LAUNCH_REGISTERS * (TK_TEAMS + 1) - TK_LOADER_REGISTERS) / TK_TEAMS / 8 * 8)

struct __align__(64) tk_tensor_map {
    u64 opaque[16];
};
#define TK_MAP_PARAMETER(name) const __grid_constant__ tk_tensor_map name
#define TK_INPUT_PARAMETER(name) \
    void *name##_base, tk_matrix name##_layout, TK_MAP_PARAMETER(name##_map)
#define TK_OUTPUT_PARAMETER(name) TK_INPUT_PARAMETER(name), TK_MAP_PARAMETER(name##_narrow)
#define TK_INPUT(name) (tk_view{name##_base, name##_layout, &name##_map})
#define TK_OUTPUT(name) (tk_view{name##_base, name##_layout, &name##_map, &name##_narrow})
#define TK_BULK_COLUMNS TK_NARROW_COLUMNS

typedef struct {
    int slot, phase;
} tk_ring_index;

typedef struct {
    u8 *pool;
    tk_ring_index put, get;
    int oldest, store_buffer;
} tk_ring;

/* The shuffle tells the compiler that a warp agrees, so descriptors stay in uniform registers. */
TK_FUNCTION int tk_team(void) { return __shfl_sync(~0u, tk_thread() >> 7, 0); }
TK_FUNCTION u8 *tk_ring_room(tk_ring *r) { return r->pool + TK_STAGES * TK_SLOT_BYTES; }
TK_FUNCTION u32 tk_full_barrier(tk_ring *r, int slot) {
    return tk_shared_address(r->pool) + TK_BARRIERS_AT + 16 * slot;
}
TK_FUNCTION u32 tk_empty_barrier(tk_ring *r, int slot) { return tk_full_barrier(r, slot) + 8; }

TK_FUNCTION void tk_advance(tk_ring_index *i) {
    if (++i->slot == TK_STAGES) i->slot = 0, i->phase ^= 1;
}

TK_FUNCTION void tk_await(u32 barrier, int phase) {
    asm volatile("{ .reg .pred over; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], "
                 "%1; @!over bra AGAIN; }" ::"r"(barrier),
                 "r"(phase)
                 : "memory");
}

TK_FUNCTION void tk_arrive(u32 barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

TK_FUNCTION void tk_ring_open(tk_ring *r) {
    if (tk_thread() < TK_STAGES) {
        asm volatile(
            "mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(tk_full_barrier(r, tk_thread())));
        asm volatile(
            "mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(tk_empty_barrier(r, tk_thread())),
            "n"((TK_ALTERNATE ? 1 : TK_TEAMS) * 4 * TK_PAIR));
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    if (TK_PAIR > 1)
        asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
    tk_barrier();
}

TK_FUNCTION u8 *tk_ring_claim(tk_ring *r) {
    tk_await(tk_empty_barrier(r, r->put.slot), r->put.phase ^ 1);
    return r->pool + r->put.slot * TK_SLOT_BYTES;
}

TK_FUNCTION void tk_ring_submit(tk_ring *r) {
    tk_arrive(tk_full_barrier(r, r->put.slot));
    tk_advance(&r->put);
}

/* A group may not exit while its partner can still signal it. */
TK_FUNCTION void tk_ring_drain(tk_ring *r) {
    for (int i = 0; TK_PAIR > 1 && i < TK_STAGES; i++) tk_ring_claim(r), tk_advance(&r->put);
}

#if TK_TEAMS > 1
#define TK_SET_REGISTERS(how, count) \
    asm volatile("setmaxnreg." how ".sync.aligned.u32 %0;" ::"n"(count))
#else
#define TK_SET_REGISTERS(how, count) ((void)0)
#endif

#define TK_RING_START(ring, load)                     \
    TK_SHARED_POOL(tk_pool);                          \
    tk_ring ring = {tk_pool};                         \
    tk_ring_open(&ring);                              \
    if (tk_team() == TK_TEAMS) {                      \
        TK_SET_REGISTERS("dec", TK_LOADER_REGISTERS); \
        if (tk_is_loader()) {                         \
            while (load) tk_ring_submit(&ring);       \
            tk_ring_drain(&ring);                     \
        }                                             \
        return;                                       \
    }                                                 \
    TK_SET_REGISTERS("inc", TK_TEAM_REGISTERS)

TK_FUNCTION int tk_is_elected(void) {
    int is_elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p; }" : "=r"(is_elected));
    return is_elected;
}
TK_FUNCTION int tk_is_loader(void) {
    return __shfl_sync(~0u, tk_warp_row(), 0) == 0 && tk_is_elected();
}

#define TK_RING_NEXT(ring, load) tk_ring_wait(&ring)
TK_FUNCTION u8 *tk_ring_wait(tk_ring *r) {
    u8 *slot = r->pool + r->get.slot * TK_SLOT_BYTES;
    tk_await(tk_full_barrier(r, r->get.slot), r->get.phase);
    tk_advance(&r->get);
    return slot;
}

TK_FUNCTION void tk_ring_release(tk_ring *r) {
    u32 barrier = tk_empty_barrier(r, r->oldest);
    __syncwarp(); /* one lane speaks for the warp */
    if (TK_PAIR == 1 && tk_lane() == 0) tk_arrive(barrier);
    if (TK_PAIR > 1 && tk_lane() < TK_PAIR)
        asm volatile("{ .reg .b32 theirs; mapa.shared::cluster.u32 theirs, %0, %1; "
                     "mbarrier.arrive.shared::cluster.b64 _, [theirs]; }" ::"r"(barrier),
                     "r"(tk_lane())
                     : "memory");
    if (++r->oldest == TK_STAGES) r->oldest = 0;
}

TK_FUNCTION void tk_ring_skip(tk_ring *r, int slots) {
    u32 ahead = r->get.slot + slots;
    r->oldest = r->get.slot = ahead % TK_STAGES;
    r->get.phase ^= ahead / TK_STAGES & 1;
}

/* Shared memory must outlive the stores' reads. The end of the launch orders their writes. */
TK_FUNCTION void tk_ring_finish(tk_ring *r) {
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

/* Barrier 0 is the group's. */
TK_FUNCTION void tk_wait_for_turn(void) {
    asm volatile("bar.sync %0, 256;" ::"r"(1 + tk_team()) : "memory");
}
TK_FUNCTION void tk_pass_turn(void) {
    asm volatile("bar.arrive %0, 256;" ::"r"(1 + (tk_team() + 1) % TK_TEAMS) : "memory");
}

TK_FUNCTION void tk_prefetch_view(tk_view view) {
    const void *map = tk_thread() == 32 ? view.map : view.narrow_map;
    if (tk_thread() == 32 || (tk_thread() == 64 && map))
        asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

typedef struct {
    const void *map;
    tk_place corner;
} tk_source;

/* A map has one entry along an axis that broadcasts. */
TK_FUNCTION tk_source tk_source_at(tk_view view, tk_place at) {
    TK_EACH (i, 2) at.outer[i] = view.layout.outer_stride[i] ? at.outer[i] : 0;
    return {view.map, at};
}

#define TK_COORDINATES(at) "r"(at.column), "r"(at.row), "r"(at.outer[1]), "r"(at.outer[0])
#define TK_BULK_LOAD "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"

TK_FUNCTION void tk_load_tile(tk_ring *r, tk_tile tile, tk_source s, int top, int left,
                              int is_for_pair) {
    const int is_shared = is_for_pair && TK_PAIR > 1, panel = TK_PANEL_OF(tile.columns),
              box_rows = TK_BOX_ROWS(tile.rows, is_shared);
    u32 barrier = tk_full_barrier(r, r->put.slot);
    asm volatile("mbarrier.expect_tx.shared::cta.b64 [%0], %1;" ::"r"(barrier),
                 "r"(TK_TILE_BYTES(tile.rows, tile.columns))
                 : "memory");
    TK_EACH (box, is_shared ? 1 : tile.rows / box_rows)
        TK_EACH (i, (tile.columns + panel - 1) / panel) {
            int row = (is_shared ? tk_group() % TK_PAIR : box) * box_rows;
            u32 to = tk_shared_address(tile.at) + (i * tile.rows + row) * panel * 2;
            tk_place at = tk_moved(s.corner, top + row, left + i * panel);
            if (is_shared)
                asm volatile(
                    TK_BULK_LOAD
                    ".multicast::cluster [%0], [%1, {%3, %4, %5, %6}], [%2], %7;" ::"r"(to),
                    "l"(s.map), "r"(barrier), TK_COORDINATES(at), "h"((u16)((1 << TK_PAIR) - 1))
                    : "memory");
            else
                asm volatile(TK_BULK_LOAD " [%0], [%1, {%3, %4, %5, %6}], [%2];" ::"r"(to),
                             "l"(s.map), "r"(barrier), TK_COORDINATES(at)
                             : "memory");
        }
}

/* `width` columns of one band: one swizzled box, or a few narrow and plain ones. Each warp has
 * buffers of its own, so teams need no barrier. */
TK_FUNCTION void tk_store_panel(tk_ring *r, int dtype, tk_view view, tk_place corner,
                                const float *sums, int n, int width) {
    const int is_narrow = width < 64, box_bytes = TK_STORE_ROWS * TK_NARROW_COLUMNS * 2;
    int warp = __shfl_sync(~0u, tk_thread() >> 5, 0), row = tk_lane() & 15,
        column = tk_lane() >> 4 << 3;
    tk_tile buffer = tk_tile_at(r->pool + TK_BUFFERS_AT +
                                    (warp * TK_STORE_BUFFERS + r->store_buffer) * TK_STORE_BYTES,
                                TK_STORE_ROWS, 64);
    if (++r->store_buffer == TK_STORE_BUFFERS) r->store_buffer = 0;
    tk_operand x[4];
    TK_EACH (i, width / 16) x[i] = tk_pack_slice(dtype, sums, n, i);
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(TK_MAX(TK_STORE_BUFFERS - 1, 0))
                 : "memory");
    __syncwarp();
    TK_EACH (i, width / 16) {
        u32 offset = is_narrow ? i * box_bytes + (row * 16 + column) * 2
                               : tk_chunk_offset(buffer, row, 16 * i + column);
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                         tk_shared_address(buffer.at) + offset),
                     "r"(x[i].pair[0]), "r"(x[i].pair[1]), "r"(x[i].pair[2]), "r"(x[i].pair[3])
                     : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
    if (!tk_is_elected()) return;
    TK_EACH (i, is_narrow ? width / 16 : 1) {
        tk_place at = tk_moved(corner, warp % 4 * TK_STORE_ROWS, 16 * i);
        asm volatile(
            "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1];" ::
                "l"(is_narrow ? view.narrow_map : view.map),
            "r"(tk_shared_address(buffer.at) + i * box_bytes), TK_COORDINATES(at)
            : "memory");
    }
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}
