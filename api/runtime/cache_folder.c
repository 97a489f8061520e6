#include "api/runtime/cache_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DIGITS = 32, NAME_SIZE = DIGITS + sizeof TERN_ENTRY_SUFFIX, DRAFT_SECONDS = 3600 };

bool tern_is_private(const struct stat *status) {
    return (status->st_uid == geteuid() || status->st_uid == 0) &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

int tern_open_cache_folder(const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || (!fstat(folder, &status) && tern_is_private(&status))) return folder;
    close(folder);
    errno = EPERM;
    return -1;
}

int tern_make_cache_folder(const char *path, mode_t mode, const tern_logger *log) {
    char start[PATH_MAX];
    snprintf(start, sizeof start, "%s/", path);
    for (char *slash = strchr(start + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(start, mode);
        *slash = '/';
    }
    int folder = tern_open_cache_folder(path);
    if (folder < 0)
        tern_log(log, TERN_SAY_ERROR, "ignoring the cache %s: %s", path,
                 errno == EPERM ? "other users can write to it" : strerror(errno));
    return folder;
}

typedef struct {
    char name[NAME_SIZE];
    struct timespec used;
    uint64_t size;
} entry;

typedef struct {
    entry *entries;
    size_t count, room;
    uint64_t size;
} listing;

static void add_entry(listing *list, const char *name, const struct stat *status) {
    if (list->count == list->room) {
        size_t room = 2 * list->room + 256;
        entry *entries = realloc(list->entries, room * sizeof *entries);
        if (!entries) return;
        list->entries = entries, list->room = room;
    }
    entry *e = &list->entries[list->count++];
    memcpy(e->name, name, sizeof e->name);
    e->used = status->st_mtim, e->size = (uint64_t)status->st_size;
    list->size += e->size;
}

static void list_or_remove(int folder, const char *name, listing *list) {
    struct stat status;
    if (strspn(name, "0123456789abcdef") != DIGITS ||
        strncmp(name + DIGITS, TERN_ENTRY_SUFFIX, strlen(TERN_ENTRY_SUFFIX)) != 0 ||
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
        return;
    char after = name[NAME_SIZE - 1];
    if (!after) add_entry(list, name, &status);
    if (after == '.' && status.st_mtime < time(NULL) - DRAFT_SECONDS) unlinkat(folder, name, 0);
}

static int by_use(const void *first, const void *second) {
    struct timespec a = ((const entry *)first)->used, b = ((const entry *)second)->used;
    if (a.tv_sec != b.tv_sec) return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

void tern_trim_cache_folder(int folder, uint64_t limit) {
    int own = openat(folder, ".", O_RDONLY | O_CLOEXEC); /* which closedir takes */
    if (own < 0) return;
    DIR *files = fdopendir(own);
    if (!files) {
        close(own);
        return;
    }
    listing list = {0};
    for (const struct dirent *file = readdir(files); file; file = readdir(files))
        list_or_remove(folder, file->d_name, &list);
    closedir(files);
    if (list.size > limit) qsort(list.entries, list.count, sizeof *list.entries, by_use);
    for (size_t i = 0; i < list.count && list.size > limit; i++) {
        unlinkat(folder, list.entries[i].name, 0);
        list.size -= list.entries[i].size;
    }
    free(list.entries);
}
