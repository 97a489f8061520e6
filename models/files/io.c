#include "models/files/io.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void lm_fail_with_errno(lm_work *work, const char *verb, const char *path) {
    LM_REFUSE(work, "cannot %s %s: %s", verb, path, strerror(errno));
}

void lm_add_to_failure(lm_work *work, const char *text) {
    size_t used = strlen(work->message);
    snprintf(work->message + used, sizeof work->message - used, "; %s", text);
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
    lm_file file = {.path = path, .needs_sync = true};
    if (!work->status && !(file.stream = fopen(path, "wbx")))
        lm_fail_with_errno(work, "create", path);
    return file;
}

void lm_seek(lm_work *work, const lm_file *file, int64_t offset) {
    if (!work->status && fseeko(file->stream, offset, SEEK_SET))
        lm_fail_with_errno(work, "read", file->path);
}

void lm_read_bytes(lm_work *work, const lm_file *file, int64_t offset, void *data, int64_t size) {
    lm_seek(work, file, offset);
    if (work->status || fread(data, 1, size, file->stream) == (size_t)size) return;
    if (feof(file->stream))
        LM_REFUSE(work, "%s is truncated", file->path);
    else
        lm_fail_with_errno(work, "read", file->path);
}

void lm_write_bytes(lm_work *work, const lm_file *file, const void *data, int64_t size) {
    if (!work->status && fwrite(data, 1, size, file->stream) != (size_t)size)
        lm_fail_with_errno(work, "write", file->path);
}

bool lm_read_block(lm_work *work, lm_reader *r) {
    if (work->status || feof(r->file->stream)) return false;
    int64_t most = r->left < LM_COUNT(r->block) ? r->left : LM_COUNT(r->block);
    r->size = (int64_t)fread(r->block, 1, most, r->file->stream);
    r->left -= r->size;
    if (ferror(r->file->stream)) lm_fail_with_errno(work, "read", r->file->path);
    return r->size && !work->status;
}

void lm_close_file(lm_work *work, const lm_file *file) {
    if (!file->stream) return;
    if (file->needs_sync && !work->status && (fflush(file->stream) || fsync(fileno(file->stream))))
        lm_fail_with_errno(work, "write", file->path);
    if (fclose(file->stream)) lm_fail_with_errno(work, "close", file->path);
}

static contents read_whole(lm_work *work, const char *path, bool is_text) {
    lm_file file = lm_open_file(work, path);
    contents all = {0};
    char problem[TEXT_PROBLEM_SIZE];
    if (file.stream && !read_contents(file.stream, SIZE_MAX, &all))
        lm_fail_with_errno(work, "read", path);
    if (!work->status && is_text && !decode_text(&all, problem))
        LM_REFUSE(work, "%s, %s", path, problem);
    lm_close_file(work, &file);
    size_t size = work->status ? 0 : all.size;
    contents kept = {lm_allocate(work, (int64_t)size + 1, 1), size};
    if (size) memcpy(kept.bytes, all.bytes, size);
    free(all.bytes);
    return kept;
}

contents lm_read_file(lm_work *work, const char *path) { return read_whole(work, path, false); }

contents lm_read_text(lm_work *work, const char *path) { return read_whole(work, path, true); }
