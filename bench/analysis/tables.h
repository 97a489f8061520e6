/* What --stats, --markdown and --csv give. */
#ifndef BENCH_TABLES_H
#define BENCH_TABLES_H

#include "bench/analysis/sheet.h"
#include "bench/options.h"

/* Writes the files that the options name. `usual` is the grid that is shown without --stats. If
 * `screen` isn't NULL, the grid that is shown goes there too. */
bool write_tables(const options *o, const sheet *s, const json_t *usual, FILE *screen);

#endif
