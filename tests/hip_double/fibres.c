#include "tests/hip_double/fibres.h"

#include "tests/hip_double/base.h"

#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 64 << 10 };

/* For __builtin_setjmp. Unlike swapcontext it makes no system call, and unlike longjmp it is not
 * intercepted by ASan, which would be lost on these stacks. */
typedef void *context[5];

static struct {
    context start, paused;
    bool exists;
} fibres[MOST_FIBRES];

static context scheduler;
static unsigned current;
static void (*current_body)(void);

__attribute__((noinline)) static _Noreturn void jump(context to) { __builtin_longjmp(to, 1); }

static void save_and_jump(context to, context from) {
    if (!__builtin_setjmp(from)) jump(to);
}

/* Through a pointer, or the optimiser concludes that a switch changes none of our variables. */
static void (*const volatile switch_to)(context to, context from) = save_and_jump;

void fibre_yield(void) { switch_to(scheduler, fibres[current].paused); }

/* This frame never ends, so a jump to `start` begins a thread afresh, whatever the last one did. */
static void fibre_main(void) {
    if (!__builtin_setjmp(fibres[current].start)) jump(scheduler);
    current_body();
}

__attribute__((noinline)) static void enter_new_fibre(void) {
    char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED || mprotect(guard, GUARD_BYTES, PROT_NONE)) die("cannot map a stack");
    ucontext_t fresh;
    getcontext(&fresh);
    /* Staggered, or the tops of all stacks would compete for a few lines of the cache. */
    size_t stagger = (size_t)(current % 64) * 320;
    fresh.uc_stack = (stack_t){.ss_sp = guard + GUARD_BYTES, .ss_size = STACK_BYTES - stagger};
    fresh.uc_link = NULL;
    makecontext(&fresh, fibre_main, 0);
    setcontext(&fresh);
}

void fibre_run(unsigned number, void (*body)(void)) {
    current = number, current_body = body;
    if (!fibres[current].exists) {
        fibres[current].exists = true;
        if (!__builtin_setjmp(scheduler)) enter_new_fibre();
    }
    switch_to(current_body ? fibres[current].start : fibres[current].paused, scheduler);
}
