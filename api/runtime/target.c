#include "api/runtime/target.h"

static void cap(int *limit, int most) {
    if (most && *limit > most) *limit = most;
}

static bool suits(const tern_target *target, const tern_chip *chip) {
    return target->runs_on(chip) &&
           !(target->is_for_small_chips && chip->limits.shared_bytes > target->shared_bytes);
}

void tern_choose_target(tern_chip *chip, const tern_target *wanted) {
    const tern_target *const *best = tern_targets;
    while (!suits(*best, chip)) best++;
    tern_limits *limits = &chip->limits;
    limits->target = wanted && wanted->runs_on(chip) ? wanted : *best;
    cap(&limits->shared_bytes, limits->target->shared_bytes);
    if (limits->target != *best) cap(&limits->unit_shared_bytes, limits->target->unit_shared_bytes);
}
