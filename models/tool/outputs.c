#include "models/tool/outputs.h"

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

static void keep_apart(lm_work *work, const char *flag, const char *output, const char *other) {
    char a[PLACE_SIZE], b[PLACE_SIZE];
    if (output && other && find_place(output, a) && find_place(other, b) && !strcmp(a, b))
        LM_REFUSE(work, "%s would overwrite %s", flag, other);
}

void check_outputs(lm_work *work, const options *o) {
    keep_apart(work, "--logits", o->logits, o->tokens);
    keep_apart(work, "--gradients", o->gradients, o->folder);
    keep_apart(work, "--out", o->out, o->gradients);
    if (o->out) lm_check_destination(work, o->out);
    if (o->gradients) lm_check_destination(work, o->gradients);
}
