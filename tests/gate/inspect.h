/* Compiles a variant with the real compiler, and judges the result. */
#ifndef TERN_TESTS_GATE_INSPECT_H
#define TERN_TESTS_GATE_INSPECT_H

#include "api/runtime/disk_cache.h"
#include "tests/gate/recorder.h"

typedef enum { COMPILER_WORKS, COMPILER_MISSING, COMPILER_MISREAD } compiler_state;

/* Compiles a kernel that is known to be faulty. If the gate passed it, it would pass anything. */
compiler_state probe_compiler(const chip *c, tern_hash *identity);

/* A source that has passed with this compiler isn't compiled again. */
typedef struct {
    tern_disk_cache disk;
    tern_hash compiler;
} gate_cache;

/* Prints a fault, if there is one. With a `dump` folder, it also prints what the kernel needs and
 * writes its source and binary there, under `number`. */
bool inspect(const chip *c, const variant *v, int number, const char *dump,
             const gate_cache *cache);

#endif
