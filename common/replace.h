/* Replaces a file, or a folder of files: whole or not at all, through links, and with its
 * permissions kept. What returns false sets errno.
 *
 * The new one is drafted in a private folder beside its place, NAME.tern-saving-XXXXXX, and then
 * renamed. The writer locks a file in that folder, so the next draft for NAME can tell what a
 * killed run left, and removes it. bench/peers/replace.py does the same. */
#ifndef COMMON_REPLACE_H
#define COMMON_REPLACE_H

#include <stdio.h>

#include "common/paths.h"

typedef struct draft {
    FILE *stream;               /* for a file: write here */
    char path[PATH_MAX];        /* for a folder: write in here, and sync each file */
    char destination[PATH_MAX]; /* with links followed */
    const char *like;           /* optional: whose permissions it takes if it replaces nothing */
    char holder[PATH_MAX];      /* empty for a pipe or a device, which is written directly */
    int lock;
} draft;

/* Close a draft even if these fail. What is write-protected is refused. */
bool draft_file(draft *d, const char *path);
bool draft_folder(draft *d, const char *path);

/* Puts it in its place. */
bool draft_commit(draft *d);

/* Instead, for a folder whose place can't be had: moves it beside that, to a new `destination`. */
bool draft_rescue(draft *d);

/* Removes what is left: the draft, or what it replaced. It keeps errno. */
void draft_close(draft *d);

/* Whether a file could be written, as far as can be told without touching it. */
bool can_replace_file(const char *path);

#endif
