/* A command line of the form TOOL COMMAND [WORD | OPTION]... */
#ifndef COMMON_COMMAND_LINE_H
#define COMMON_COMMAND_LINE_H

#include <stdbool.h>
#include <stdint.h>

enum { EXIT_USAGE = 2, MOST_FLAGS = 64 };

typedef struct command_line {
    char **words; /* those after the command that are no options */
    int word_count;
    bool wants_help;
    char problem[512]; /* the first, or empty */
} command_line;

/* An option. It has one of `is_on`, `text`, `integer` and `parse`. */
typedef struct flag {
    const char *name; /* as "--out" or "-o" */
    int kinds;        /* bits, which are the tool's own */
    bool *is_on;
    const char **text;
    int64_t *integer;
    int64_t least, most;
    void (*parse)(command_line *line, const struct flag *f, char *value);
    void *target; /* for `parse` */
} flag;

/* Takes the flags that have one of `kinds`, and -h and --help. `flags` ends with one that has no
 * name. It rearranges argv, but for the first two. */
command_line parse_command_line(int argc, char **argv, const flag *flags, int kinds);

/* Notes a problem, unless there is one already. */
__attribute__((format(printf, 2, 3))) void refuse_usage(command_line *line, const char *format,
                                                        ...);

#endif
