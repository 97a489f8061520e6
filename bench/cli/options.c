#include "bench/cli/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/cli/output.h"
#include "common/paths.h"
#include "models/files/destination.h"

static void parse_suite(command_line *line, const flag *f, char *value) {
    options *o = f->target;
    o->suite = suite_find(value);
    if (!o->suite)
        refuse_usage(line, "there is no suite '%s'; `tern-bench list` shows them", value);
}

static void parse_filter(command_line *line, const flag *f, char *value) {
    options *o = f->target;
    if (o->has_filter) regfree(&o->filter);
    int error = regcomp(&o->filter, value, REG_EXTENDED | REG_NOSUB);
    o->has_filter = !error;
    if (!error) return;
    char why[128];
    regerror(error, &o->filter, why, sizeof why);
    refuse_usage(line, "--filter '%s' is no regular expression: %s", value, why);
}

static bool is_backend(const char *entry) {
    regex_t form;
    if (regcomp(&form,
                "^(cuda|hip|opencl|auto)(:[0-9]{1,4})?(/(sm[0-9]+|[cr]dna[0-9]?|portable))?$",
                REG_EXTENDED | REG_ICASE | REG_NOSUB))
        return false;
    bool matches = !regexec(&form, entry, 0, NULL, 0);
    regfree(&form);
    return matches;
}

static void parse_backends(command_line *line, const flag *f, char *value) {
    options *o = f->target;
    o->backend_count = 0;
    o->all_backends = !strcmp(value, "all");
    if (o->all_backends) return;
    for (char *rest, *entry = strtok_r(value, ", ", &rest); entry;
         entry = strtok_r(NULL, ", ", &rest)) {
        if (!is_backend(entry))
            refuse_usage(line,
                         "'%s' is no backend; expected one such as cuda, opencl:1 or cuda/sm80",
                         entry);
        for (int i = 0; i < o->backend_count; i++)
            if (!strcmp(o->backends[i], entry))
                refuse_usage(line, "--backend names %s twice", entry);
        if (o->backend_count < MAX_BACKENDS)
            o->backends[o->backend_count++] = entry;
        else
            refuse_usage(line, "--backend takes at most %d entries", MAX_BACKENDS);
    }
    if (!o->backend_count) refuse_usage(line, "--backend is empty; expected a list, or all");
}

static void parse_size(command_line *line, const flag *f, char *value) {
    size_choice *size = f->target;
    *size = !strcmp(value, "full") ? SIZE_FULL : SIZE_SMALL;
    if (*size == SIZE_SMALL && strcmp(value, "small") != 0)
        refuse_usage(line, "--size is '%s'; expected full or small", value);
}

static void parse_sweep(command_line *line, const flag *f, char *value) {
    json_t *sweeps = f->target, *values = json_array();
    const char *name = strsep(&value, "=");
    if (!value || !*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz_")])
        refuse_usage(line, "--set has '%s'; expected a parameter and values, as seq=1024,2048",
                     name);
    if (json_object_get(sweeps, name)) refuse_usage(line, "--set names %s twice", name);
    while (value) json_array_append_new(values, text_to_json(strsep(&value, ",")));
    json_object_set_new(sweeps, name, values);
}

static void parse_threshold(command_line *line, const flag *f, char *value) {
    char *rest;
    double *ratio = f->target;
    *ratio = strtod(value, &rest);
    if (*rest || !isfinite(*ratio) || *ratio <= 0)
        refuse_usage(line, "--fail-below is '%s'; expected a ratio of speeds, such as 0.95", value);
}

command_line options_parse(options *o, int taken, int argc, char **argv) {
    *o = (options){.sweeps = json_object(),
                   .workloads = json_array(),
                   .candidates = 16,
                   .cases = 16,
                   .page = taken & TAKES_PAGE ? "report.html" : NULL};
    const flag flags[] = {
        {"--suite", TAKES_SELECTION, .parse = parse_suite, .target = o},
        {"--filter", TAKES_SELECTION | TAKES_CASES, .parse = parse_filter, .target = o},
        {"--set", TAKES_SELECTION, .parse = parse_sweep, .target = o->sweeps},
        {"--backend", TAKES_BACKEND, .parse = parse_backends, .target = o},
        {"--size", TAKES_BACKEND, .parse = parse_size, .target = &o->method.size},
        {"--warm-cache", TAKES_TIMING, .is_on = &o->method.warm_cache},
        {"--wall-clock", TAKES_TIMING, .is_on = &o->method.wall_clock},
        {"--candidates", TAKES_CANDIDATES, .integer = &o->candidates, 1, MAX_CANDIDATES},
        {"--save", TAKES_CANDIDATES, .is_on = &o->saves},
        {"--cases", TAKES_CASES, .integer = &o->cases, 1, MAX_CASES},
        {"--json", TAKES_JSON | TAKES_CASES, .text = &o->json},
        {"--stats", TAKES_TABLES, .is_on = &o->stats},
        {"--kernels", TAKES_JSON, .is_on = &o->method.by_kernel},
        {"--csv", TAKES_TABLES, .text = &o->csv},
        {"--markdown", TAKES_TABLES, .text = &o->markdown},
        {"--fail-below", TAKES_THRESHOLD, .parse = parse_threshold, .target = &o->fail_below},
        {"-o", TAKES_PAGE, .text = &o->page},
        {"--plots", TAKES_PAGE, .text = &o->plots},
        {0},
    };
    command_line line = parse_command_line(argc, argv, flags, taken);
    o->words = line.words, o->word_count = line.word_count;
    if (o->word_count && !(taken & (TAKES_SELECTION | TAKES_FILES)))
        refuse_usage(&line, "%s doesn't take '%s'; see tern-bench --help", argv[1], *o->words);
    if (taken & TAKES_ONE_BACKEND && (o->all_backends || o->backend_count > 1))
        refuse_usage(&line, "%s takes one backend", argv[1]);
    if (taken & TAKES_FILES && !o->word_count)
        refuse_usage(&line, "%s needs result files", argv[1]);
    return line;
}

bool check_outputs(const options *o, int input_count) {
    const char *outputs[] = {o->json, o->csv, o->markdown, o->page};
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++) {
        for (size_t j = 0; j < i; j++)
            if (is_same_place(outputs[i], outputs[j]))
                return complain("%s can't hold two outputs", outputs[i]);
        for (int j = 0; j < input_count; j++)
            if (is_same_place(outputs[i], o->words[j]))
                return complain("%s is an input, and would be overwritten", outputs[i]);
        if (outputs[i] && lm_is_model_file(outputs[i]))
            return complain("%s is part of a model, and would be overwritten", outputs[i]);
    }
    return true;
}

void options_free(options *o) {
    if (o->has_filter) regfree(&o->filter);
    json_decref(o->sweeps);
    json_decref(o->workloads);
}
