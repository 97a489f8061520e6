/* Results side by side: a row for each workload, and a column for each backend of each file. */
#ifndef BENCH_SHEET_H
#define BENCH_SHEET_H

#include "bench/analysis/reading.h"
#include "bench/timing/statistics.h"

enum { MAX_COLUMNS = 256 };

typedef struct column {
    json_t *first; /* its first result, which tells the backend, device and method */
    json_t *title;
    int file;
    bool is_peer; /* one of PyTorch's executors */
} column;

typedef struct sheet {
    json_t *files; /* their paths */
    json_t *parts; /* for each, why it holds only a part of its run, or "" */
    /* A workload's name to its *row*: an array with a result or null for each column. */
    json_t *rows;
    column columns[MAX_COLUMNS];
    int column_count;
    bool is_incomplete; /* something was left out, with a complaint */
} sheet;

void sheet_init(sheet *s);
void sheet_free(sheet *s);

void sheet_add(sheet *s, const char *path, const json_t *document);
/* False, with a complaint, if the files hold no result at all. */
bool sheet_read(sheet *s, char *const *paths, int count);

/* Makes one column of those that differ only in which workloads they have. */
void sheet_join_columns(sheet *s);

const char *column_title(const sheet *s, int c);
/* Says in a grid's notes what each column is, and which files hold a part. */
void describe_columns(const sheet *s, json_t *grid);
/* The same for what makes two columns unfair to compare. */
void warn_of_differences(const sheet *s, int c, int other, json_t *grid);
void warn_of_rivals(const sheet *s, int c, json_t *grid);

/* NULL where the column has none. */
const json_t *result_in(const json_t *row, int c);
/* The row's first result that has this key in its extra_info; with NULL, its first. */
const json_t *first_result(const json_t *row, const char *key);

/* What a column's speed is set against: the best peer on its device if there are any, and otherwise
 * the first column. The first gives such a column, or -1; the second a row's result, or NULL. */
int rival_column(const sheet *s, int c);
const json_t *rival_result(const sheet *s, const json_t *row, int c);

/* "the best peer", or a column's title. */
const char *rival_title(const sheet *s, int c);

/* Above 1 if `result` is the faster. 0 if either is NULL. */
double speed_over(const json_t *result, const json_t *rival);

#endif
