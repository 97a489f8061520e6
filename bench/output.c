#include "bench/output.h"

#include <errno.h>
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
    if (old && access(path, W_OK)) return false;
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
