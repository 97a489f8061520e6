#include "api/runtime/source.h"

#include "api/runtime/hash.h"
#include "api/runtime/signature.h"
#include "api/runtime/target.h"
#include "api/runtime/vendor_names.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Not a memory stream: glibc's drops what it has no room for, and reports no error. */
typedef struct {
    char *text; /* NULL: only measure */
    size_t length;
    const char *language;
    const tern_variant *variant;
    const tern_embedded_file *users;
    const tern_embedded_file *included[TERN_MAX_EMBEDDED_FILES + TERN_MAX_FRAGMENTS];
    int count;
} joiner;

static const tern_embedded_file *find_file(const char *name, size_t length) {
    for (const tern_embedded_file *file = tern_embedded_files; file->name; file++)
        if (strlen(file->name) == length && !strncmp(file->name, name, length)) return file;
    return NULL;
}

/* The embedded file that a line includes, if it does. */
static const tern_embedded_file *included_by(const joiner *j, const char *line) {
    static const char directive[] = "#include \"", datapath[] = "DATAPATH\"";
    if (strncmp(line, directive, strlen(directive)) != 0) return NULL;
    const char *name = line + strlen(directive);
    for (int i = 0; i < j->variant->fragment_count; i++) {
        const tern_embedded_file *fragment = &j->variant->fragments[i];
        size_t length = strlen(fragment->name);
        if (!strncmp(name, fragment->name, length) && name[length] == '"') return fragment;
    }
    if (strncmp(name, datapath, strlen(datapath)) != 0)
        return find_file(name, strcspn(name, "\"\n"));
    char path[128];
    snprintf(path, sizeof path, "targets/%s",
             j->variant->datapath ? j->variant->datapath : "no_tiles.h");
    return find_file(path, strlen(path));
}

static void put_bytes(joiner *j, const char *bytes, size_t count) {
    if (j->text) memcpy(j->text + j->length, bytes, count);
    j->length += count;
}

/* For short lines. */
TERN_PRINTF(2) static void put(joiner *j, const char *format, ...) {
    char line[256];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    put_bytes(j, line, strlen(line));
}

static void mark_line(joiner *j, int number, const char *name) {
    put(j, "#line %d \"", number);
    for (; *name; name++) put_bytes(j, strchr("\"\\\r\n", *name) ? "_" : name, 1);
    put(j, "\"\n");
}

/* With vendors' names changed. In `#ifndef max`, a function's name stands without a call. */
static void put_users_line(joiner *j, const char *line, size_t length) {
    const char *start = line + strspn(line, " \t");
    bool names_macros = !strncmp(start, "#ifdef", 6) || !strncmp(start, "#ifndef", 7) ||
                        !strncmp(start, "#undef", 6);
    for (const char *at = line, *end; at < line + length; at = end) {
        size_t word = strspn(at, TERN_NAME_CHARACTERS);
        end = at + (word ? word : 1);
        put_bytes(j, at, (size_t)(end - at));
        if (word && (strncmp(at, j->variant->entry, word) != 0 || j->variant->entry[word]) &&
            tern_is_vendor_name(at, word, names_macros || end[strspn(end, " \t\r\n")] == '('))
            put(j, TERN_VENDOR_SUFFIX);
    }
}

/* Compilers differ in how they take headers, so includes are put in place here, once each. The
 * #line marks keep their messages pointing at the right file. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than there are files */
static void append(joiner *j, const tern_embedded_file *file) {
    for (int i = 0; i < j->count; i++)
        if (j->included[i] == file) return;
    j->included[j->count++] = file;
    mark_line(j, 1, file->name);
    bool is_users = file == j->users;
    for (int i = 0; i < j->variant->fragment_count; i++)
        is_users |= file == &j->variant->fragments[i];
    int number = 1;
    for (const char *line = file->text; *line; number++) {
        size_t length = strcspn(line, "\n");
        const tern_embedded_file *inner = included_by(j, line);
        if (inner) {
            append(j, inner);
            mark_line(j, number + 1, file->name);
        } else {
            (is_users ? put_users_line : put_bytes)(j, line, length);
            put_bytes(j, "\n", 1);
        }
        line += length + (line[length] != 0);
    }
}

static void append_named(joiner *j, const char *before, const char *name, const char *after) {
    char path[128];
    snprintf(path, sizeof path, "%s%s%s", before, name, after);
    const tern_embedded_file *file = find_file(path, strlen(path));
    if (file)
        append(j, file);
    else
        put(j, "#error no embedded file %s\n", path);
}

/* A kernel's file is named after it, in its family's folder. */
static void append_kernel(joiner *j, const char *entry) {
    char name[128];
    snprintf(name, sizeof name, "/%s.tk", entry);
    const tern_embedded_file *file = tern_embedded_files;
    while (file->name && !strstr(file->name, name)) file++;
    if (file->name)
        append(j, file);
    else
        put(j, "#error no embedded file ends in %s\n", name);
}

static void join(joiner *j, const char *backend, const tern_variant *variant,
                 const tern_embedded_file *kernel) {
    j->length = 0, j->count = 0;
    put(j, "#define TK_THREADS %d\n#define TK_SHARED_BYTES %d\n", variant->threads,
        variant->shared_bytes);
    for (int i = 0; i < variant->count; i++)
        put(j, "#define %s %" PRId64 "\n", variant->defines[i].name, variant->defines[i].value);
    append_named(j, "dialect/", backend, ".h");
    append_named(j, "targets/", j->language, "");
    append_named(j, "dialect/", "language", ".h");
    if (!kernel) {
        append_kernel(j, variant->entry);
        return;
    }
    append(j, kernel);
    put(j, "\n#ifdef __cplusplus\n#define TK_SIGNATURE_MARK %#" PRIx64 "\n#define TK_ENTRY ",
        TERN_SIGNATURE_MARK);
    put_bytes(j, variant->entry, strlen(variant->entry));
    put(j, "\n");
    append_named(j, "dialect/", "signature", ".h");
    put(j, "#endif\n");
}

tern_status tern_join_source(const char *backend, const tern_target *target,
                             const tern_variant *variant, const tern_embedded_file *kernel,
                             char **text) {
    joiner j = {.language = target->language, .variant = variant, .users = kernel};
    join(&j, backend, variant, kernel);
    *text = j.text = calloc(j.length + 1, 1);
    if (!j.text) return tern_no_host_memory();
    join(&j, backend, variant, kernel);
    return TERN_OK;
}

void tern_add_fragment(tern_variant *variant, const char *name, const char *text) {
    static const char *const names[TERN_MAX_FRAGMENTS][2] = {
        {"TK_HASH_0", "TK_HASH_1"}, {"TK_HASH_2", "TK_HASH_3"}, {"TK_HASH_4", "TK_HASH_5"}};
    tern_hash hash = tern_hash_bytes((tern_hash){0}, text, strlen(text));
    tern_define_in(variant, names[variant->fragment_count][0], (int64_t)hash.low);
    tern_define_in(variant, names[variant->fragment_count][1], (int64_t)hash.high);
    variant->fragments[variant->fragment_count++] = (tern_embedded_file){name, text};
}
