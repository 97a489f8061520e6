#include "bench/analysis/reading.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bench/cli/output.h"
#include "common/python_json.h"
#include "common/text.h"

enum { MOST_MEBIBYTES = 256, MOST_FACT_BYTES = 256 };

static bool read_text(const char *path, contents *text) {
    FILE *file = fopen(path, "r");
    bool is_read = file && read_contents(file, (size_t)MOST_MEBIBYTES << 20, text);
    int error = errno;
    if (file) fclose(file);
    if (!is_read && error == EFBIG)
        return complain("%s has more than %d MiB", path, MOST_MEBIBYTES);
    if (!is_read) return complain("cannot read %s: %s", path, strerror(error));
    char problem[TEXT_PROBLEM_SIZE];
    return decode_text(text, problem) || complain("%s, %s", path, problem);
}

static json_t *parse_text(const char *path, char *text) {
    respell_non_finite(text);
    json_error_t error;
    json_t *document = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    if (document) return document;
    json_t *why = text_to_json(error.text);
    complain("%s, line %d: not JSON: %s", path, error.line, json_string_value(why));
    json_decref(why);
    return NULL;
}

static bool is_result_file(const char *path, const json_t *document) {
    if (number_at(document, "tern_format") > RESULTS_FORMAT)
        return complain("%s is in the format of a later Tern", path);
    return json_is_array(json_object_get(document, "benchmarks")) ||
           complain("%s is no result file: it has no list \"benchmarks\"", path);
}

json_t *read_document(const char *path) {
    contents text = {0};
    json_t *document = read_text(path, &text) ? parse_text(path, text.bytes) : NULL;
    free(text.bytes);
    if (document && is_result_file(path, document)) return document;
    json_decref(document);
    return NULL;
}

const char *why_partial(const json_t *document) {
    const char *why = text_at(document, "partial");
    if (!strcmp(why, "interrupted") || !strcmp(why, "failed")) return why;
    return *why ? "unfinished" : "";
}

bool is_plausible(double value) { return value >= 1e-15 && value <= 1e21; }

static double figure(const json_t *result, const char *object, const char *key) {
    double value = number_at(json_object_get(result, object), key);
    return is_plausible(value) ? value : 0;
}

double statistic(const json_t *result, const char *key) { return figure(result, "stats", key); }

double extra_figure(const json_t *result, const char *key) {
    return figure(result, "extra_info", key);
}

static const char *either(const char *first, const char *second) { return *first ? first : second; }

/* It is cut short, or one long text in a file could be copied for each of its results. */
static void set_fact(json_t *result, const char *key, const char *text) {
    char kept[MOST_FACT_BYTES + 1];
    size_t length = strnlen(text, MOST_FACT_BYTES);
    while (length && (text[length] & 0xc0) == 0x80) length--; /* to a character's start */
    snprintf(kept, sizeof kept, "%.*s", (int)length, text);
    json_object_set_new(result, key, text_to_json(kept));
}

json_t *read_result(const json_t *document, const json_t *entry) {
    json_t *params = json_object_get(entry, "params");
    json_t *extra = json_object_get(entry, "extra_info");
    json_t *machine = json_object_get(document, "machine_info");
    /* Another suite's parameters may have these names too, and more beside them. */
    bool is_ours = *text_at(params, "workload") && *text_at(params, "backend") &&
                   *text_at(params, "size") && json_object_size(params) == 3;
    const char *name = is_ours ? text_at(params, "workload")
                               : either(text_at(entry, "fullname"), text_at(entry, "name"));
    if (!*name || statistic(entry, "median") <= 0) return NULL;

    json_t *result =
        json_pack("{sO sO?}", "stats", json_object_get(entry, "stats"), "extra_info", extra);
    bool is_small = is_ours && !strcmp(text_at(params, "size"), "small");
    json_t *marked = json_sprintf("%s%s", name, is_small ? " (small)" : "");
    json_object_set_new(result, "name", text_to_json(json_string_value(marked)));
    json_decref(marked);
    set_fact(result, "suite",
             either(text_at(extra, "suite"), either(text_at(entry, "group"), "benchmarks")));
    set_fact(result, "backend", is_ours ? text_at(params, "backend") : "");
    set_fact(
        result, "device",
        either(text_at(extra, "device"), text_at(json_object_get(machine, "cpu"), "brand_raw")));
    set_fact(result, "driver", text_at(extra, "driver"));
    set_fact(result, "compiler", text_at(extra, "compiler"));
    set_fact(result, "target", text_at(extra, "target"));
    set_fact(
        result, "commit",
        either(text_at(extra, "commit"), text_at(json_object_get(document, "commit_info"), "id")));
    set_fact(result, "method",
             either(text_at(extra, "method"), text_at(json_object_get(entry, "options"), "timer")));
    return result;
}
