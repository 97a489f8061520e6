/* A file's bytes, and those as text. */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stdbool.h>
#include <stdio.h>

/* A zero follows the bytes. Free them, after a failure too. */
typedef struct contents {
    char *bytes;
    size_t size;
} contents;

/* Reads to the end, so a pipe will do. False with errno set, to EFBIG beyond `most` bytes. */
bool read_contents(FILE *file, size_t most, contents *all);

enum { TEXT_PROBLEM_SIZE = 160 };

/* Makes them UTF-8 with no zero in it, from what a byte-order mark says or else from UTF-8. If it
 * can't, `problem` gives the line and the cause. */
bool decode_text(contents *all, char problem[TEXT_PROBLEM_SIZE]);

#endif
