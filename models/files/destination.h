/* Where a model is saved, and what that may replace. */
#ifndef MODELS_FILES_DESTINATION_H
#define MODELS_FILES_DESTINATION_H

#include <sys/stat.h>

#include "common/replace.h"
#include "models/work.h"

typedef struct lm_destination {
    const char *name; /* as it was given */
    const char *path; /* absolute, since the working folder may be the one that is replaced */
    bool overwrites;  /* any model; otherwise only the one that it has claimed */
    struct stat claimed;
} lm_destination;

/* Fails unless a folder can be made there. It tidies up after killed runs. */
lm_destination lm_find_destination(lm_work *work, const char *folder, bool overwrites);

/* Takes the model that is there now as its own to replace. */
void lm_claim_destination(lm_destination *to);

/* Fails unless it is new, empty, or holds nothing but a model that may be replaced. */
void lm_check_destination(lm_work *work, const lm_destination *to);

/* The files of a save go in `d->path`, between these two. The second puts them in their place and
 * claims it, or after a failure removes them. If the place can't be had, it fails, and leaves them
 * in a folder beside it, which the message names. */
void lm_begin_save(lm_work *work, draft *d, const lm_destination *to);
void lm_end_save(lm_work *work, draft *d, lm_destination *to);

/* An end that fails for `reason`, and leaves the files beside their place. */
void lm_end_save_beside(lm_work *work, draft *d, const char *reason);

bool lm_holds_model(const char *folder);

/* Whether it is there, and is weights or a file that goes with them. */
bool lm_is_model_file(const char *path);

#endif
