/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <regex.h>

#include "bench/analysis/json.h"
#include "bench/timing/method.h"
#include "bench/workloads/workload.h"
#include "common/command_line.h"

enum { MAX_BACKENDS = 16, MAX_BACKEND_LENGTH = 63, MAX_CANDIDATES = 200, MAX_CASES = 1000 };

/* The options that a command takes. */
enum {
    TAKES_SELECTION = 1 << 0,
    TAKES_FILES = 1 << 1,
    TAKES_BACKEND = 1 << 2,
    TAKES_ONE_BACKEND = 1 << 3,
    TAKES_JSON = 1 << 4,
    TAKES_TABLES = 1 << 5,
    TAKES_CANDIDATES = 1 << 6,
    TAKES_THRESHOLD = 1 << 7,
    TAKES_PAGE = 1 << 8,
    TAKES_TIMING = 1 << 9,
    TAKES_CASES = 1 << 10
};

typedef struct options {
    char **words; /* workloads or files */
    int word_count;

    const suite *suite; /* NULL: all */
    regex_t filter;
    bool has_filter;
    json_t *sweeps;        /* --set: a parameter's name to its values, as strings */
    json_t *workloads;     /* the names that all of the above choose */
    bool has_unknown_name; /* which was reported, and left out */

    const char *backends[MAX_BACKENDS];
    int backend_count; /* 0 if --backend is absent or `all` */
    bool all_backends;
    method method;
    int64_t candidates, cases;
    bool saves;

    bool stats;
    const char *json, *csv, *markdown, *page, *plots;
    double fail_below;
} options;

/* Fills in all but `workloads`. Free the options in any case. */
command_line options_parse(options *o, int taken, int argc, char **argv);
void options_free(options *o);

/* Complains if an output would destroy another, a model, or one of the first `input_count` words.
 */
bool check_outputs(const options *o, int input_count);

#endif
