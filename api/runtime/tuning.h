/* The schedules that were measured to beat the planners' own on one chip. A device reads them once,
 * when it opens, so its results repeat. docs/runtime.md gives the format. */
#ifndef TERN_API_RUNTIME_TUNING_H
#define TERN_API_RUNTIME_TUNING_H

#include "api/core/error.h"
#include "api/runtime/disk_cache.h"

typedef struct {
    uint64_t problem; /* a hash of all that a planner's choice depends on */
    uint64_t rank;
} tern_choice;

typedef struct {
    tern_choice *choices; /* from malloc, in order of problem */
    size_t count;
} tern_tuning;

/* Empty if there is no file, or if it can't be used. */
tern_tuning tern_read_tuning(const tern_disk_cache *cache, const char *backend,
                             const tern_chip *chip, const tern_logger *log);

/* Adds to the file, or changes what it has. A rank of 1 is the planner's own, and isn't kept. */
tern_status tern_save_choices(const tern_disk_cache *cache, const char *backend,
                              const tern_chip *chip, const tern_logger *log,
                              const uint64_t *problems, int count, int rank);

/* 0 if it has none. */
int tern_tuned_rank(const tern_tuning *tuning, uint64_t problem);

#endif
