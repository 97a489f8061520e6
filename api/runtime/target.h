/* What the runtime knows of a target: one way to implement the dialect. api/ops/targets has them.
 */
#ifndef TERN_API_RUNTIME_TARGET_H
#define TERN_API_RUNTIME_TARGET_H

#include "backends/backend.h"

struct tern_target {
    const char *name;
    bool (*runs_on)(const tern_chip *chip);
    const char *language; /* its file under kernels/targets */
    /* The most that its plans use, so that a larger chip can stand in for the one it was made for.
     */
    int group_threads, shared_bytes, unit_shared_bytes;
    bool is_for_small_chips; /* it is the default only where the chip has no more shared memory */
    int largest_cluster;     /* of groups that can gather from each other; 0: it has none */
    int cache_units;         /* multiprocessors that share a cache; 0: all */
    bool overlaps_launches;  /* a kernel starts early, and waits in tk_await_launches */
    const struct tern_datapath *const *datapaths; /* in order of preference, then NULL */
};

/* In order of preference, then NULL. The last runs on anything. */
extern const tern_target *const tern_targets[];

/* Gives the chip `wanted` if that runs on it, and else its best. `wanted` may be NULL. */
void tern_choose_target(tern_chip *chip, const tern_target *wanted);

#endif
