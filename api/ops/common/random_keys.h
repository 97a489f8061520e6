/* What a kernel needs to make the draws of kernels/common/random.h. */
#ifndef TERN_API_OPS_COMMON_RANDOM_KEYS_H
#define TERN_API_OPS_COMMON_RANDOM_KEYS_H

#include "api/runtime/plan.h"

#include <tern/random.h>

typedef struct {
    uint64_t key_start, first_row;
    const tern_tensor *device_counter; /* or NULL */
} tern_random_keys;

/* Copies the caller's struct over ours, and checks all but its device_counter. */
tern_status tern_take_randomness(const tern_randomness *theirs, tern_randomness *ours);

/* For a checked `out` of that name, which the counter must not overlap. */
tern_status tern_make_random_keys(const tern_plan *plan, const tern_randomness *randomness,
                                  const char *name, const tern_tensor *out,
                                  tern_random_keys *random);

typedef struct {
    uint32_t threshold; /* a draw above it is kept */
    float scale;
} tern_drop_rule;

/* `rate` is from 0 to 1. */
tern_drop_rule tern_drop_rule_of(double rate);

#endif
