#include "api/runtime/plan.h"

#include <stdlib.h>

tern_buffer tern_scratch_buffer, tern_faults_buffer, tern_settled_buffer;

void tern_release_plan(tern_plan *plan) {
    free(plan->steps);
    free(plan->host_room);
}

void *tern_host_room(tern_plan *plan, size_t bytes) {
    if (bytes <= plan->host_bytes) return plan->host_room;
    free(plan->host_room);
    plan->host_room = malloc(bytes);
    plan->host_bytes = plan->host_room ? bytes : 0;
    if (!plan->host_room) (void)tern_no_host_memory();
    return plan->host_room;
}

tern_step *tern_add_step(tern_plan *plan) {
    if (plan->count == plan->capacity) {
        int capacity = plan->capacity ? 2 * plan->capacity : 4;
        tern_step *steps = realloc(plan->steps, (size_t)capacity * sizeof *steps);
        if (!steps) return (void)tern_no_host_memory(), NULL;
        plan->steps = steps;
        plan->capacity = capacity;
    }
    return &plan->steps[plan->count++];
}

tern_launch *tern_add_launch(tern_plan *plan, const char *entry, int threads, int64_t groups) {
    tern_step *step = tern_add_step(plan);
    if (!step) return NULL;
    /* Field by field: clearing the whole step would cost more than planning does. */
    tern_launch *launch = &step->launch;
    step->is_copy = false;
    launch->variant.entry = entry;
    launch->variant.datapath = NULL;
    launch->variant.threads = threads;
    launch->variant.shared_bytes = 0;
    launch->variant.count = launch->variant.fragment_count = 0;
    launch->kernel = NULL;
    launch->groups = groups;
    launch->count = launch->value_bytes = 0;
    return launch;
}

tern_tensor tern_add_scratch(tern_plan *plan, tern_dtype dtype, int rank, const int64_t *shape) {
    size_t offset = (plan->scratch_bytes + 255) & ~(size_t)255;
    tern_tensor tensor = tern_dense(&tern_scratch_buffer, offset, dtype, rank, shape);
    plan->scratch_bytes = offset + (size_t)tern_element_count(&tensor) * tern_dtype_size(dtype);
    return tensor;
}

int tern_wanted_rank(tern_plan *plan, const void *problem, size_t size) {
    if (!plan->candidate && !(plan->tuning && plan->tuning->count)) return 0;
    uint64_t hash = tern_hash_bytes((tern_hash){0}, problem, size).low;
    if (!plan->candidate) return tern_tuned_rank(plan->tuning, hash);
    for (int i = 0; i < tern_min(plan->problem_count, TERN_MOST_TUNED_PROBLEMS); i++)
        if (plan->problems[i] == hash) return plan->candidate;
    if (plan->problem_count < TERN_MOST_TUNED_PROBLEMS) plan->problems[plan->problem_count] = hash;
    plan->problem_count += plan->problem_count <= TERN_MOST_TUNED_PROBLEMS;
    return plan->candidate;
}
