#include "api/runtime/source.h"

#include "api/runtime/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INCLUDES = 64 };

typedef struct {
    FILE *out;
    const char *target;
    const tern_embedded_file *included[MAX_INCLUDES];
    int count;
} joiner;

static const tern_embedded_file *find_file(const char *name, size_t length) {
    for (const tern_embedded_file *file = tern_embedded_files; file->name; file++)
        if (strlen(file->name) == length && !strncmp(file->name, name, length)) return file;
    return NULL;
}

/* The embedded file that a line includes, if it does. TARGET/ is the target's folder. */
static const tern_embedded_file *included_by(const joiner *j, const char *line) {
    static const char directive[] = "#include \"", of_target[] = "TARGET/";
    if (strncmp(line, directive, strlen(directive)) != 0) return NULL;
    const char *name = line + strlen(directive);
    size_t length = strcspn(name, "\"\n"), skipped = strlen(of_target);
    if (strncmp(name, of_target, skipped) != 0) return find_file(name, length);
    char path[128];
    snprintf(path, sizeof path, "dialect/%s/%.*s", j->target, (int)(length - skipped),
             name + skipped);
    return find_file(path, strlen(path));
}

static void mark_line(FILE *out, int number, const char *name) {
    fprintf(out, "#line %d \"", number);
    for (; *name; name++) fputc(strchr("\"\\\r\n", *name) ? '_' : *name, out);
    fputs("\"\n", out);
}

/* Compilers differ in how they take headers, so includes are put in place here, once each. The
 * #line marks keep their messages pointing at the right file. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than there are files */
static void append(joiner *j, const tern_embedded_file *file) {
    for (int i = 0; i < j->count; i++)
        if (j->included[i] == file) return;
    if (j->count < MAX_INCLUDES) j->included[j->count++] = file;
    mark_line(j->out, 1, file->name);
    int number = 1;
    for (const char *line = file->text; *line; number++) {
        size_t length = strcspn(line, "\n");
        const tern_embedded_file *inner = included_by(j, line);
        if (inner) {
            append(j, inner);
            mark_line(j->out, number + 1, file->name);
        } else {
            fwrite(line, 1, length, j->out);
            fputc('\n', j->out);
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
        fprintf(j->out, "#error no embedded file %s\n", path);
}

tern_status tern_join_source(const char *backend, tern_target target, const tern_variant *variant,
                             const tern_embedded_file *kernel, char **text) {
    size_t size;
    joiner j = {.out = open_memstream(text, &size), .target = tern_target_name(target)};
    if (!j.out) return tern_no_host_memory();
    fprintf(j.out, "#define TK_THREADS %d\n#define TK_SHARED_BYTES %d\n", variant->threads,
            variant->shared_bytes);
    for (int i = 0; i < variant->count; i++)
        fprintf(j.out, "#define %s %" PRId64 "\n", variant->defines[i].name,
                variant->defines[i].value);
    append_named(&j, "dialect/", "types", ".h");
    append_named(&j, "dialect/", backend, ".h");
    append_named(&j, "dialect/", j.target, "/target.h");
    append_named(&j, "dialect/", "language", ".h");
    if (kernel)
        append(&j, kernel);
    else
        append_named(&j, "", variant->entry, ".tk");
    bool failed = ferror(j.out);
    if (!fclose(j.out) && !failed && *text) return TERN_OK;
    free(*text);
    return tern_no_host_memory();
}
