/* The marks of a plot. Each plot is a whole SVG file, which needs no style from its page. */
#ifndef BENCH_SVG_H
#define BENCH_SVG_H

#include <stdio.h>

#include "bench/analysis/sheet.h"

/* Maps values to pixels. */
typedef struct axis {
    double least, most, from, to;
    bool is_log;
} axis;

double pixel(axis a, double value);
/* From 0 to a round number that is at least `most`. */
axis linear_axis(double most, double from, double to);
/* Over whole powers of ten. */
axis log_axis(tally values, double from, double to);

void svg_begin(FILE *out, double width, double height, const char *title);
void svg_end(FILE *out);

/* `anchor` is "start", "middle" or "end". `y` is the middle of the letters. */
void svg_text(FILE *out, double x, double y, const char *anchor, const char *text);
void svg_line(FILE *out, double x1, double y1, double x2, double y2, const char *colour);

/* Grid lines across the other axis, with their values and a caption. */
void svg_x_ticks(FILE *out, axis x, axis y, const char *caption);
void svg_y_ticks(FILE *out, axis x, axis y, const char *caption);

/* A column has one colour in every plot. */
const char *column_colour(int c);
/* Lists the columns that are `shown`, downwards from a corner. It takes LEGEND_STEP for each. */
enum { LEGEND_STEP = 18, LEGEND_WIDTH = 170 };
void svg_legend(FILE *out, const sheet *s, const bool *shown, double x, double y);

#endif
