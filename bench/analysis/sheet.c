#include "bench/analysis/sheet.h"

#include <string.h>

#include "bench/analysis/grid.h"

static const char *const facts[] = {"device", "target", "driver", "compiler",
                                    "commit", "method", NULL};

void sheet_init(sheet *s) {
    *s = (sheet){.files = json_array(), .parts = json_array(), .rows = json_object()};
}

void sheet_free(sheet *s) {
    for (int c = 0; c < s->column_count; c++) json_decref(s->columns[c].title);
    json_decref(s->files);
    json_decref(s->parts);
    json_decref(s->rows);
}

const json_t *result_in(const json_t *row, int c) {
    const json_t *result = json_array_get(row, (size_t)c);
    return json_is_object(result) ? result : NULL;
}

const json_t *first_result(const json_t *row, const char *key) {
    for (int c = 0; c < (int)json_array_size(row); c++) {
        const json_t *result = result_in(row, c);
        if (result && (!key || json_object_get(json_object_get(result, "extra_info"), key)))
            return result;
    }
    return NULL;
}

/* A column goes by its backend, and by its file's number too if that isn't enough. */
static void name_columns(sheet *s) {
    for (column *c = s->columns; c < s->columns + s->column_count; c++) {
        const char *backend = text_at(c->first, "backend");
        bool is_unique = *backend;
        for (const column *other = s->columns; other < s->columns + s->column_count; other++)
            is_unique &= other == c || !same_text(other->first, c->first, "backend");
        json_decref(c->title);
        c->title = is_unique ? json_string(backend)
                             : json_sprintf("%s [%d]", *backend ? backend : "file", c->file + 1);
    }
}

const char *column_title(const sheet *s, int c) { return json_string_value(s->columns[c].title); }

/* Gives why not, or NULL. */
static const char *place(sheet *s, json_t *result) {
    if (!result) return "it has no name, or no median time";
    int c = 0, file = (int)json_array_size(s->files) - 1;
    while (c < s->column_count &&
           !(s->columns[c].file == file && same_text(s->columns[c].first, result, "backend")))
        c++;
    if (c == MAX_COLUMNS) return "there are too many columns";
    const char *name = text_at(result, "name");
    if (!json_object_get(s->rows, name)) json_object_set_new(s->rows, name, json_array());
    json_t *row = json_object_get(s->rows, name);
    if (result_in(row, c)) return "an earlier one has its name";
    while ((int)json_array_size(row) <= c) json_array_append_new(row, json_null());
    json_object_set_new(result, "file", json_integer(file));
    json_array_set(row, (size_t)c, result);
    if (c == s->column_count)
        s->columns[s->column_count++] =
            (column){.first = result,
                     .file = file,
                     .is_peer = !strncmp(text_at(result, "backend"), "torch/", 6)};
    return NULL;
}

void sheet_add(sheet *s, const char *path, const json_t *document) {
    enum { MOST_COMPLAINTS = 5 };
    json_array_append_new(s->files, text_to_json(path));
    json_array_append_new(s->parts, json_string(why_partial(document)));
    size_t i, left_out = 0;
    const json_t *entry;
    json_array_foreach(json_object_get(document, "benchmarks"), i, entry) {
        json_t *result = read_result(document, entry);
        const char *why = place(s, result);
        if (why && ++left_out <= MOST_COMPLAINTS)
            complain("%s: benchmark %zu is left out: %s", path, i + 1, why);
        json_decref(result);
    }
    if (left_out > MOST_COMPLAINTS) complain("%s: %zu are left out in all", path, left_out);
    s->is_incomplete |= left_out > 0;
    name_columns(s);
}

bool sheet_read(sheet *s, char *const *paths, int count) {
    for (int i = 0; i < count; i++) {
        json_t *document = read_document(paths[i]);
        int earlier_columns = s->column_count;
        sheet_add(s, paths[i], document);
        if (document && s->column_count == earlier_columns) complain("%s has no results", paths[i]);
        s->is_incomplete |= s->column_count == earlier_columns;
        json_decref(document);
    }
    return s->column_count || complain("there is nothing to show");
}

static bool can_join(const sheet *s, int a, int b) {
    const json_t *x = s->columns[a].first, *y = s->columns[b].first;
    bool can = same_text(x, y, "backend");
    for (const char *const *fact = facts; *fact; fact++) can &= same_text(x, y, *fact);
    const char *name;
    json_t *row;
    json_object_foreach(s->rows, name, row) {
        if (!can || (result_in(row, a) && result_in(row, b))) return false;
    }
    return true;
}

