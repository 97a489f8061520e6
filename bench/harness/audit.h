/* Checks work that is many calls long, as a model's is. An f64 model of the whole would drift from
 * any 16-bit one, so each call is held to the reference on the inputs that it really got. */
#ifndef BENCH_AUDIT_H
#define BENCH_AUDIT_H

#include "bench/harness/fixture.h"

/* Runs the fixture's calls once, through fx->work. At small size it checks all of every call; at
 * full size, windows of each different product. */
void audit_calls(fixture *fx);

/* After that: `results` must be finite, and the checked replay must write all of them again. With
 * `repeats`, it must also give each the sum of squares that it has now. */
void audit_replay(fixture *fx, const tern_tensor *results, int64_t count, bool repeats);

#endif
