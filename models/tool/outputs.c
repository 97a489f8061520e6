#include "models/tool/outputs.h"

#include <fnmatch.h>
#include <string.h>

#include "models/files/io.h"

static bool is_at_or_under(const char *place, const char *top) {
    size_t length = strlen(top);
    return !strncmp(place, top, length) && (!place[length] || place[length] == '/');
}

static void keep_apart(lm_work *work, const char *flag, const char *output, const char *other) {
    char a[PATH_MAX], b[PATH_MAX];
    if (output && other && follow_links(output, a) && follow_links(other, b) &&
        is_at_or_under(b, a))
        LM_REFUSE(work, "%s would overwrite %s", flag, other);
}

/* Earlier logits may lie among the model's files. */
static void check_logits(lm_work *work, const options *o) {
    keep_apart(work, "--logits", o->logits, o->tokens);
    DIR *folder = opendir(o->folder);
    for (const char *name; folder && (name = next_name(folder));)
        if (fnmatch("*.npy", name, 0) != 0)
            keep_apart(work, "--logits", o->logits, lm_path_in(work, o->folder, name));
    if (folder) closedir(folder);
    if (!o->overwrites && lm_is_model_file(o->logits))
        LM_REFUSE(work, "%s is part of a model, which only --overwrite replaces", o->logits);
}

/* A run that goes on has saved its first step's already. */
static void check_gradients(lm_work *work, const options *o, outputs *to) {
    keep_apart(work, "--gradients", o->gradients, o->folder);
    keep_apart(work, "--out", o->out, o->gradients);
    if (!o->resumes)
        lm_check_destination(work, &to->gradients);
    else if (!lm_holds_model(o->gradients))
        LM_REFUSE(work, "--gradients saves the first step's, and --resume starts after it");
}

outputs find_outputs(lm_work *work, const options *o) {
    outputs to = {0};
    if (o->out) to.model = lm_find_destination(work, o->out, o->overwrites);
    if (o->gradients) to.gradients = lm_find_destination(work, o->gradients, o->overwrites);
    return to;
}

void check_outputs(lm_work *work, const options *o, const char *model_folder, outputs *to) {
    if (o->logits) check_logits(work, o);
    if (o->gradients) check_gradients(work, o, to);
    if (!o->out) return;
    if (o->resumes && is_same_place(o->out, model_folder)) lm_claim_destination(&to->model);
    lm_check_destination(work, &to->model);
}
