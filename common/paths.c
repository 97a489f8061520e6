#include "common/paths.h"

#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

bool format_path(char path[PATH_MAX], const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool fits = vsnprintf(path, PATH_MAX, format, arguments) < PATH_MAX;
    va_end(arguments);
    if (!fits) errno = ENAMETOOLONG;
    return fits;
}

const char *folder_of(const char *path, char room[PATH_MAX]) {
    format_path(room, "%s", path);
    return dirname(room);
}

int descriptor_at(const char *place) {
    char own[PATH_MAX], room[PATH_MAX], *rest;
    if (!realpath("/proc/self/fd", own) || strcmp(folder_of(place, room), own) != 0) return -1;
    long number = strtol(strrchr(place, '/') + 1, &rest, 10);
    return *rest || number > INT_MAX ? -1 : (int)number;
}

bool follow_links(const char *path, char place[PATH_MAX]) {
    struct stat facts;
    bool exists = !stat(path, &facts);
    if (!exists && (errno != ENOENT || !*path)) return false;
    if (exists && S_ISDIR(facts.st_mode)) return realpath(path, place);

    /* realpath would refuse a link whose target is yet to be made. */
    char next[PATH_MAX], room[PATH_MAX], folder[PATH_MAX];
    if (!format_path(next, "%s", path)) return false;
    for (int links = 0; links < MOST_LINKS; links++) {
        if (!realpath(folder_of(next, room), folder) ||
            !format_path(place, "%s/%s", folder[1] ? folder : "", basename(next)))
            return false;
        ssize_t length = readlink(place, room, PATH_MAX - 1);
        if (length < 0 || descriptor_at(place) >= 0) return true;
        room[length] = 0;
        if (!format_path(next, "%s/%s", *room == '/' ? "" : folder, room)) return false;
    }
    errno = ELOOP;
    return false;
}

bool is_stream(const char *path) {
    struct stat facts;
    char place[PATH_MAX];
    if (stat(path, &facts) || S_ISDIR(facts.st_mode)) return false;
    return !S_ISREG(facts.st_mode) || (follow_links(path, place) && descriptor_at(place) >= 0);
}

bool is_same_place(const char *a, const char *b) {
    if (!a || !b) return false;
    struct stat x, y;
    if (!stat(a, &x) && !stat(b, &y))
        return (S_ISREG(x.st_mode) || S_ISDIR(x.st_mode)) && x.st_dev == y.st_dev &&
               x.st_ino == y.st_ino;
    char a_place[PATH_MAX], b_place[PATH_MAX];
    return follow_links(a, a_place) && follow_links(b, b_place) && !strcmp(a_place, b_place);
}

const char *next_name(DIR *folder) {
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}
