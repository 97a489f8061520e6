#include "bench/workloads/names.h"

#include "bench/harness/context.h"
#include "bench/workloads/families.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The last is for every other parameter: a size, small enough for the host's lists of ids. */
static const struct range {
    const char *name;
    long least, most;
} ranges[] = {
    {"a_transposed", 0, 1},  {"b_transposed", 0, 1},  {"batch_first", 0, 1},
    {"bias_and_gelu", 0, 1}, {"memory_bound", 0, 1},  {"percent", 0, 100},
    {"layers", 1, 1024},     {"margin", 0, 1 << 24},  {"kv_heads", 0, 1 << 24},
    {"keys", 0, 1 << 24},    {"head", 1, 256},        {"causal", 0, 2},
    {"dropout", 0, 100},     {"deterministic", 0, 1}, {"passes", 0, 3},
    {"blocks", 0, 1},        {"fast", 0, 1},          {"kind", 1, 3},
    {"zero_points", 0, 1},   {"product", 1, 3},       {NULL, 1, 1 << 24},
};

__attribute__((format(printf, 2, 3))) static bool add_problem(named_workload *found,
                                                              const char *format, ...) {
    size_t used = strlen(found->problem);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(found->problem + used, sizeof found->problem - used, format, arguments);
    va_end(arguments);
    return false;
}

static bool find_base(const char *name, named_workload *found) {
    for (const suite *const *s = suites; *s; s++)
        for (size_t i = 0; i < (*s)->count; i++)
            if (!strcmp((*s)->workloads[i].name, name)) {
                found->workload = (*s)->workloads[i], found->home = *s;
                return true;
            }
    return product_named(name, &found->workload, &found->home) ||
           add_problem(found, "there is no workload '%s'; `tern-bench list` shows them", name);
}

static bool parse_value(named_workload *found, const char *name, const char *text, int64_t *value) {
    if (!strcmp(name, "dtype")) {
        static const tern_dtype floats[] = {TERN_F32, TERN_F16, TERN_BF16};
        for (size_t i = 0; i < COUNT_OF(floats); i++)
            if (!strcmp(text, tern_dtype_name(floats[i]))) return *value = floats[i], true;
        return add_problem(found, "dtype is '%s'; expected f32, f16 or bf16", text);
    }
    const struct range *range = ranges;
    while (range->name && strcmp(range->name, name) != 0) range++;
    bool is_digits = *text && !text[strspn(text, "0123456789")];
    *value = strtol(text, NULL, 10);
    return (is_digits && *value >= range->least && *value <= range->most) ||
           add_problem(found, "%s is '%s'; expected %ld to %ld", name, text, range->least,
                       range->most);
}

static bool change(named_workload *found, char *assignment) {
    workload *w = &found->workload;
    const char *name = strsep(&assignment, "=");
    const parameter *p = workload_parameter(w, name);
    if (!p) {
        add_problem(found, "%s has no parameter '%s'; it has", w->name, name);
        for (int i = 0; (p = workload_parameter_at(w, i)); i++)
            add_problem(found, "%s %s", i ? "," : "", p->name);
        return false;
    }
    int64_t value = 0;
    if (!parse_value(found, name, assignment ? assignment : "", &value)) return false;
    parameter *slot = w->changes; /* which has room for all of a workload's parameters */
    while (slot->name && strcmp(slot->name, name) != 0) slot++;
    *slot = (parameter){p->name, value, value};
    return true;
}

bool workload_find(const char *name, named_workload *found) {
    *found = (named_workload){0};
    if (snprintf(found->name, MAX_NAME, "%s", name) >= MAX_NAME)
        return add_problem(found, "a workload's name has at most %d characters", MAX_NAME - 1);
    char parts[MAX_NAME], *rest = memcpy(parts, found->name, MAX_NAME);
    bool ok = find_base(strsep(&rest, ","), found);
    found->workload.name = parts;
    while (ok && rest) ok = change(found, strsep(&rest, ","));
    found->workload.name = found->name;
    return ok;
}
