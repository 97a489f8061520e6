#include "bench/analysis/reading.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bench/output.h"

enum { MOST_MEBIBYTES = 256, MOST_FACT_BYTES = 256 };

/* In pieces, since a pipe has no size. The text is terminated. */
static char *read_text(const char *path, size_t *size) {
    FILE *file = fopen(path, "r");
    char *text = NULL, piece[1 << 16];
    FILE *whole = file ? open_memstream(&text, size) : NULL;
    const size_t most = (size_t)MOST_MEBIBYTES << 20;
    size_t total = 0;
    for (size_t got; whole && total <= most && (got = fread(piece, 1, sizeof piece, file));)
        total += fwrite(piece, 1, got, whole);
    bool ok = (whole && !ferror(file) && !ferror(whole)) ||
              complain("cannot read %s: %s", path, strerror(errno));
    if (total > most) ok = complain("%s has more than %d MiB", path, MOST_MEBIBYTES);
    if (whole) fclose(whole);
    if (file) fclose(file);
    if (!ok) free(text);
    return ok ? text : NULL;
}

/* Python writes these words, which JSON lacks. Each becomes {}, which is no number to anyone. */
static void blank_non_finite(char *text) {
    static const char *const words[] = {"NaN", "Infinity", "-Infinity", NULL};
    bool in_string = false;
    for (; *text; text++) {
        if (in_string && *text == '\\' && text[1])
            text++;
        else if (*text == '"')
            in_string = !in_string;
        for (const char *const *word = words; !in_string && *word; word++)
            if (*text == **word && !strncmp(text, *word, strlen(*word))) {
                memset(text, ' ', strlen(*word));
                text[0] = '{', text[1] = '}';
            }
    }
}

json_t *read_document(const char *path) {
    size_t size = 0;
    char *text = read_text(path, &size);
    if (!text) return NULL;
    blank_non_finite(text);
    size_t start = strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3;
    json_error_t error;
    json_t *document =
        json_loadb(text + start, size - start, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    free(text);
    if (json_is_array(json_object_get(document, "benchmarks"))) return document;
    json_t *why = text_to_json(document ? "" : error.text);
    if (document)
        complain("%s is no result file: it has no list \"benchmarks\"", path);
    else
        complain("%s, line %d: not JSON: %s", path, error.line, json_string_value(why));
    json_decref(why);
    json_decref(document);
    return NULL;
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
