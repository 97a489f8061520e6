/* Messages and files. */
#ifndef BENCH_OUTPUT_H
#define BENCH_OUTPUT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Prints a line on standard error, and returns false. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);

typedef void printer(FILE *out, const json_t *what);

/* Replaces a file whole, so that a failure or an interrupt leaves the old one. Complains if it
 * can't. A NULL path writes nothing. */
bool write_file(const char *path, printer *print, const json_t *what);

/* Whether write_file could, as far as can be told without touching the file. Complains if not. */
bool can_write(const char *path);

/* Whether two paths lead to one regular file, present or to come. Either may be NULL. */
bool is_same_file(const char *a, const char *b);

#endif
