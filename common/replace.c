#include "common/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/permissions.h"

/* What a holder may have in it. */
#define LOCK "lock"
#define NEW "new"
#define OLD "old"

static int open_folder(int parent, const char *name) {
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* A file, or a folder of files. A folder in that is somebody else's, and stays. */
static void remove_entry(int holder, const char *name) {
    if (!unlinkat(holder, name, 0)) return;
    int descriptor = open_folder(holder, name);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder) return;
    for (const char *file; (file = next_name(folder));) unlinkat(descriptor, file, 0);
    closedir(folder);
    unlinkat(holder, name, AT_REMOVEDIR);
}

/* With both an old and a new one it is halfway through swap(), which is undone first. */
static void empty_holder(int holder, const char *destination) {
    bool is_halfway = !faccessat(holder, OLD, F_OK, 0) && !faccessat(holder, NEW, F_OK, 0);
    if (is_halfway && renameat(holder, OLD, AT_FDCWD, destination)) return;
    remove_entry(holder, OLD);
    remove_entry(holder, NEW);
    unlinkat(holder, LOCK, 0);
}

static void remove_if_abandoned(int parent, const char *name, const char *destination) {
    int holder = open_folder(parent, name);
    if (holder < 0) return;
    struct stat facts;
    if (!fstat(holder, &facts) && facts.st_uid == geteuid()) {
        int lock = openat(holder, LOCK, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
        if (lock >= 0 && !flock(lock, LOCK_EX | LOCK_NB)) empty_holder(holder, destination);
        if (lock >= 0) close(lock);
        unlinkat(parent, name, AT_REMOVEDIR);
    }
    close(holder);
}

static void tidy(const char *parent, const char *prefix, const char *destination) {
    DIR *folder = opendir(parent);
    if (!folder) return;
    for (const char *name; (name = next_name(folder));)
        if (!strncmp(name, prefix, strlen(prefix)))
            remove_if_abandoned(dirfd(folder), name, destination);
    closedir(folder);
}

/* Until it is locked, another run may take it for litter. Then errno is ENOENT. */
static bool make_holder(draft *d, const char *parent, const char *prefix) {
    char holder[PATH_MAX], lock[PATH_MAX];
    if (!format_path(holder, "%s/%sXXXXXX", parent, prefix) || !mkdtemp(holder)) return false;
    memcpy(d->holder, holder, sizeof holder);
    if (!format_path(lock, "%s/" LOCK, holder)) return false;
    if (d->lock >= 0) close(d->lock);
    d->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (d->lock < 0) return false;
    /* On a file system with no locks, nobody else gets one either. */
    (void)TEMP_FAILURE_RETRY(flock(d->lock, LOCK_EX));
    return !access(lock, F_OK) && format_path(d->path, "%s/" NEW, holder);
}

static bool begin(draft *d) {
    enum { TRIES = 8 };
    char room[PATH_MAX], prefix[PATH_MAX];
    const char *parent = folder_of(d->destination, room);
    format_path(prefix, "%.200s.tern-saving-", strrchr(d->destination, '/') + 1);
    tidy(parent, prefix, d->destination);
    if (access(d->destination, W_OK) && errno != ENOENT) return false; /* a rename wouldn't ask */
    for (int tries = 1; !make_holder(d, parent, prefix); tries++)
        if (errno != ENOENT || tries == TRIES) return false;
    return true;
}

/* A descriptor is shared, since opening its file anew would cut short what is there. */
static FILE *open_stream(const char *place) {
    int descriptor = descriptor_at(place);
    fflush(stdout);
    if (descriptor < 0) return fopen(place, "we");
    descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    return descriptor < 0 ? NULL : fdopen(descriptor, "w");
}

bool draft_file(draft *d, const char *path) {
    *d = (draft){.lock = -1};
    if (!follow_links(path, d->destination)) return false;
    struct stat old;
    if (path[strlen(path) - 1] == '/' || (!stat(path, &old) && S_ISDIR(old.st_mode)))
        errno = EISDIR;
    else if (is_stream(path))
        d->stream = open_stream(d->destination);
    else if (begin(d))
        d->stream = fopen(d->path, "wxe");
    return d->stream;
}

bool draft_folder(draft *d, const char *path) {
    *d = (draft){.lock = -1};
    return follow_links(path, d->destination) && begin(d) && !mkdir(d->path, 0777);
}

static bool sync_folder(const char *path) {
    int folder = open_folder(AT_FDCWD, path);
    if (folder < 0) return errno == EACCES;
    bool ok = !fsync(folder) || errno == EINVAL; /* from file systems that need none */
    close(folder);
    return ok;
}

static bool finish_writing(draft *d) {
    FILE *stream = d->stream;
    if (!stream) return sync_folder(d->path);
    if (ferror(stream) || fflush(stream) || (*d->holder && fsync(fileno(stream)))) return false;
    d->stream = NULL;
    return !fclose(stream);
}

/* For a folder that isn't empty. NFS and others can't exchange two, and take two steps. */
static bool swap(const draft *d) {
    char old[PATH_MAX];
    if (!renameat2(AT_FDCWD, d->path, AT_FDCWD, d->destination, RENAME_EXCHANGE)) return true;
    if (!format_path(old, "%s/" OLD, d->holder) || rename(d->destination, old)) return false;
    if (!rename(d->path, d->destination)) return true;
    int cause = errno;
    rename(old, d->destination);
    errno = cause;
    return false;
}

bool draft_commit(draft *d) {
    if (!finish_writing(d)) return false;
    if (!*d->holder) return true;
    bool is_new = access(d->destination, F_OK);
    if (!inherit_permissions(d->path, is_new && d->like ? d->like : d->destination)) return false;
    if (rename(d->path, d->destination) && !((errno == ENOTEMPTY || errno == EEXIST) && swap(d)))
        return false;
    char room[PATH_MAX];
    return sync_folder(folder_of(d->destination, room));
}

bool draft_rescue(draft *d) {
    char beside[PATH_MAX];
    if (!format_path(beside, "%s.rescued-XXXXXX", d->destination) || access(d->path, F_OK) ||
        !mkdtemp(beside))
        return false;
    /* It takes the place of that folder, so it is private. */
    memcpy(d->destination, beside, sizeof beside);
    return draft_commit(d);
}

void draft_close(draft *d) {
    int cause = errno;
    if (d->stream) fclose(d->stream);
    int holder = *d->holder ? open_folder(AT_FDCWD, d->holder) : -1;
    if (holder >= 0) {
        empty_holder(holder, d->destination);
        close(holder);
    }
    if (d->lock >= 0) close(d->lock); /* first, since NFS keeps an open file in its folder */
    if (holder >= 0) rmdir(d->holder);
    errno = cause;
}

bool can_replace_file(const char *path) {
    if (is_stream(path)) return !access(path, W_OK); /* opening a pipe would wait for its reader */
    draft d;
    bool can = draft_file(&d, path);
    draft_close(&d);
    return can;
}
