#include "models/files/destination.h"

#include "models/files/checkpoint.h"
#include "models/files/training_state.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

static bool is_weights_name(const char *name) {
    return !strcmp(name, "model.safetensors") || !strcmp(name, "model.safetensors.index.json") ||
           !fnmatch("model-*-of-*.safetensors", name, 0);
}

static bool is_checkpoint_name(const char *name) {
    for (int i = 0; i < LM_COMPANION_COUNT; i++)
        if (!strcmp(name, lm_companion_names[i])) return true;
    return !strcmp(name, "config.json") || !strcmp(name, LM_TRAINING_STATE) ||
           is_weights_name(name);
}

static bool is_any_weights_name(const char *name) {
    return !fnmatch("*.safetensors", name, 0) || !fnmatch("pytorch_model*.bin", name, 0);
}

bool lm_holds_model(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) return false;
    const char *name = next_name(folder);
    while (name && !is_any_weights_name(name)) name = next_name(folder);
    bool holds = name;
    closedir(folder);
    return holds;
}

static bool names_model_file(const char *path) {
    char room[PATH_MAX];
    const char *name = basename(path);
    return is_any_weights_name(name) ||
           (is_checkpoint_name(name) && lm_holds_model(folder_of(path, room)));
}

/* In the hub's cache only the link has a telling name. */
bool lm_is_model_file(const char *path) {
    char place[PATH_MAX];
    return !access(path, F_OK) &&
           (names_model_file(path) || (follow_links(path, place) && names_model_file(place)));
}

/* Trying is the one sure test of a place. */
lm_destination lm_find_destination(lm_work *work, const char *folder, bool overwrites) {
    draft probe;
    if (!draft_folder(&probe, folder)) lm_fail_with_errno(work, "save to", folder);
    draft_close(&probe);
    return (lm_destination){
        .name = folder, .path = lm_format(work, "%s", probe.destination), .overwrites = overwrites};
}

void lm_claim_destination(lm_destination *to) {
    if (stat(to->path, &to->claimed)) to->claimed = (struct stat){0};
}

static bool may_replace(const lm_destination *to) {
    struct stat now;
    return to->overwrites || (!stat(to->path, &now) && now.st_dev == to->claimed.st_dev &&
                              now.st_ino == to->claimed.st_ino);
}

static bool is_checkpoint_file(DIR *folder, const char *name) {
    struct stat facts;
    return is_checkpoint_name(name) && !fstatat(dirfd(folder), name, &facts, AT_SYMLINK_NOFOLLOW) &&
           !S_ISDIR(facts.st_mode);
}

static void check_contents(lm_work *work, const lm_destination *to) {
    DIR *folder = opendir(to->path);
    if (!folder) {
        lm_fail_with_errno(work, "save to", to->name);
        return;
    }
    bool is_empty = true, has_weights = false;
    for (const char *name; (name = next_name(folder));) {
        if (!is_checkpoint_file(folder, name))
            LM_REFUSE(work,
                      "cannot save to %s: it holds %s, which would be lost; choose a new folder",
                      to->name, name);
        is_empty = false;
        has_weights = has_weights || is_weights_name(name);
    }
    closedir(folder);
    if (!is_empty && !has_weights)
        LM_REFUSE(work, "cannot save to %s: it is neither empty nor a checkpoint", to->name);
    bool has_run = lm_path_exists(lm_path_in(work, to->path, LM_TRAINING_STATE));
    if (!is_empty && !may_replace(to))
        LM_REFUSE(work, "cannot save to %s: it holds a model, which only --overwrite replaces%s",
                  to->name, has_run ? "; --resume goes on from its run" : "");
}

static bool is_mount_point(const char *path) {
    char room[PATH_MAX];
    struct stat own, parent;
    return !stat(path, &own) && !stat(folder_of(path, room), &parent) &&
           own.st_dev != parent.st_dev;
}

void lm_check_destination(lm_work *work, const lm_destination *to) {
    if (work->status || !lm_path_exists(to->path)) return;
    check_contents(work, to);
    if (is_mount_point(to->path))
        LM_REFUSE(work, "cannot save to %s: a mount point cannot be replaced; name a folder in it",
                  to->name);
}

void lm_begin_save(lm_work *work, draft *d, const lm_destination *to) {
    if (!draft_folder(d, to->path)) lm_fail_with_errno(work, "save to", to->name);
}

static void rescue(lm_work *work, draft *d) {
    if (draft_rescue(d))
        lm_add_to_failure(work, lm_format(work, "the new checkpoint is in %s", d->destination));
}

void lm_end_save(lm_work *work, draft *d, lm_destination *to) {
    if (!work->status) {
        lm_check_destination(work, to);
        if (!work->status && !draft_commit(d)) lm_fail_with_errno(work, "save to", to->name);
        if (work->status)
            rescue(work, d);
        else
            lm_claim_destination(to);
    }
    draft_close(d);
}

void lm_end_save_beside(lm_work *work, draft *d, const char *reason) {
    if (!work->status) {
        lm_fail(work, TERN_ERROR_DEVICE_DATA, "%s", reason);
        rescue(work, d);
    }
    draft_close(d);
}
