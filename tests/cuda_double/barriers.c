/* Named barriers, the cluster's, and mbarriers. */
#include "tests/cuda_double/chip.h"

#include <string.h>

enum { NAMES = 16, MOST_MBARRIERS = 64 };

typedef struct {
    unsigned arrived;
    bool has[MOST_THREADS];
} named_barrier;

typedef struct {
    unsigned address;
    int arrivals, pending, bytes, phase;
} mbarrier;

static struct {
    named_barrier named[NAMES];
    mbarrier mbarriers[MOST_MBARRIERS];
    int count;
} groups[LARGEST_CLUSTER];

static unsigned at_cluster_barrier;

static unsigned cluster_size(void) { return running->kernels[0]->cluster; }

static bool open_at(named_barrier *b, unsigned threads) {
    if (!b->arrived || b->arrived < threads) return false;
    *b = (named_barrier){0};
    return wake(b), true;
}

static void barrier(unsigned name, unsigned threads, int waits) {
    named_barrier *b = &groups[rank].named[name];
    if (b->has[machine.thread]) fault("it arrives twice at barrier %u", name);
    b->has[machine.thread] = true, b->arrived++;
    if (open_at(b, threads ? threads : threads_left(rank)) || !waits)
        give_way();
    else
        sleep_on(b, name ? "its turn" : "the group's barrier");
}

static void cluster_barrier(void) {
    if (++at_cluster_barrier < cluster_size() * running->kernels[0]->threads)
        sleep_on(&at_cluster_barrier, "its cluster");
    else
        at_cluster_barrier = 0, wake(&at_cluster_barrier);
}

static void mbarrier_init(unsigned at, int arrivals) {
    shared_at(rank, at, 8);
    if (groups[rank].count == MOST_MBARRIERS) fault("it has too many mbarriers");
    groups[rank].mbarriers[groups[rank].count++] = (mbarrier){at, arrivals, arrivals, 0, 0};
}

static mbarrier *find(unsigned in_rank, unsigned at) {
    mbarrier *all = groups[in_rank].mbarriers;
    if (!threads_left(in_rank)) fault("the mbarrier at %u is in a group that has ended", at);
    for (int i = 0; i < groups[in_rank].count; i++)
        if (all[i].address == at) return &all[i];
    return fault("there is no mbarrier at %u", at), all;
}

static void advance_if_done(mbarrier *b) {
    if (b->pending || b->bytes) return;
    b->pending = b->arrivals, b->phase ^= 1;
    wake(b);
}

static void mbarrier_arrive(unsigned at, int in_rank) {
    mbarrier *b = find(in_rank < 0 ? rank : (unsigned)in_rank, at);
    if (!b->pending--) fault("too many arrive at the mbarrier at %u", at);
    advance_if_done(b);
    give_way();
}

static void mbarrier_expect(unsigned at, int bytes) { find(rank, at)->bytes += bytes; }

void complete_bytes(unsigned in_rank, unsigned at, int bytes) {
    mbarrier *b = find(in_rank, at);
    b->bytes -= bytes;
    advance_if_done(b);
}

static void mbarrier_wait(unsigned at, int phase) {
    for (const mbarrier *b = find(rank, at); b->phase == phase;) sleep_on(b, "an mbarrier");
}

void start_barriers(void) {
    memset(groups, 0, cluster_size() * sizeof *groups), at_cluster_barrier = 0;
    machine.barrier = barrier, machine.cluster_barrier = cluster_barrier;
    machine.mbarrier_init = mbarrier_init, machine.mbarrier_arrive = mbarrier_arrive;
    machine.mbarrier_expect = mbarrier_expect, machine.mbarrier_wait = mbarrier_wait;
}

void note_exit_for_barriers(void) { open_at(&groups[rank].named[0], threads_left(rank)); }

void finish_barriers(void) {
    for (unsigned r = 0; r < cluster_size(); r++)
        for (int name = 0; name < NAMES; name++)
            if (groups[r].named[name].arrived) fault("nobody waited at barrier %d", name);
}
