/* The report's plots. Each writes one SVG, or nothing if the results have nothing for it. */
#ifndef BENCH_PLOTS_H
#define BENCH_PLOTS_H

#include <stdio.h>

#include "bench/analysis/sheet.h"

/* `rows` is an array of a suite's rows. */
void plot_bars(FILE *out, const sheet *s, const char *suite_name, const json_t *rows);

/* The suite rope_sweep, as one parameter changes. The list ends with NULL. */
extern const char *const swept_parameters[];
void plot_sweep(FILE *out, const sheet *s, const char *parameter, const json_t *rows);

/* The products that ran on the device of column `c`, if it is that device's first. */
void plot_roofline(FILE *out, const sheet *s, int c);

#endif
