/* What --stats, --markdown and --csv give. */
#ifndef BENCH_TABLES_H
#define BENCH_TABLES_H

#include "bench/analysis/sheet.h"
#include "bench/cli/output.h"

typedef struct tables {
    output markdown, csv;
    FILE *screen; /* optional */
    bool has_statistics;
} tables;

/* `usual` is the grid that the screen and the Markdown show, unless it is statistics. */
bool write_tables(tables to, const sheet *s, const json_t *usual);

#endif
