/* The overlap check for ops that take arrays of tensors, which are too many to try pair by pair. */
#ifndef TERN_API_OPS_COMMON_LISTS_H
#define TERN_API_OPS_COMMON_LISTS_H

#include "api/runtime/plan.h"

typedef struct {
    const char *name;
    const tern_tensor *tensors; /* or NULL. Each is sound, or all zero */
    int count;
    bool is_output;
} tern_list;

/* Refuses an output that overlaps any other tensor of the lists. */
tern_status tern_check_apart(tern_plan *plan, const tern_list *lists, int count);

#endif
