/* The calls whose kernels the gate compiles. Each says what went wrong if it returns false. */
#ifndef TERN_TESTS_GATE_DRIVE_H
#define TERN_TESTS_GATE_DRIVE_H

#include "tests/gate/recorder.h"

#include <tern/tern.h>

/* Every workload of tern-bench, at full size. */
bool drive_workloads(tern_device *device, recording *r);

/* A kernel whose lanes exchange a sum that only one of them uses. LLVM 19 would move RDNA's
 * exchange into that lane's branch, where the others are off. */
#define EXCHANGE_PROBE "exchange_probe"
bool drive_probe(tern_device *device, recording *r);

/* The suite's seeded random cases. */
bool drive_cases(tern_device *device);

#endif
