#include "bench/workloads/workload.h"

#include "bench/workloads/families.h"

#include <string.h>

extern const suite rope_suite, rope_sweep_suite, thunder_suite, rows_suite;
extern const suite gemm_suite, skinny_suite, fused_suite, sgemm_suite;

const suite *const suites[] = {&rope_suite,  &rope_sweep_suite, &thunder_suite,
                               &rows_suite,  &gemm_suite,       &skinny_suite,
                               &fused_suite, &sgemm_suite,      NULL};

const suite *suite_find(const char *name) {
    for (const suite *const *s = suites; *s; s++)
        if (!strcmp((*s)->name, name)) return *s;
    return NULL;
}

const workload *workload_find(const char *name, const suite **home) {
    for (const suite *const *s = suites; *s; s++)
        for (size_t i = 0; i < (*s)->count; i++)
            if (!strcmp((*s)->workloads[i].name, name)) {
                *home = *s;
                return &(*s)->workloads[i];
            }
    return product_named(name, home);
}

static const parameter *find_in(const parameter *list, const char *name) {
    for (int i = 0; i < MAX_PARAMETERS && list[i].name; i++)
        if (!strcmp(list[i].name, name)) return &list[i];
    return NULL;
}

const parameter *workload_parameter(const workload *w, const char *name) {
    const parameter *changed = find_in(w->changes, name);
    return changed ? changed : find_in(w->family->defaults, name);
}
