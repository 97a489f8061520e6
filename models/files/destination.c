#include "models/files/destination.h"

#include "models/files/checkpoint.h"
#include "models/files/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const lm_companion_files[] = {"generation_config.json",
                                          "tokenizer.json",
                                          "tokenizer_config.json",
                                          "tokenizer.model",
                                          "special_tokens_map.json",
                                          "added_tokens.json",
                                          "vocab.json",
                                          "merges.txt",
                                          "tekken.json",
                                          "chat_template.jinja",
                                          "chat_template.json",
                                          NULL};

static bool is_weights_file(const char *name) {
    return !strcmp(name, "model.safetensors") || !strcmp(name, "model.safetensors.index.json") ||
           !fnmatch("model-*-of-*.safetensors", name, 0);
}

static bool is_checkpoint_file(DIR *folder, const char *name) {
    struct stat facts;
    if (fstatat(dirfd(folder), name, &facts, AT_SYMLINK_NOFOLLOW) || S_ISDIR(facts.st_mode))
        return false;
    for (const char *const *companion = lm_companion_files; *companion; companion++)
        if (!strcmp(name, *companion)) return true;
    return !strcmp(name, "config.json") || is_weights_file(name);
}

static const char *next_name(DIR *folder) {
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

static void check_contents(lm_work *work, const char *path) {
    DIR *folder = opendir(path);
    if (!folder) {
        lm_fail_with_errno(work, "save to", path);
        return;
    }
    bool is_empty = true, has_weights = false;
    for (const char *name; (name = next_name(folder));) {
        if (!is_checkpoint_file(folder, name))
            LM_REFUSE(work,
                      "cannot save to %s: it holds %s, which would be lost; choose a new folder",
                      path, name);
        is_empty = false;
        has_weights = has_weights || is_weights_file(name);
    }
    closedir(folder);
    if (!is_empty && !has_weights)
        LM_REFUSE(work, "cannot save to %s: it is neither empty nor a checkpoint", path);
}

/* Anything else that has appeared in it stays, and so then does the folder. */
static void remove_checkpoint(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) return;
    for (const char *name; (name = next_name(folder));)
        if (is_checkpoint_file(folder, name)) unlinkat(dirfd(folder), name, 0);
    closedir(folder);
    rmdir(path);
}

static const char *parent_of(lm_work *work, const char *path) {
    return dirname(lm_format(work, "%s", path));
}

/* A path whose last part is the folder's own name, and not a link, a dot or a slash. */
static const char *resolve(lm_work *work, const char *folder) {
    char *resolved = lm_allocate(work, PATH_MAX, 1);
    if (realpath(folder, resolved)) return resolved;
    if (errno == ENOENT && *folder && realpath(parent_of(work, folder), resolved))
        return lm_path_in(work, resolved, basename(lm_format(work, "%s", folder)));
    lm_fail_with_errno(work, "save to", folder);
    return folder;
}

static bool is_mount_point(lm_work *work, const char *path) {
    struct stat own, parent;
    return !stat(path, &own) && !stat(parent_of(work, path), &parent) &&
           own.st_dev != parent.st_dev;
}

static const char *unused_sibling(lm_work *work, const char *path, const char *label) {
    for (int number = 1;; number++) {
        const char *sibling = lm_format(work, "%s.%s-%d-%d", path, label, (int)getpid(), number);
        if (!lm_path_exists(sibling)) return sibling;
    }
}

lm_draft lm_start_draft(lm_work *work, const char *folder) {
    lm_draft draft = {.destination = resolve(work, folder)};
    if (work->status) return draft;
    const char *path = unused_sibling(work, draft.destination, "saving");
    if (mkdir(path, 0777))
        lm_fail_with_errno(work, "save to", folder);
    else
        draft.path = path;
    /* A private checkpoint stays private. */
    struct stat old;
    if (draft.path && !stat(draft.destination, &old) &&
        chmod(path, (old.st_mode & ALLPERMS) | S_IRWXU) && errno != EPERM && errno != ENOTSUP)
        lm_fail_with_errno(work, "set the permissions of", path);
    return draft;
}

static void check_replaceable(lm_work *work, const char *path) {
    if (lm_path_exists(path)) check_contents(work, path);
    if (is_mount_point(work, path))
        LM_REFUSE(work, "cannot save to %s: a mount point cannot be replaced; name a folder in it",
                  path);
}

/* Trying is the one sure test of a place. */
void lm_check_destination(lm_work *work, const char *folder) {
    check_replaceable(work, resolve(work, folder));
    lm_draft draft = lm_start_draft(work, folder);
    if (draft.path) rmdir(draft.path);
}

static void sync_folder(lm_work *work, const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY);
    /* EINVAL comes from file systems that have no such thing to do. */
    if (folder < 0 || (fsync(folder) && errno != EINVAL)) lm_fail_with_errno(work, "sync", path);
    if (folder >= 0) close(folder);
}

/* Gives the path that the old checkpoint now has, or NULL with errno set. */
static const char *swap(lm_work *work, const lm_draft *draft) {
    if (!renameat2(AT_FDCWD, draft->path, AT_FDCWD, draft->destination, RENAME_EXCHANGE))
        return draft->path;
    /* NFS and others cannot exchange. A crash between these two steps leaves both folders whole. */
    const char *aside = unused_sibling(work, draft->destination, "previous");
    if (rename(draft->destination, aside)) return NULL;
    if (!rename(draft->path, draft->destination)) return aside;
    int cause = errno;
    if (rename(aside, draft->destination))
        LM_REFUSE(work, "cannot replace %s: %s; the old checkpoint is in %s", draft->destination,
                  strerror(cause), aside);
    errno = cause;
    return NULL;
}

/* Gives the path that an old checkpoint now has, if there was one. */
static const char *place(lm_work *work, const lm_draft *draft) {
    check_replaceable(work, draft->destination);
    if (work->status) return NULL;
    const char *old = NULL;
    bool is_placed = lm_path_exists(draft->destination) ? (old = swap(work, draft)) != NULL
                                                        : !rename(draft->path, draft->destination);
    if (!is_placed) lm_fail_with_errno(work, "save to", draft->destination);
    return old;
}

void lm_finish_draft(lm_work *work, const lm_draft *draft) {
    if (!draft->path) return;
    sync_folder(work, draft->path);
    if (work->status) {
        remove_checkpoint(draft->path);
        return;
    }
    const char *old = place(work, draft);
    if (work->status) {
        lm_add_to_failure(work, lm_format(work, "the new checkpoint is in %s", draft->path));
        return;
    }
    sync_folder(work, parent_of(work, draft->destination));
    if (old && !work->status) remove_checkpoint(old);
}
