#include "bench/workloads/workload.h"

#include <string.h>

extern const suite rope_suite, rope_sweep_suite, thunder_suite, rows_suite, widths_suite;
extern const suite quantize_suite, routing_suite, sampling_suite;
extern const suite gemm_suite, skinny_suite, fused_suite, sgemm_suite;
extern const suite fp8_suite, packed_suite, grouped_suite;
extern const suite sdpa_suite, attention_suite, dense_suite, forms_suite, training_suite;
extern const suite decode_suite;

const suite *const suites[] = {&rope_suite,      &rope_sweep_suite,
                               &thunder_suite,   &rows_suite,
                               &widths_suite,    &quantize_suite,
                               &routing_suite,   &sampling_suite,
                               &gemm_suite,      &skinny_suite,
                               &fused_suite,     &sgemm_suite,
                               &fp8_suite,       &packed_suite,
                               &grouped_suite,   &sdpa_suite,
                               &attention_suite, &dense_suite,
                               &forms_suite,     &training_suite,
                               &decode_suite,    NULL};

const suite *suite_find(const char *name) {
    for (const suite *const *s = suites; *s; s++)
        if (!strcmp((*s)->name, name)) return *s;
    return NULL;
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

const parameter *workload_parameter_at(const workload *w, int index) {
    const parameter *defaults = w->family->defaults;
    for (int i = 0; i < MAX_PARAMETERS && defaults[i].name; i++)
        if (index-- == 0) return workload_parameter(w, defaults[i].name);
    for (int i = 0; i < MAX_PARAMETERS && w->changes[i].name; i++)
        if (!find_in(defaults, w->changes[i].name) && index-- == 0) return &w->changes[i];
    return NULL;
}
