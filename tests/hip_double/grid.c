#include "tests/hip_double/grid.h"

#include "tests/hip_double/chips.h"
#include "tests/hip_double/fibres.h"

#include <string.h>

enum { MAX_THREADS = 1024 };

/* Why a thread, or all of a wave, gave way. */
typedef enum { AT_END, AT_BARRIER, AT_EXCHANGE, FAILED } stop;
static const char *const stop_names[] = {"has returned", "waits at a barrier",
                                         "waits at a wave instruction"};

static const hip_model_kernel *running;
static void **arguments;
static hip_model_machine machine;
static stop last_stop;

/* Two sets, since a lane makes its next offer before its neighbours have read the last ones. */
static hip_model_offer offers[2][HIP_MODEL_WIDEST_WAVE];
static int open_offers;

static void give_way(stop why) {
    last_stop = why;
    fibre_yield();
}

static void barrier(void) { give_way(AT_BARRIER); }

static const hip_model_offer *exchange(hip_model_offer mine) {
    hip_model_offer *wave = offers[open_offers];
    wave[machine.thread % running->wave] = mine;
    give_way(AT_EXCHANGE);
    return wave;
}

static void misaligned(const char *file, unsigned line, const void *address) {
    complain("%s:%u: misaligned access at %p, in thread %u of group %u of %s", file, line, address,
             machine.thread, machine.group, running->entry);
    give_way(FAILED);
}

static void thread_main(void) {
    running->run(&machine, arguments);
    give_way(AT_END);
}

static stop run_thread(unsigned thread, bool from_start) {
    machine.thread = thread;
    fibre_run(thread, from_start ? thread_main : NULL);
    return last_stop;
}

/* Odd groups go backwards, so that a missing barrier shows whichever way the data flows. */
static unsigned in_turn(unsigned i, unsigned count) {
    return machine.group % 2 ? count - 1 - i : i;
}

/* Threads can only go on together if they stopped for the same reason. */
static stop agree(stop others, stop latest) {
    if (latest == others || latest == FAILED) return latest;
    complain("deadlock in group %u of %s: thread %u %s, while another %s", machine.group,
             running->entry, machine.thread, stop_names[latest], stop_names[others]);
    return FAILED;
}

/* Runs as far ahead of the other waves as it can: to a barrier or the end. */
static stop run_wave(unsigned wave, bool from_start) {
    unsigned first = wave * running->wave, left = machine.threads - first;
    unsigned lanes = left < running->wave ? left : running->wave;
    if (lanes < running->wave) memset(offers, 0, sizeof offers); /* absent lanes read as zero */
    for (;; from_start = false, open_offers ^= 1) {
        stop all = run_thread(first + in_turn(0, lanes), from_start);
        for (unsigned i = 1; i < lanes && all != FAILED; i++)
            all = agree(all, run_thread(first + in_turn(i, lanes), from_start));
        if (all != AT_EXCHANGE) return all;
    }
}

static stop run_group(void) {
    unsigned waves = (machine.threads + running->wave - 1) / running->wave;
    for (bool from_start = true;; from_start = false) {
        stop all = run_wave(in_turn(0, waves), from_start);
        for (unsigned i = 1; i < waves && all != FAILED; i++)
            all = agree(all, run_wave(in_turn(i, waves), from_start));
        if (all != AT_BARRIER) return all;
    }
}

static size_t static_lds_bytes(const hip_model_kernel *kernel) {
    return (size_t)(kernel->static_lds_end - kernel->static_lds);
}

static size_t lds_limit(const hip_model_kernel *kernel) {
    return (size_t)chip_named(kernel->arch)->lds_bytes;
}

hipError_t grid_check(const hip_model_kernel *kernel, const grid *launch) {
    unsigned most = kernel->max_threads < MAX_THREADS ? kernel->max_threads : MAX_THREADS;
    size_t lds_bytes = static_lds_bytes(kernel) + launch->dynamic_lds_bytes;
    if (!launch->threads || launch->threads > most)
        return refuse(hipErrorInvalidConfiguration, "%s has groups of %u threads; the most is %u",
                      kernel->entry, launch->threads, most);
    if (!launch->groups || launch->groups > UINT32_MAX / launch->threads)
        return refuse(hipErrorInvalidConfiguration, "%s cannot have %u groups", kernel->entry,
                      launch->groups);
    if (lds_bytes > lds_limit(kernel))
        return refuse(hipErrorInvalidValue, "%s needs %zu bytes of LDS; the most is %zu",
                      kernel->entry, lds_bytes, lds_limit(kernel));
    return hipSuccess;
}

hipError_t grid_run(const hip_model_kernel *kernel, const grid *launch) {
    unsigned char *unused_lds = kernel->dynamic_lds + launch->dynamic_lds_bytes;
    size_t unused_bytes = lds_limit(kernel) - launch->dynamic_lds_bytes;
    memset(unused_lds, POISON, unused_bytes);

    running = kernel, arguments = launch->arguments;
    machine = (hip_model_machine){.threads = launch->threads,
                                  .groups = launch->groups,
                                  .barrier = barrier,
                                  .exchange = exchange,
                                  .misaligned = misaligned};
    for (; machine.group < machine.groups; machine.group++) {
        if (static_lds_bytes(kernel)) memset(kernel->static_lds, POISON, static_lds_bytes(kernel));
        memset(kernel->dynamic_lds, POISON, launch->dynamic_lds_bytes);
        if (run_group() == FAILED) return hipErrorLaunchFailure;
    }
    if (is_poisoned(unused_lds, unused_bytes)) return hipSuccess;
    return refuse(hipErrorLaunchFailure, "%s wrote past its %u bytes of dynamic LDS", kernel->entry,
                  launch->dynamic_lds_bytes);
}
