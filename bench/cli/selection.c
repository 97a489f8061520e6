#include "bench/cli/selection.h"

#include "bench/cli/output.h"
#include "bench/workloads/names.h"

enum { MAX_WORKLOADS = 2000 };

/* A set of names is an object, whose keys keep their order. */
static json_t *named_or_matching(options *o) {
    json_t *names = json_object();
    for (int i = 0; i < o->word_count; i++) {
        named_workload found;
        if (workload_find(o->words[i], &found))
            json_object_set_new(names, found.name, json_true());
        else
            complain("%s", found.problem), o->has_unknown_name = true;
    }
    for (const suite *const *s = suites; !o->word_count && *s; s++)
        for (size_t i = 0; (!o->suite || o->suite == *s) && i < (*s)->count; i++) {
            const char *name = (*s)->workloads[i].name;
            if (!o->has_filter || !regexec(&o->filter, name, 0, NULL, 0))
                json_object_set_new(names, name, json_true());
        }
    return names;
}

/* Adds `name` with each of the values. */
static bool add_varied(json_t *names, const char *name, const char *key, const json_t *values) {
    for (size_t i = 0; i < json_array_size(values); i++) {
        char varied[MAX_NAME + 1];
        snprintf(varied, sizeof varied, "%s,%s=%s", name, key, text_in(values, i));
        named_workload found;
        if (!workload_find(varied, &found)) return complain("--set: %s", found.problem);
        json_object_set_new(names, varied, json_true());
        if (json_object_size(names) > MAX_WORKLOADS)
            return complain("--set makes more than %d workloads", MAX_WORKLOADS);
    }
    return true;
}

/* A workload that lacks the parameter stays as it is, unless they all do. */
static bool sweep(json_t **names, const char *key, const json_t *values) {
    json_t *swept = json_object(), *unused;
    bool ok = true, is_used = false;
    const char *name;
    json_object_foreach(*names, name, unused) {
        named_workload found;
        workload_find(name, &found);
        if (workload_parameter(&found.workload, key))
            ok = ok && add_varied(swept, name, key, values), is_used = true;
        else
            json_object_set_new(swept, name, json_true());
    }
    if (!is_used) /* for its complaint, which lists the parameters */
        ok = add_varied(swept, json_object_iter_key(json_object_iter(*names)), key, values);
    json_decref(*names);
    *names = swept;
    return ok;
}

bool select_workloads(options *o) {
    if (o->word_count && (o->suite || o->has_filter))
        return complain("give either names, or --suite and --filter");
    json_t *names = named_or_matching(o), *value;
    bool ok = json_object_size(names) > 0;
    if (!ok && !o->word_count) complain("no workload matches; `tern-bench list` shows them");
    const char *key;
    json_object_foreach(o->sweeps, key, value) { ok = ok && sweep(&names, key, value); }
    json_object_foreach(names, key, value) {
        json_array_append_new(o->workloads, json_string(key));
    }
    json_decref(names);
    return ok;
}
