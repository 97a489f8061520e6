/* Paths, and reads and writes whose failures name the file. */
#ifndef MODELS_FILES_IO_H
#define MODELS_FILES_IO_H

#include "common/text.h"
#include "models/work.h"

#include <stdio.h>

/* Fails on account of the user's files. */
#define LM_REFUSE(work, ...) lm_fail(work, TERN_ERROR_INVALID_ARGUMENT, __VA_ARGS__)

/* "cannot VERB PATH", and errno's reason. */
void lm_fail_with_errno(lm_work *work, const char *verb, const char *path);

/* Adds to the message of the failure that `work` has. */
void lm_add_to_failure(lm_work *work, const char *text);

/* These two give text that lasts as long as `work`. */
__attribute__((format(printf, 2, 3))) char *lm_format(lm_work *work, const char *format, ...);
char *lm_path_in(lm_work *work, const char *folder, const char *name);

/* A dangling link counts, so that it is reported rather than passed over. */
bool lm_path_exists(const char *path);

/* `stream` is NULL if it could not be opened. */
typedef struct lm_file {
    FILE *stream;
    const char *path;
    int64_t size; /* when it was opened */
    bool needs_sync;
} lm_file;

lm_file lm_open_file(lm_work *work, const char *path);
lm_file lm_create_file(lm_work *work, const char *path);
void lm_seek(lm_work *work, const lm_file *file, int64_t offset);
void lm_read_bytes(lm_work *work, const lm_file *file, int64_t offset, void *data, int64_t size);
void lm_write_bytes(lm_work *work, const lm_file *file, const void *data, int64_t size);

/* Reads a file, or a part of one, a block at a time. */
typedef struct lm_reader {
    const lm_file *file;
    int64_t left, size; /* the most still to read, and the bytes in `block` */
    char block[1 << 16];
} lm_reader;

/* False at the end, and after a failure. */
bool lm_read_block(lm_work *work, lm_reader *reader);

/* With `needs_sync`, which a created file has, it waits until the data is on the disk. */
void lm_close_file(lm_work *work, const lm_file *file);

/* All of a regular file. The bytes last as long as `work`, and are empty after a failure. */
contents lm_read_file(lm_work *work, const char *path);
/* The same, as UTF-8. */
contents lm_read_text(lm_work *work, const char *path);

#endif
