#include "models/files/io.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void lm_fail_with_errno(lm_work *work, const char *verb, const char *path) {
    LM_REFUSE(work, "cannot %s %s: %s", verb, path, strerror(errno));
}

char *lm_format(lm_work *work, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = lm_allocate(work, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

char *lm_path_in(lm_work *work, const char *folder, const char *name) {
    bool needs_slash = *folder && folder[strlen(folder) - 1] != '/';
    return lm_format(work, "%s%s%s", folder, needs_slash ? "/" : "", name);
}

bool lm_path_exists(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0;
}

lm_file lm_open_file(lm_work *work, const char *path) {
    lm_file file = {.path = path};
    if (work->status) return file;
    struct stat facts;
    bool is_found = stat(path, &facts) == 0;
    if (is_found && !S_ISREG(facts.st_mode))
        LM_REFUSE(work, "%s is not a regular file", path);
    else if (is_found && (file.stream = fopen(path, "rb")))
        file.size = facts.st_size;
    else
        lm_fail_with_errno(work, "open", path);
    return file;
}

lm_file lm_create_file(lm_work *work, const char *path) {
    lm_file file = {.path = path, .is_output = true};
    if (!work->status && !(file.stream = fopen(path, "wbx")))
        lm_fail_with_errno(work, "create", path);
    return file;
}

void lm_read_bytes(lm_work *work, const lm_file *file, int64_t offset, void *data, int64_t size) {
    if (work->status) return;
    if (!fseeko(file->stream, offset, SEEK_SET) &&
        fread(data, 1, size, file->stream) == (size_t)size)
        return;
    if (feof(file->stream))
        LM_REFUSE(work, "%s is truncated", file->path);
    else
        lm_fail_with_errno(work, "read", file->path);
}

void lm_write_bytes(lm_work *work, const lm_file *file, const void *data, int64_t size) {
    if (!work->status && fwrite(data, 1, size, file->stream) != (size_t)size)
        lm_fail_with_errno(work, "write", file->path);
}

void lm_close_file(lm_work *work, const lm_file *file) {
    if (!file->stream) return;
    if (file->is_output && !work->status && (fflush(file->stream) || fsync(fileno(file->stream))))
        lm_fail_with_errno(work, "write", file->path);
    if (fclose(file->stream)) lm_fail_with_errno(work, "close", file->path);
}

void lm_copy_file(lm_work *work, const char *from, const char *to) {
    lm_file input = lm_open_file(work, from), output = lm_create_file(work, to);
    char block[1 << 16];
    for (int64_t done = 0; done < input.size && !work->status; done += LM_COUNT(block)) {
        int64_t size = input.size - done < LM_COUNT(block) ? input.size - done : LM_COUNT(block);
        lm_read_bytes(work, &input, done, block, size);
        lm_write_bytes(work, &output, block, size);
    }
    lm_close_file(work, &input);
    lm_close_file(work, &output);
}
