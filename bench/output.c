#include "bench/output.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

static bool print_to(const char *path, const char *mode, printer *print, const json_t *what) {
    FILE *out = fopen(path, mode);
    if (!out) return false;
    print(out, what);
    bool has_failed = ferror(out);
    return fclose(out) == 0 && !has_failed;
}

static bool replace(const char *path, const struct stat *old, printer *print, const json_t *what) {
    char draft[PATH_MAX + 32];
    snprintf(draft, sizeof draft, "%s.%d.new", path, (int)getpid());
    if (old && access(path, W_OK)) return false; /* a rename would get round it */
    if (print_to(draft, "wx", print, what) && !(old && chmod(draft, old->st_mode)) &&
        !rename(draft, path))
        return true;
    int error = errno;
    remove(draft);
    errno = error;
    return false;
}

bool write_file(const char *path, printer *print, const json_t *what) {
    if (!path) return true;
    struct stat old;
    bool exists = !lstat(path, &old);
    /* A link, a pipe or a device must stay what it is. */
    bool written = exists && !S_ISREG(old.st_mode)
                       ? print_to(path, "w", print, what)
                       : replace(path, exists ? &old : NULL, print, what);
    return written || complain("cannot write %s: %s", path, strerror(errno));
}

static const char *folder_of(const char *path, char room[PATH_MAX]) {
    snprintf(room, PATH_MAX, "%s", path);
    return dirname(room);
}

bool can_write(const char *path) {
    if (!path) return true;
    char room[PATH_MAX];
    struct stat old;
    bool exists = !lstat(path, &old), is_replaced = !exists || S_ISREG(old.st_mode);
    if (!stat(path, &old) && S_ISDIR(old.st_mode))
        return complain("cannot write %s: it is a folder", path);
    bool is_refused = (access(path, W_OK) && errno != ENOENT) ||
                      (is_replaced && access(folder_of(path, room), W_OK | X_OK));
    return !is_refused || complain("cannot write %s: %s", path, strerror(errno));
}

static const char *last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool is_same_file(const char *a, const char *b) {
    if (!a || !b) return false;
    struct stat x, y;
    char room[PATH_MAX];
    bool are_comparable = !stat(a, &x) && !stat(b, &y)
                              ? S_ISREG(x.st_mode)
                              : !strcmp(last_part(a), last_part(b)) &&
                                    !stat(folder_of(a, room), &x) && !stat(folder_of(b, room), &y);
    return are_comparable && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}
