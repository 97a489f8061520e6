/* Where a path leads. What returns false for a failure sets errno. */
#ifndef COMMON_PATHS_H
#define COMMON_PATHS_H

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>

/* False if it is too long. */
__attribute__((format(printf, 2, 3))) bool format_path(char path[PATH_MAX], const char *format,
                                                       ...);

/* The folder that holds `path`. The result may lie in `room`. */
const char *folder_of(const char *path, char room[PATH_MAX]);

/* The absolute path, with no links, of a file or folder that may not exist yet. It stops at a name
 * of an open descriptor, as /dev/stdout is. */
bool follow_links(const char *path, char place[PATH_MAX]);

/* The descriptor that such a place names, or -1. */
int descriptor_at(const char *place);

/* Whether it is a pipe, a device or an open descriptor, which can be written but not replaced. */
bool is_stream(const char *path);

/* Whether two paths lead to one file or folder, present or to come. Either may be NULL. */
bool is_same_place(const char *a, const char *b);

/* A folder's next name but . and .., or NULL. */
const char *next_name(DIR *folder);

#endif
