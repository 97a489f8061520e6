/* cp.async, st.async and TMA. */
#include "tests/cuda_double/chip.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK = 16, CHUNKS = (CUDA_MODEL_FIRST_SHARED + CUDA_MODEL_SHARED_BYTES) / CHUNK };

typedef enum { CP_ASYNC, LOAD_BOX, LOAD_BYTES, SEND, STORE_BOX } copy_kind;

typedef struct {
    copy_kind kind;
    unsigned rank, shared, barrier;
    int bytes, group; /* the second counts its thread's commits */
    void *global;
    float sent;
    tensor_map map;
    int at[5];
} copy;

typedef struct {
    copy *copies;
    int count, capacity, commits;
} copy_list;

static copy_list loads, of_thread[LARGEST_CLUSTER * MOST_THREADS];
static uint16_t unpublished[LARGEST_CLUSTER][CHUNKS]; /* 1 + the warp that wrote it */
static bool has_unpublished[LARGEST_CLUSTER * MOST_THREADS / WARP];

static void append(copy_list *list, copy c) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 8;
        copy *grown = realloc(list->copies, (size_t)list->capacity * sizeof c);
        if (!grown) die("out of host memory");
        list->copies = grown;
    }
    c.group = list->commits;
    list->copies[list->count++] = c;
}

void note_unpublished(unsigned address) {
    unpublished[rank][address / CHUNK] = (uint16_t)(this_warp() + 1);
    has_unpublished[this_warp()] = true;
}

static void fence_proxy(void) {
    for (int i = 0; has_unpublished[this_warp()] && i < CHUNKS; i++)
        if (unpublished[rank][i] == this_warp() + 1) unpublished[rank][i] = 0;
    has_unpublished[this_warp()] = false;
}

void read_async(unsigned address, void *chunk) {
    memcpy(chunk, shared_at(rank, address, CHUNK), CHUNK);
    if (unpublished[rank][address / CHUNK % CHUNKS]) memset(chunk, POISON, CHUNK);
}

/* Elements outside the tensor load as 0, and aren't stored. */
static void move_box(const copy *c) {
    const tensor_map *m = &c->map;
    for (int row = 0; row < m->rows; row++) {
        uint64_t offset = 0; /* which may wrap */
        bool is_inside = true;
        for (int axis = 1; axis < m->rank; axis++) {
            int64_t index = (int64_t)c->at[axis] + (axis == 1 ? row : 0);
            is_inside &= index >= 0 && index < m->sizes[axis];
            if (is_inside) offset += (uint64_t)index * (uint64_t)m->strides[axis];
        }
        char *line = m->base + (is_inside ? (int64_t)offset : 0);
        if (c->kind == LOAD_BOX && !is_inside &&
            !(m->is_base_allocated && (m->is_spread_allocated || !(m->flags & SPREADS_READS))))
            fault("a load that is out of bounds reads near its map's base, where no buffer is");
        for (int column = 0; column < m->columns; column += CHUNK / 2) {
            unsigned address = swizzled(c->shared + 2 * (unsigned)(row * m->columns + column),
                                        (unsigned)m->swizzle);
            int64_t first = (int64_t)c->at[0] + column,
                    count = is_inside && first >= 0 ? m->sizes[0] - first : 0;
            size_t bytes = count <= 0 ? 0 : count < CHUNK / 2 ? 2 * (size_t)count : CHUNK;
            char chunk[CHUNK] = {0};
            if (c->kind == STORE_BOX) read_async(address, chunk);
            if (bytes)
                c->kind == STORE_BOX ? memcpy(line + 2 * first, chunk, bytes)
                                     : memcpy(chunk, line + 2 * first, bytes);
            if (c->kind == LOAD_BOX) memcpy(shared_at(c->rank, address, CHUNK), chunk, CHUNK);
        }
    }
}

static void complete(const copy *c) {
    unsigned char *shared =
        shared_at(c->rank, c->shared, c->kind == CP_ASYNC ? CHUNK : (unsigned)c->bytes);
    if (c->kind == CP_ASYNC) memset(shared, 0, CHUNK);
    if (c->kind == LOAD_BOX || c->kind == STORE_BOX)
        move_box(c);
    else if (c->bytes)
        memcpy(shared, c->kind == SEND ? &c->sent : c->global, (size_t)c->bytes);
}

