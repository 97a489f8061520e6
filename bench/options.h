/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <regex.h>
#include <stdbool.h>

#include "bench/workloads/workload.h"

enum { EXIT_USAGE = 2, MAX_BACKENDS = 16, MAX_BACKEND_LENGTH = 63, MAX_CANDIDATES = 200 };

typedef enum size_choice { SIZE_AUTO, SIZE_FULL, SIZE_SMALL } size_choice;

/* The options that a command takes. */
enum {
    TAKES_SELECTION = 1,
    TAKES_BACKEND = 2,
    TAKES_JSON = 4,
    TAKES_CANDIDATES = 8,
    TAKES_ONE_BACKEND = 16
};

typedef struct options {
    const suite *suite; /* NULL: all */
    regex_t filter;
    bool has_filter;
    const char *backends[MAX_BACKENDS];
    int backend_count; /* 0 if --backend is absent or `all` */
    bool all_backends;
    size_choice size;
    const char *json;
    char **names; /* of workloads, instead of a suite and a filter */
    int name_count;
    int candidates;
} options;

/* argv[0] is the command. Says what is wrong on standard error. Free the options in any case. */
bool options_parse(options *o, int taken, int argc, char **argv);
void options_free(options *o);

/* The chosen workloads in order: start with a zeroed cursor, and stop at NULL. */
typedef struct workload_cursor {
    size_t suite, next;
    const suite *home; /* of the last workload */
} workload_cursor;
const workload *options_next_workload(const options *o, workload_cursor *cursor);

#endif
