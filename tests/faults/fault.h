/* The fault that is planned. Each allocation and backend call asks here whether it is to fail. */
#ifndef TERN_TESTS_FAULTS_FAULT_H
#define TERN_TESTS_FAULTS_FAULT_H

#include <stdbool.h>

typedef enum {
    NO_FAULT,
    NO_HOST_MEMORY,   /* an allocation returns NULL */
    NO_DEVICE_MEMORY, /* a backend call says that it ran out of memory */
    BROKEN_DRIVER,    /* a backend call fails otherwise */
    FAULT_KINDS
} fault_kind;

typedef struct {
    fault_kind kind;
    long spared;        /* chances that pass before the first failure */
    bool is_persistent; /* all after it fail too */
    bool is_armed;      /* only then do chances count */
    long chances, strikes;
    const char *victim; /* the name of the last call that failed */
} fault_plan;

/* Each thread has its own, so a driver's threads never meet one. */
extern _Thread_local fault_plan fault;

static inline bool fault_strikes(fault_kind kind, const char *call) {
    if (!fault.is_armed || fault.kind != kind) return false;
    long chance = fault.chances++;
    if (fault.is_persistent ? chance < fault.spared : chance != fault.spared) return false;
    fault.strikes++, fault.victim = call;
    return true;
}

#endif