/* The oldest, or in every other group the newest. */
bool complete_a_load(void) {
    if (!loads.count) return false;
    int i = machine.group % 2 ? loads.count - 1 : 0;
    copy c = loads.copies[i];
    memmove(loads.copies + i, loads.copies + i + 1, (size_t)(--loads.count - i) * sizeof c);
    complete(&c);
    complete_bytes(c.rank, c.barrier, c.bytes);
    return true;
}

static void start_load(copy c) {
    memset(shared_at(c.rank, c.shared, (unsigned)c.bytes), POISON, (size_t)c.bytes);
    append(&loads, c);
}

static copy box_of(copy_kind kind, unsigned shared, const void *map, const int *at, int axes) {
    copy c = {.kind = kind, .rank = rank, .shared = shared};
    memcpy(&c.map, map, sizeof c.map), memcpy(c.at, at, (size_t)axes * sizeof *at);
    if (c.map.rank != axes) fault("its map has %d axes, and its instruction %d", c.map.rank, axes);
    if (shared % 128 || at[0] % 8) fault("a box is misaligned, at %u or column %d", shared, at[0]);
    c.bytes = 2 * c.map.rows * c.map.columns;
    return c;
}

static void tma_load(unsigned to, const void *map, const int *at, int axes, unsigned barrier,
                     unsigned ranks) {
    copy c = box_of(LOAD_BOX, to, map, at, axes);
    c.barrier = barrier;
    for (c.rank = 0; c.rank < LARGEST_CLUSTER; c.rank++)
        if (ranks ? ranks >> c.rank & 1 : c.rank == rank) start_load(c);
}

static copy bytes_of(copy_kind kind, unsigned shared, const void *global, int bytes) {
    if (shared % CHUNK || (bytes && (uintptr_t)global % CHUNK) ||
        (kind != CP_ASYNC && bytes % CHUNK))
        fault("a copy of %d bytes is misaligned, at %u or %p", bytes, shared, global);
    return (copy){
        .kind = kind, .rank = rank, .shared = shared, .bytes = bytes, .global = (void *)global};
}

static void tma_load_bytes(unsigned to, const void *from, int bytes, unsigned barrier) {
    copy c = bytes_of(LOAD_BYTES, to, from, bytes);
    c.barrier = barrier;
    start_load(c);
}

static void store_async(unsigned to, float x, unsigned barrier, int to_rank) {
    start_load((copy){SEND, (unsigned)to_rank, to, barrier, sizeof x, .sent = x});
}

static void cp_async(unsigned to, const void *from, int bytes) {
    memset(shared_at(rank, to, CHUNK), POISON, CHUNK);
    append(&of_thread[this_thread()], bytes_of(CP_ASYNC, to, from, bytes));
}

static void tma_store(unsigned from, const void *map, const int *at, int axes) {
    copy c = box_of(STORE_BOX, from, map, at, axes);
    if (unpublished[rank][from / CHUNK % CHUNKS]) fault("it stores what it hasn't published");
    append(&of_thread[this_thread()], c);
}

static void commit_copies(void) { of_thread[this_thread()].commits++; }

static void wait_for_copies(int pending) {
    copy_list *list = &of_thread[this_thread()];
    int done = 0;
    while (done < list->count && list->copies[done].group < list->commits - pending)
        complete(&list->copies[done++]);
    if (done)
        memmove(list->copies, list->copies + done, (size_t)(list->count -= done) * sizeof(copy));
}

void note_exit_for_copies(void) {
    const copy_list *list = &of_thread[this_thread()];
    if (list->count && list->copies->kind != CP_ASYNC)
        fault("it ends before its stores have read shared memory");
}

void start_copies(void) {
    loads.count = 0;
    for (unsigned r = 0; r < running->kernels[0]->cluster; r++) {
        memset(unpublished[r], 0,
               (CUDA_MODEL_FIRST_SHARED + running->shared_bytes) / CHUNK * sizeof **unpublished);
        for (unsigned i = 0; i < running->kernels[0]->threads; i++)
            of_thread[r * MOST_THREADS + i].count = 0;
    }
    machine.cp_async = cp_async, machine.tma_load = tma_load,
    machine.tma_load_bytes = tma_load_bytes, machine.store_async = store_async;
    machine.tma_store = tma_store, machine.fence_proxy = fence_proxy;
    machine.commit_copies = commit_copies, machine.wait_for_copies = wait_for_copies;
}
