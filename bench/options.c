#include "bench/options.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 1, 2))) static bool refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("tern-bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

static bool parse_suite(options *o, char *value) {
    o->suite = suite_find(value);
    return o->suite || refuse("there is no suite '%s'; `tern-bench list` shows them", value);
}

static bool parse_filter(options *o, char *value) {
    options_free(o);
    int error = regcomp(&o->filter, value, REG_EXTENDED | REG_NOSUB);
    o->has_filter = !error;
    if (!error) return true;
    char why[128];
    regerror(error, &o->filter, why, sizeof why);
    return refuse("--filter '%s' is no regular expression: %s", value, why);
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
            return refuse("--backend takes at most %d entries", MAX_BACKENDS);
        if (!is_backend(entry))
            return refuse("'%s' is no backend; expected one such as cuda, opencl:1 or cuda/sm80",
                          entry);
        for (int i = 0; i < o->backend_count; i++)
            if (!strcmp(o->backends[i], entry)) return refuse("--backend names %s twice", entry);
        o->backends[o->backend_count++] = entry;
    }
    return o->backend_count || refuse("--backend is empty; expected a list, or all");
}

static bool parse_size(options *o, char *value) {
    o->size = !strcmp(value, "full") ? SIZE_FULL : !strcmp(value, "small") ? SIZE_SMALL : SIZE_AUTO;
    return o->size != SIZE_AUTO || refuse("--size is '%s'; expected full or small", value);
}

static bool parse_json(options *o, char *value) {
    o->json = value;
    return true;
}

static bool parse_candidates(options *o, char *value) {
    char *rest;
    long count = strtol(value, &rest, 10);
    o->candidates = (int)count;
    return (!*rest && count >= 1 && count <= MAX_CANDIDATES) ||
           refuse("--candidates is '%s'; expected 1 to %d", value, MAX_CANDIDATES);
}

/* Names are gathered at the front of argv, over arguments that have been read. */
static bool parse_name(options *o, char *name) {
    o->names[o->name_count++] = name;
    return workload_find(name, &(const suite *){NULL}) ||
           refuse("there is no workload '%s'; `tern-bench list` shows them", name);
}

static const struct flag {
    const char *name;
    int kind;
    bool (*parse)(options *o, char *value);
} flags[] = {
    {"--suite", TAKES_SELECTION, parse_suite},
    {"--filter", TAKES_SELECTION, parse_filter},
    {"--backend", TAKES_BACKEND, parse_backends},
    {"--size", TAKES_BACKEND, parse_size},
    {"--json", TAKES_JSON, parse_json},
    {"--candidates", TAKES_CANDIDATES, parse_candidates},
    {NULL, 0, NULL},
};

bool options_parse(options *o, int taken, int argc, char **argv) {
    *o = (options){.names = argv + 1, .candidates = 16};
    for (int i = 1; i < argc; i++) {
        if (*argv[i] != '-' && taken & TAKES_SELECTION) {
            if (!parse_name(o, argv[i])) return false;
            continue;
        }
        char *name = argv[i], *value = strchr(name, '=');
        if (value) *value++ = '\0';
        const struct flag *flag = flags;
        while (flag->name && strcmp(flag->name, name) != 0) flag++;
        if (!(flag->kind & taken))
            return refuse("%s doesn't take '%s'; see tern-bench --help", argv[0], name);
        if (!value && ++i == argc) return refuse("%s needs a value", name);
        if (!flag->parse(o, value ? value : argv[i])) return false;
    }
    if (taken & TAKES_ONE_BACKEND && (o->all_backends || o->backend_count > 1))
        return refuse("%s takes one backend", argv[0]);
    if (o->name_count && (o->suite || o->has_filter))
        return refuse("give either names, or --suite and --filter");
    return options_next_workload(o, &(workload_cursor){0}) ||
           refuse("no workload matches; `tern-bench list` shows them");
}

void options_free(options *o) {
    if (o->has_filter) regfree(&o->filter);
    o->has_filter = false;
}

const workload *options_next_workload(const options *o, workload_cursor *cursor) {
    if (o->name_count)
        return cursor->next < (size_t)o->name_count
                   ? workload_find(o->names[cursor->next++], &cursor->home)
                   : NULL;
    for (; suites[cursor->suite]; cursor->suite++, cursor->next = 0) {
        const suite *s = cursor->home = suites[cursor->suite];
        while ((!o->suite || o->suite == s) && cursor->next < s->count) {
            const workload *w = &s->workloads[cursor->next++];
            if (!o->has_filter || !regexec(&o->filter, w->name, 0, NULL, 0)) return w;
        }
    }
    return NULL;
}
