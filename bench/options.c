#include "bench/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/output.h"
#include "bench/selection.h"

static bool parse_suite(options *o, char *value) {
    o->suite = suite_find(value);
    return o->suite || complain("there is no suite '%s'; `tern-bench list` shows them", value);
}

static bool parse_filter(options *o, char *value) {
    if (o->has_filter) regfree(&o->filter);
    int error = regcomp(&o->filter, value, REG_EXTENDED | REG_NOSUB);
    o->has_filter = !error;
    if (!error) return true;
    char why[128];
    regerror(error, &o->filter, why, sizeof why);
    return complain("--filter '%s' is no regular expression: %s", value, why);
}

static bool is_backend(const char *entry) {
    regex_t form;
    if (regcomp(&form, "^(cuda|hip|opencl|auto)(:[0-9]{1,4})?(/(sm90|sm80|cdna|portable))?$",
                REG_EXTENDED | REG_ICASE | REG_NOSUB))
        return false;
    bool matches = !regexec(&form, entry, 0, NULL, 0);
    regfree(&form);
    return matches;
}

static bool parse_backends(options *o, char *value) {
    o->backend_count = 0;
    o->all_backends = !strcmp(value, "all");
    if (o->all_backends) return true;
    for (char *rest, *entry = strtok_r(value, ", ", &rest); entry;
         entry = strtok_r(NULL, ", ", &rest)) {
        if (o->backend_count == MAX_BACKENDS)
            return complain("--backend takes at most %d entries", MAX_BACKENDS);
        if (!is_backend(entry))
            return complain("'%s' is no backend; expected one such as cuda, opencl:1 or cuda/sm80",
                            entry);
        for (int i = 0; i < o->backend_count; i++)
            if (!strcmp(o->backends[i], entry)) return complain("--backend names %s twice", entry);
        o->backends[o->backend_count++] = entry;
    }
    return o->backend_count || complain("--backend is empty; expected a list, or all");
}

static bool parse_size(options *o, char *value) {
    o->method.size = !strcmp(value, "full") ? SIZE_FULL : SIZE_SMALL;
    return !strcmp(value, "full") || !strcmp(value, "small") ||
           complain("--size is '%s'; expected full or small", value);
}

static bool parse_sweep(options *o, char *value) {
    const char *name = strsep(&value, "=");
    if (!value || !*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz_")])
        return complain("--set has '%s'; expected a parameter and values, as seq=1024,2048", name);
    if (json_object_get(o->sweeps, name)) return complain("--set names %s twice", name);
    json_t *values = json_array();
    json_object_set_new(o->sweeps, name, values);
    while (value) json_array_append_new(values, text_to_json(strsep(&value, ",")));
    return true;
}

static bool parse_threshold(options *o, char *value) {
    char *rest;
    o->fail_below = strtod(value, &rest);
    return (!*rest && isfinite(o->fail_below) && o->fail_below > 0) ||
           complain("--fail-below is '%s'; expected a ratio of speeds, such as 0.95", value);
}

static bool parse_count(const char *name, const char *value, int most, int *count) {
    char *rest;
    long number = strtol(value, &rest, 10);
    *count = (int)number;
    return (!*rest && number >= 1 && number <= most) ||
           complain("%s is '%s'; expected 1 to %d", name, value, most);
}

static bool parse_candidates(options *o, char *value) {
    return parse_count("--candidates", value, MAX_CANDIDATES, &o->candidates);
}

static bool parse_cases(options *o, char *value) {
    return parse_count("--cases", value, MAX_CASES, &o->cases);
}

/* A flag either has a parser, or names a path, or is a switch with no value. */
typedef struct flag {
    const char *name;
    int kind;
    bool (*parse)(options *o, char *value);
    const char **path;
    bool *is_on;
} flag;

static flag find_flag(options *o, const char *name) {
    const flag flags[] = {
        {"--suite", TAKES_SELECTION, .parse = parse_suite},
        {"--filter", TAKES_SELECTION | TAKES_CASES, .parse = parse_filter},
        {"--set", TAKES_SELECTION, .parse = parse_sweep},
        {"--backend", TAKES_BACKEND, .parse = parse_backends},
        {"--size", TAKES_BACKEND, .parse = parse_size},
        {"--warm-cache", TAKES_TIMING, .is_on = &o->method.warm_cache},
        {"--wall-clock", TAKES_TIMING, .is_on = &o->method.wall_clock},
        {"--candidates", TAKES_CANDIDATES, .parse = parse_candidates},
        {"--cases", TAKES_CASES, .parse = parse_cases},
        {"--json", TAKES_JSON, .path = &o->json},
        {"--stats", TAKES_TABLES, .is_on = &o->stats},
        {"--kernels", TAKES_JSON, .is_on = &o->method.by_kernel},
        {"--csv", TAKES_TABLES, .path = &o->csv},
        {"--markdown", TAKES_TABLES, .path = &o->markdown},
        {"--fail-below", TAKES_THRESHOLD, .parse = parse_threshold},
        {"-o", TAKES_PAGE, .path = &o->page},
        {"--plots", TAKES_PAGE, .path = &o->plots},
    };
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        if (!strcmp(flags[i].name, name)) return flags[i];
    return (flag){0};
}

static bool apply(options *o, flag f, char *value) {
    if (f.is_on) return value ? complain("%s takes no value", f.name) : (*f.is_on = true);
    if (!value || (f.path && !*value)) return complain("%s needs a value", f.name);
    if (f.path) *f.path = value;
    return !f.parse || f.parse(o, value);
}

static bool check_outputs(const options *o, int input_count) {
    const char *outputs[] = {o->json, o->csv, o->markdown, o->page};
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++) {
        for (size_t j = 0; j < i; j++)
            if (is_same_file(outputs[i], outputs[j]))
                return complain("%s can't hold two outputs", outputs[i]);
        for (int j = 0; j < input_count; j++)
            if (is_same_file(outputs[i], o->words[j]))
                return complain("%s is an input, and would be overwritten", outputs[i]);
    }
    return true;
}

bool options_parse(options *o, int taken, int argc, char **argv) {
    /* Words are gathered at the front of argv, over arguments that have been read. */
    *o = (options){.words = argv + 1,
                   .sweeps = json_object(),
                   .workloads = json_array(),
                   .candidates = 16,
                   .cases = 16};
    for (int i = 1; i < argc; i++) {
        if (*argv[i] != '-' && taken & (TAKES_SELECTION | TAKES_FILES)) {
            o->words[o->word_count++] = argv[i];
            continue;
        }
        char *value = argv[i];
        const char *name = strsep(&value, "=");
        flag f = find_flag(o, name);
        if (!(f.kind & taken))
            return complain("%s doesn't take '%s'; see tern-bench --help", argv[0], name);
        if (!apply(o, f, value || f.is_on ? value : argv[++i])) return false;
    }
    if (taken & TAKES_ONE_BACKEND && (o->all_backends || o->backend_count > 1))
        return complain("%s takes one backend", argv[0]);
    if (taken & TAKES_FILES && !o->word_count) return complain("%s needs result files", argv[0]);
    if (taken & TAKES_PAGE && !o->page) o->page = "report.html";
    return check_outputs(o, taken & TAKES_FILES ? o->word_count : 0) &&
           (!(taken & TAKES_SELECTION) || select_workloads(o));
}

void options_free(options *o) {
    if (o->has_filter) regfree(&o->filter);
    json_decref(o->sweeps);
    json_decref(o->workloads);
}
