#include "models/tool/outputs.h"

#include <dirent.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "models/files/checkpoint.h"
#include "models/files/io.h"

enum { PLACE_SIZE = 2 * PATH_MAX };

/* The absolute path, without links, of something that may not exist yet. */
static bool find_place(const char *path, char place[PLACE_SIZE]) {
    char for_folder[PATH_MAX], for_name[PATH_MAX], folder[PATH_MAX];
    if (realpath(path, place)) return true;
    snprintf(for_folder, PATH_MAX, "%s", path);
    snprintf(for_name, PATH_MAX, "%s", path);
    return realpath(dirname(for_folder), folder) &&
           snprintf(place, PLACE_SIZE, "%s/%s", folder, basename(for_name)) < PLACE_SIZE;
}

static bool is_at_or_under(const char *place, const char *top) {
    size_t length = strlen(top);
    return !strncmp(place, top, length) && (!place[length] || place[length] == '/');
}

static void keep_apart(lm_work *work, const char *flag, const char *output, const char *other) {
    char a[PLACE_SIZE], b[PLACE_SIZE];
    if (output && other && find_place(output, a) && find_place(other, b) && is_at_or_under(b, a))
        LM_REFUSE(work, "%s would overwrite %s", flag, other);
}

/* Earlier logits may lie among them. */
static void keep_logits_from_model_files(lm_work *work, const options *o) {
    DIR *folder = opendir(o->folder);
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && fnmatch("*.npy", entry->d_name, 0) != 0)
            keep_apart(work, "--logits", o->logits, lm_path_in(work, o->folder, entry->d_name));
    closedir(folder);
}

void check_outputs(lm_work *work, const options *o) {
    keep_apart(work, "--logits", o->logits, o->tokens);
    if (o->logits) keep_logits_from_model_files(work, o);
    keep_apart(work, "--gradients", o->gradients, o->folder);
    keep_apart(work, "--out", o->out, o->gradients);
    if (o->out) lm_check_destination(work, o->out);
    if (o->gradients) lm_check_destination(work, o->gradients);
    if (o->out || o->gradients) lm_check_source(work, o->folder);
}
