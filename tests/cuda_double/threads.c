/* The threads of a cluster, and the order in which they run. */
#include "tests/cuda_double/chip.h"
#include "tests/hip_double/fibres.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

cuda_model_machine machine;
const grid *running;
unsigned rank;

enum { WARPS = MOST_THREADS / WARP };

/* The first four have a bit for each lane. */
typedef struct {
    uint32_t alive, awake, fresh, met;
    warp_instruction *instruction;
    void *operands[WARP];
    const void *reasons[WARP];
    const char *what;
} warp;

static warp warps[LARGEST_CLUSTER * WARPS];
static unsigned cluster, warp_count, first_group, left[LARGEST_CLUSTER];
static bool has_failed, is_in_thread;

void fault(const char *format, ...) {
    char reason[256];
    va_list values;
    va_start(values, format);
    vsnprintf(reason, sizeof reason, format, values);
    va_end(values);
    if (!has_failed)
        complain("%s, group %u, thread %u: %s", running->kernels[0]->entry, machine.group,
                 machine.thread, reason);
    has_failed = true;
    if (is_in_thread) fibre_yield();
}

unsigned threads_left(unsigned in_rank) { return left[in_rank]; }

void give_way(void) { fibre_yield(); }

void sleep_on(const void *reason, const char *what) {
    warp *w = &warps[this_warp()];
    w->reasons[machine.thread % WARP] = reason, w->what = what;
    w->awake &= ~(1u << machine.thread % WARP);
    fibre_yield();
}

void wake(const void *reason) {
    for (unsigned r = 0; r < cluster; r++)
        for (warp *w = warps + (size_t)r * WARPS, *end = w + warp_count; w < end; w++)
            for (uint32_t asleep = w->alive & ~w->awake & ~w->met; asleep; asleep &= asleep - 1)
                if (w->reasons[__builtin_ctz(asleep)] == reason) w->awake |= asleep & -asleep;
}

static void run_if_all_met(warp *w) {
    if (!w->met || w->met != w->alive) return;
    w->instruction(w->operands);
    w->awake = w->alive, w->met = 0;
}

void as_a_warp(warp_instruction *instruction, void *operands) {
    warp *w = &warps[this_warp()];
    if (w->met && w->instruction != instruction) fault("lanes are at different warp instructions");
    uint32_t lane = 1u << machine.thread % WARP;
    w->instruction = instruction, w->operands[machine.thread % WARP] = operands;
    w->met |= lane, w->awake &= ~lane;
    run_if_all_met(w);
    fibre_yield();
}

typedef struct {
    unsigned value, result;
    int lane;
} shuffling;

static void shuffle_lanes(void *const *lanes) {
    for (int i = 0; i < WARP; i++) {
        shuffling *mine = lanes[i];
        const shuffling *source = mine ? lanes[mine->lane % WARP] : NULL;
        if (mine) mine->result = source ? source->value : ~0u;
    }
}

static unsigned shuffle(unsigned value, int lane) {
    shuffling mine = {value, 0, lane};
    as_a_warp(shuffle_lanes, &mine);
    return mine.result;
}

static void misaligned(const char *file, unsigned line, const void *address) {
    fault("%s:%u: misaligned access at %p", file, line, address);
}

unsigned char *shared_at(unsigned in_rank, unsigned address, unsigned bytes) {
    unsigned offset = address - CUDA_MODEL_FIRST_SHARED;
    if (offset > running->shared_bytes || bytes > running->shared_bytes - offset)
        fault("%u bytes at %u are outside shared memory", bytes, address), offset = 0;
    return running->kernels[in_rank]->dynamic_shared + offset;
}

static void thread_main(void) {
    running->kernels[rank]->run(&machine, running->arguments);
    warp *w = &warps[this_warp()];
    w->alive &= ~(1u << machine.thread % WARP), w->awake &= w->alive, left[rank]--;
    w->operands[machine.thread % WARP] = NULL;
    note_exit_for_copies(), note_exit_for_products(), note_exit_for_barriers();
    run_if_all_met(w);
    fibre_yield();
}

static void run_warp(unsigned number) {
    warp *w = &warps[number];
    rank = number / WARPS, machine.group = first_group + rank;
    for (uint32_t lanes = w->awake; lanes && !has_failed; lanes &= lanes - 1) {
        uint32_t lane = lanes & -lanes, is_fresh = w->fresh & lane;
        machine.thread = number % WARPS * WARP + (unsigned)__builtin_ctz(lanes);
        w->fresh &= ~lane, is_in_thread = true;
        fibre_run(this_thread(), is_fresh ? thread_main : NULL);
        is_in_thread = false;
    }
}

/* The last warpgroup, where a producer is, always goes first. The rest go backwards in every other
 * cluster, so that a missing barrier shows whichever way the data flows. */
static bool run_most_urgent(void) {
    unsigned last = warp_count > 4 ? warp_count - 4 : 0, count = cluster * warp_count;
    for (unsigned r = 0; r < cluster && last; r++)
        if (warps[r * WARPS + last].awake) return run_warp(r * WARPS + last), true;
    for (unsigned i = 0; i < count; i++) {
        unsigned turn = first_group / cluster % 2 ? count - 1 - i : i;
        unsigned number = turn / warp_count * WARPS + turn % warp_count;
        if (warps[number].awake) return run_warp(number), true;
    }
    return false;
}

static void start_group(unsigned r) {
    const cuda_model_kernel *kernel = running->kernels[r];
    if (kernel->static_shared)
        memset(kernel->static_shared, POISON,
               (size_t)(kernel->static_shared_end - kernel->static_shared));
    memset(kernel->dynamic_shared, POISON, running->shared_bytes);
    left[r] = kernel->threads;
    for (unsigned i = 0; i < warp_count; i++) {
        unsigned lanes = kernel->threads - i * WARP;
        uint32_t all = lanes < WARP ? (1u << lanes) - 1 : ~0u;
        warps[r * WARPS + i] = (warp){.alive = all, .awake = all, .fresh = all};
    }
}

static void report_sleepers(void) {
    for (rank = 0; rank < cluster; rank++)
        for (unsigned i = 0; i < warp_count; i++) {
            const warp *w = &warps[rank * WARPS + i];
            machine.group = first_group + rank, machine.thread = i * WARP;
            if (w->alive)
                fault("deadlock: it waits for %s", w->alive & ~w->met ? w->what : "its warp");
        }
}

bool run_grid(const grid *launch) {
    running = launch, has_failed = false;
    cluster = launch->kernels[0]->cluster,
    warp_count = (launch->kernels[0]->threads + WARP - 1) / WARP;
    machine.groups = launch->groups, machine.misaligned = misaligned, machine.shuffle = shuffle;
    size_t unused = CUDA_MODEL_SHARED_BYTES - launch->shared_bytes;
    memset(launch->kernels[0]->dynamic_shared + launch->shared_bytes, POISON, unused);
    for (first_group = 0; first_group < launch->groups && !has_failed; first_group += cluster) {
        for (unsigned r = 0; r < cluster; r++) start_group(r);
        start_barriers(), start_copies(), start_products();
        while (!has_failed && (run_most_urgent() || complete_a_load())) continue;
        report_sleepers();
        finish_barriers();
    }
    if (!is_poisoned(launch->kernels[0]->dynamic_shared + launch->shared_bytes, unused))
        fault("it wrote past its %u bytes of shared memory", launch->shared_bytes);
    return !has_failed;
}
