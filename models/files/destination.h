/* Where a checkpoint is saved: it is drafted in a folder beside its place, and then renamed. */
#ifndef MODELS_FILES_DESTINATION_H
#define MODELS_FILES_DESTINATION_H

#include "models/work.h"

/* The files that go with a model unchanged. The list ends with NULL. */
extern const char *const lm_companion_files[];

typedef struct lm_draft {
    const char *path;        /* NULL if it could not be made */
    const char *destination; /* with links followed */
} lm_draft;

/* Makes an empty folder beside `folder`. */
lm_draft lm_start_draft(lm_work *work, const char *folder);

/* Puts it in its place or, after a failure, removes it. If the place can't be had, the draft stays,
 * and the message names it. */
void lm_finish_draft(lm_work *work, const lm_draft *draft);

#endif
