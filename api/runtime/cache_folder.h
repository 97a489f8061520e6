/* The folder of the disk cache: whether to trust it, and keeping it small. */
#ifndef TERN_API_RUNTIME_CACHE_FOLDER_H
#define TERN_API_RUNTIME_CACHE_FOLDER_H

#include "backends/report.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* An entry's name is 32 hexadecimal digits and this. A draft's goes on with a dot and more. */
#define TERN_ENTRY_SUFFIX ".kernel"

/* Entries are code that will run, so only this user and root may be able to write them. */
bool tern_is_private(const struct stat *status);

/* A descriptor, or -1 if the folder is missing or isn't private. */
int tern_open_cache_folder(const char *path);

/* The same, after making what is missing of the path. It logs why it fails. */
int tern_make_cache_folder(const char *path, mode_t mode, const tern_logger *log);

/* Removes the drafts of killed processes, then the entries that were used longest ago until the
 * rest take at most `limit` bytes. Files of other names stay, and don't count. */
void tern_trim_cache_folder(int folder, uint64_t limit);

#endif
