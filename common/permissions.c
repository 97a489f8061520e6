#include "common/permissions.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/paths.h"

#define ACL "system.posix_acl_access"

static bool copy_acl(const char *path, const char *old) {
    char acl[XATTR_SIZE_MAX];
    ssize_t size = getxattr(old, ACL, acl, sizeof acl);
    if (size > 0) return !setxattr(path, ACL, acl, (size_t)size, 0);
    removexattr(path, ACL); /* the folder's default */
    return true;
}

static bool copy_permissions(const char *path, const char *old) {
    struct stat was, is;
    if (stat(old, &was) || stat(path, &is)) return false;
    mode_t mode = was.st_mode & (S_ISDIR(was.st_mode) ? ALLPERMS : ACCESSPERMS);
    bool has_group = !chown(path, was.st_uid, was.st_gid) || is.st_gid == was.st_gid ||
                     !chown(path, (uid_t)-1, was.st_gid);
    /* Another group gets no more than everybody had. */
    if (!has_group || !copy_acl(path, old)) mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
    /* Some file systems have no modes. */
    return !chmod(path, mode) || errno == EPERM || errno == ENOTSUP;
}

static bool find_most_private(const char *path, char found[PATH_MAX]) {
    DIR *folder = opendir(path);
    if (!folder) return false;
    int fewest = INT_MAX;
    for (const char *name; (name = next_name(folder));) {
        struct stat facts;
        if (fstatat(dirfd(folder), name, &facts, 0) || !S_ISREG(facts.st_mode)) continue;
        int readers = !!(facts.st_mode & S_IRGRP) + 2 * !!(facts.st_mode & S_IROTH);
        if (readers < fewest && format_path(found, "%s/%s", path, name)) fewest = readers;
    }
    closedir(folder);
    return fewest < INT_MAX;
}

static bool copy_files_permissions(const char *path, const char *old) {
    char most_private[PATH_MAX], file[PATH_MAX], namesake[PATH_MAX];
    if (!find_most_private(old, most_private)) return true;
    DIR *folder = opendir(path);
    if (!folder) return false;
    bool ok = true;
    for (const char *name; ok && (name = next_name(folder));)
        ok = format_path(file, "%s/%s", path, name) && format_path(namesake, "%s/%s", old, name) &&
             copy_permissions(file, access(namesake, F_OK) ? most_private : namesake);
    closedir(folder);
    return ok;
}

bool inherit_permissions(const char *path, const char *old) {
    struct stat was, is;
    if (stat(path, &is)) return false;
    if (stat(old, &was) || S_ISDIR(was.st_mode) != S_ISDIR(is.st_mode)) return true;
    return (!S_ISDIR(is.st_mode) || copy_files_permissions(path, old)) &&
           copy_permissions(path, old);
}
