/* What the families of attention share: their calls, and the check of one sequence. */
#ifndef BENCH_ATTENTION_H
#define BENCH_ATTENTION_H

#include "bench/harness/fixture.h"

typedef struct attention_calls {
    tern_attention_args forward;
    tern_attention_backward_args backward;
    tern_randomness randomness;
    workload_passes passes;
    int64_t batch, heads, kv_heads, queries, keys, head;
} attention_calls;

extern const family attention_step_family;

void call_attention(fixture *fx, void *calls);

/* Expects one of the windows, in the sample and the K/V head that go with it. The calls are dense,
 * and their mask has all four axes. */
void expect_attention_window(fixture *fx, const attention_calls *c, int which);

#endif