static void join(sheet *s, int into, int from) {
    const char *name;
    json_t *row;
    json_object_foreach(s->rows, name, row) {
        if (result_in(row, from))
            json_array_set(row, (size_t)into, json_array_get(row, (size_t)from));
        json_array_remove(row, (size_t)from);
    }
    json_decref(s->columns[from].title);
    s->column_count--;
    for (int c = from; c < s->column_count; c++) s->columns[c] = s->columns[c + 1];
}

void sheet_join_columns(sheet *s) {
    for (int a = 0; a < s->column_count; a++)
        for (int b = a + 1; b < s->column_count; b++)
            if (can_join(s, a, b)) join(s, a, b--);
    name_columns(s);
}

void describe_columns(const sheet *s, json_t *grid) {
    for (size_t i = 0; json_array_size(s->files) > 1 && i < json_array_size(s->files); i++)
        grid_note(grid, "[%zu] is %s", i + 1, text_in(s->files, i));
    for (size_t i = 0; i < json_array_size(s->files); i++)
        if (*text_in(s->parts, i))
            grid_note(grid, "Warning: %s holds only a part of its run (%s)",
                      *text_in(s->files, i) ? text_in(s->files, i) : "this", text_in(s->parts, i));
    for (int c = 0; c < s->column_count; c++) {
        json_t *line = json_sprintf("%s:", column_title(s, c));
        const char *separator = "";
        for (const char *const *fact = facts; *fact; fact++) {
            const char *value = text_at(s->columns[c].first, *fact);
            if (!*value) continue;
            json_t *longer =
                json_sprintf("%s%s %s %s", json_string_value(line), separator, *fact, value);
            json_decref(line);
            line = longer, separator = ";";
        }
        grid_note(grid, "%s", json_string_value(line));
        json_decref(line);
    }
}

void warn_of_differences(const sheet *s, int c, int other, json_t *grid) {
    static const char *const conditions[] = {"device", "driver", "compiler", "method", NULL};
    for (const char *const *key = conditions; *key; key++) {
        const json_t *ours = s->columns[c].first, *theirs = s->columns[other].first;
        /* Two backends have their own drivers and compilers, as everyone expects. */
        if ((!strcmp(*key, "driver") || !strcmp(*key, "compiler")) &&
            !same_text(ours, theirs, "backend"))
            continue;
        if (*text_at(ours, *key) && *text_at(theirs, *key) && !same_text(ours, theirs, *key))
            grid_note(grid, "Warning: the %s of %s is '%s', and that of %s is '%s'", *key,
                      column_title(s, c), text_at(ours, *key), column_title(s, other),
                      text_at(theirs, *key));
    }
}

static bool is_peer_of(const sheet *s, int peer, int c) {
    return s->columns[peer].is_peer &&
           same_text(s->columns[peer].first, s->columns[c].first, "device");
}

int rival_column(const sheet *s, int c) {
    if (s->columns[c].is_peer) return -1;
    for (int peer = 0; peer < s->column_count; peer++)
        if (is_peer_of(s, peer, c)) return peer;
    int first = 0;
    while (s->columns[first].is_peer) first++;
    return first == c ? -1 : first;
}

/* A peer from the result's own file met the device at the same heat, so it goes first. */
static int rival_in(const sheet *s, const json_t *row, int c) {
    const json_t *own_file = json_object_get(result_in(row, c), "file");
    int best = -1;
    bool best_is_own = false;
    for (int peer = 0; !s->columns[c].is_peer && peer < s->column_count; peer++) {
        const json_t *other = result_in(row, peer);
        if (!other || !is_peer_of(s, peer, c)) continue;
        bool is_own = json_equal(json_object_get(other, "file"), own_file);
        if (best < 0 || is_own > best_is_own ||
            (is_own == best_is_own && speed_over(other, result_in(row, best)) > 1))
            best = peer, best_is_own = is_own;
    }
    return best >= 0 ? best : rival_column(s, c);
}

const json_t *rival_result(const sheet *s, const json_t *row, int c) {
    int rival = rival_in(s, row, c);
    return rival < 0 ? NULL : result_in(row, rival);
}

void warn_of_rivals(const sheet *s, int c, json_t *grid) {
    bool is_met[MAX_COLUMNS] = {0};
    const char *name;
    json_t *row;
    json_object_foreach(s->rows, name, row) {
        if (result_in(row, c) && rival_result(s, row, c)) is_met[rival_in(s, row, c)] = true;
    }
    for (int other = 0; other < s->column_count; other++)
        if (is_met[other]) warn_of_differences(s, c, other, grid);
}

const char *rival_title(const sheet *s, int c) {
    int rival = rival_column(s, c);
    return rival < 0 ? "" : s->columns[rival].is_peer ? "the best peer" : column_title(s, rival);
}

double speed_over(const json_t *result, const json_t *rival) {
    return result && rival ? statistic(rival, "median") / statistic(result, "median") : 0;
}
