#include "bench/cli/output.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/replace.h"

bool complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fputs("tern-bench: ", stderr);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): misfires on a file built twice */
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

static bool cannot_write(const char *path) {
    return complain("cannot write %s: %s", path, strerror(errno));
}

bool write_file(output to, printer *print, const json_t *what) {
    if (!to.path) return true;
    draft d;
    bool is_open = draft_file(&d, to.path);
    d.like = to.like;
    if (is_open) print(d.stream, what);
    bool is_written = is_open && draft_commit(&d);
    draft_close(&d);
    return is_written || cannot_write(to.path);
}

static void name_part(const char *path, char part[PATH_MAX]) {
    const char *name = basename(path), *extension = strrchr(name, '.');
    if (!extension || extension == name) extension = strchr(name, 0);
    format_path(part, "%.*s.partial%s", (int)(extension - path), path, extension);
}

bool run_file_open(run_file *file, const char *path) {
    *file = (run_file){.path = path};
    if (!path) return true;
    if (!can_replace_file(path)) return cannot_write(path);
    if ((file->is_stream = is_stream(path))) return true;
    struct stat old;
    file->has_old = !stat(path, &old) && old.st_size;
    name_part(path, file->part);
    return !file->has_old || can_replace_file(file->part) || cannot_write(file->part);
}

output run_file_output(const run_file *file, bool is_whole, bool is_last) {
    if (file->is_stream) return (output){.path = is_last ? file->path : NULL};
    if (is_whole || !file->has_old) return (output){.path = file->path};
    return (output){file->part, .like = file->path};
}

void run_file_remove_part(const run_file *file) {
    if (file->has_old) unlink(file->part);
}
