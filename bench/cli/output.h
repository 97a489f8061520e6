/* Messages and files. */
#ifndef BENCH_OUTPUT_H
#define BENCH_OUTPUT_H

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

/* Prints a line on standard error, and returns false. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);

typedef void printer(FILE *out, const json_t *what);

typedef struct output {
    const char *path; /* NULL: nothing is written */
    const char *like; /* optional: the file whose permissions a new one takes */
} output;

/* Replaces a file whole. Complains if it can't. */
bool write_file(output to, printer *print, const json_t *what);

/* A file that a run writes after each row. One from before the run gives way only to a whole run;
 * until then the rows go to NAME.partial.EXT. A pipe takes one version, the last. */
typedef struct run_file {
    const char *path; /* or NULL */
    char part[PATH_MAX];
    bool has_old, is_stream;
} run_file;

/* Before the first row. Complains if it couldn't be written. */
bool run_file_open(run_file *file, const char *path);
output run_file_output(const run_file *file, bool is_whole, bool is_last);
/* Once the whole is written. */
void run_file_remove_part(const run_file *file);

#endif
