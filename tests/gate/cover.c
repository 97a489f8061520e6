#include "tests/gate/cover.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAMES = 80, MAX_VALUES = 8, SIZE_RANGES = 4, MAX_SETTINGS = MAX_NAMES * MAX_VALUES };

typedef struct {
    char name[64];
    long long value;
} define;

/* A variant's defines. A setting is a number for a name together with a value or a range. */
typedef struct {
    variant *variant;
    int count;
    define defines[MAX_NAMES];
    int settings[MAX_NAMES];
} candidate;

/* The variants of one entry. */
typedef struct {
    candidate *candidates;
    size_t count;
    coverage wanted;
    bool is_covered[MAX_SETTINGS][MAX_SETTINGS];
} pool;

static _Noreturn void give_up(const char *why) {
    fprintf(stderr, "cannot choose a cover: %s\n", why);
    exit(EXIT_FAILURE);
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) give_up("out of memory");
    return memory;
}

/* Gives the next line, or NULL if this one isn't such a define. */
static const char *parse_define(const char *line, define *parsed) {
    int value_at = 0;
    char *end;
    if (sscanf(line, "#define %63s %n", parsed->name, &value_at) != 1 || !value_at) return NULL;
    parsed->value = strtoll(line + value_at, &end, 10);
    return end > line + value_at && *end == '\n' ? end + 1 : NULL;
}

size_t defines_length(const char *text) {
    const char *end = text;
    define ignored;
    for (const char *next; (next = parse_define(end, &ignored));) end = next;
    return (size_t)(end - text);
}

static bool ends_in(const char *name, const char *end) {
    return strlen(name) >= strlen(end) && !strcmp(name + strlen(name) - strlen(end), end);
}

/* Places and sizes in shared memory follow from the other defines. */
static void read_defines(candidate *c) {
    define parsed;
    for (const char *line = c->variant->text; (line = parse_define(line, &parsed));) {
        if (ends_in(parsed.name, "_AT") || ends_in(parsed.name, "_BYTES")) continue;
        if (c->count == MAX_NAMES) give_up("a variant has too many defines");
        c->settings[c->count] = -1;
        c->defines[c->count++] = parsed;
    }
}

typedef struct {
    long long value;
    int *setting;
} use;

static int by_value(const void *a, const void *b) {
    long long x = ((const use *)a)->value, y = ((const use *)b)->value;
    return (x > y) - (x < y);
}

/* Gives every use of a name its setting, counting from `first`. */
static void number_name(pool *p, const char *name, int first) {
    use *uses = allocate(p->count * MAX_NAMES, sizeof *uses);
    size_t count = 0;
    for (candidate *c = p->candidates; c < p->candidates + p->count; c++)
        for (int i = 0; i < c->count; i++)
            if (!strcmp(c->defines[i].name, name))
                uses[count++] = (use){c->defines[i].value, &c->settings[i]};
    qsort(uses, count, sizeof *uses, by_value);

    int values = 1, rank = 0;
    for (size_t i = 1; i < count; i++) values += uses[i].value != uses[i - 1].value;
    bool is_size = values > (ends_in(name, "HEAD") ? SIZE_RANGES : MAX_VALUES);
    for (size_t i = 0; i < count; i++) {
        rank += i && uses[i].value != uses[i - 1].value;
        *uses[i].setting = first + (is_size ? rank * SIZE_RANGES / values : rank);
    }
    free(uses);
}

static void number_settings(pool *p) {
    int names = 0;
    for (candidate *c = p->candidates; c < p->candidates + p->count; c++)
        for (int i = 0; i < c->count; i++) {
            if (c->settings[i] >= 0) continue;
            if (names == MAX_NAMES) give_up("an entry has too many names");
            number_name(p, c->defines[i].name, names++ * MAX_VALUES);
        }
}

/* A value by itself is paired with itself. */
static int count_new_pairs(const pool *p, const candidate *c) {
    int pairs = 0;
    for (int i = 0; i < c->count; i++)
        for (int j = p->wanted == EACH_PAIR ? 0 : i; j <= i; j++)
            pairs += !p->is_covered[c->settings[i]][c->settings[j]];
    return pairs;
}

static void choose(pool *p, const candidate *c) {
    c->variant->is_chosen = true;
    for (int i = 0; i < c->count; i++)
        for (int j = 0; j < c->count; j++) p->is_covered[c->settings[i]][c->settings[j]] = true;
}

/* NULL once all pairs are covered. */
static const candidate *most_useful(const pool *p) {
    const candidate *best = NULL;
    int most = 0;
    for (const candidate *c = p->candidates; c < p->candidates + p->count; c++) {
        int pairs = count_new_pairs(p, c);
        if (pairs > most) most = pairs, best = c;
    }
    return best;
}

/* `first` is its entry's first variant. */
static void cover_entry(variant *first, coverage wanted) {
    size_t most = 1;
    for (const variant *v = first->next; v; v = v->next) most++;
    pool *p = allocate(1, sizeof *p);
    p->wanted = wanted;
    p->candidates = allocate(most + 1, sizeof *p->candidates); /* and an empty one at the end */
    for (variant *v = first; v; v = v->next)
        if (!strcmp(v->entry, first->entry)) {
            p->candidates[p->count].variant = v;
            read_defines(&p->candidates[p->count++]);
        }
    number_settings(p);

    for (const candidate *c = p->candidates; c->variant; c++)
        if (c->variant->is_tuned) choose(p, c);
    for (const candidate *c; (c = most_useful(p));) choose(p, c);
    free(p->candidates);
    free(p);
}

void choose_cover(variant *variants, coverage wanted) {
    for (variant *v = variants; v; v = v->next) {
        const variant *first = variants;
        while (first != v && strcmp(first->entry, v->entry) != 0) first = first->next;
        if (first == v) cover_entry(v, wanted);
    }
}

long defined_as(const variant *v, const char *name) {
    char line[64];
    int length = snprintf(line, sizeof line, "#define %s ", name);
    const char *found =
        v->text ? memmem(v->text, defines_length(v->text), line, (size_t)length) : NULL;
    return found ? strtol(found + length, NULL, 10) : 0;
}
