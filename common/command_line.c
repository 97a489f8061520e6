#include "common/command_line.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What getopt_long returns. A long flag's code follows from its place in the list. */
enum { WORD = 1, HELP = 'h', NO_VALUE = ':', MISUSED = '?', FIRST_LONG = 256 };

void refuse_usage(command_line *line, const char *format, ...) {
    if (*line->problem) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->problem, sizeof line->problem, format, arguments);
    va_end(arguments);
}

static void parse_integer(command_line *line, const flag *f, const char *value) {
    char *rest;
    errno = 0;
    *f->integer = strtoll(value, &rest, 10);
    if (errno || *rest || *f->integer < f->least || *f->integer > f->most)
        refuse_usage(line, "%s is '%s'; expected an integer from %" PRId64 " to %" PRId64, f->name,
                     value, f->least, f->most);
}

static void apply(command_line *line, const flag *f, char *value) {
    if (f->is_on)
        *f->is_on = true;
    else if (!value || !*value || !strncmp(value, "--", 2)) /* which is the next option */
        refuse_usage(line, "%s needs a value", f->name);
    else if (f->text)
        *f->text = value;
    else if (f->integer)
        parse_integer(line, f, value);
    else
        f->parse(line, f, value);
}

static bool is_long(const flag *f) { return f->name[1] == '-'; }

static int code_of(const flag *flags, const flag *f) {
    return is_long(f) ? FIRST_LONG + (int)(f - flags) : f->name[1];
}

static const flag *find(const flag *flags, int kinds, int code) {
    for (const flag *f = flags; f->name; f++)
        if (f->kinds & kinds && code_of(flags, f) == code) return f;
    return NULL;
}

command_line parse_command_line(int argc, char **argv, const flag *flags, int kinds) {
    struct option long_options[MOST_FLAGS + 2] = {{"help", no_argument, NULL, HELP}};
    char letters[2 * MOST_FLAGS + 4] = "-:h"; /* words in their order, and no messages */
    struct option *next = long_options + 1;
    for (const flag *f = flags; f->name && f < flags + MOST_FLAGS; f++) {
        if (!(f->kinds & kinds)) continue;
        if (is_long(f))
            *next++ = (struct option){f->name + 2, f->is_on ? no_argument : required_argument, NULL,
                                      code_of(flags, f)};
        else
            snprintf(strchr(letters, 0), 3, f->is_on ? "%c" : "%c:", f->name[1]);
    }

    /* Words are gathered over arguments that have been read. */
    command_line line = {.words = argv + 2};
    optind = 0;
    for (int at = 1, code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;
         at = optind) {
        const flag *f = find(flags, kinds, code == NO_VALUE || code == MISUSED ? optopt : code);
        if (code == HELP)
            line.wants_help = true;
        else if (code == WORD && at > 1)
            line.words[line.word_count++] = optarg;
        else if (f && code == MISUSED)
            refuse_usage(&line, "%s takes no value", f->name);
        else if (f)
            apply(&line, f, code == NO_VALUE ? NULL : optarg);
        else if (code != WORD)
            refuse_usage(&line, "%s doesn't take '%.*s'; see %s --help", argv[1],
                         (int)strcspn(argv[at], "="), argv[at], program_invocation_short_name);
    }
    while (optind < argc) line.words[line.word_count++] = argv[optind++]; /* after "--" */
    return line;
}
