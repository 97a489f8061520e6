/* What replaces a file or a folder is open to nobody new. */
#ifndef COMMON_PERMISSIONS_H
#define COMMON_PERMISSIONS_H

#include <stdbool.h>

/* Gives `path` the mode, group and ACL of `old`, if that exists, and its owner where that is
 * allowed. In a folder, each file gets those of its namesake, or else those of the old folder's
 * most private file. False with errno set. */
bool inherit_permissions(const char *path, const char *old);

#endif
