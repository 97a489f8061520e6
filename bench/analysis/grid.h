/* A table of text, and the forms in which it is written. */
#ifndef BENCH_GRID_H
#define BENCH_GRID_H

#include "bench/analysis/json.h"
#include "bench/cli/output.h"

json_t *grid_new(void);

/* A sentence that stands above the table. */
__attribute__((format(printf, 2, 3))) void grid_note(json_t *grid, const char *format, ...);

/* Starts a line. The first has the headings, and one without cells parts two groups. */
void grid_line(json_t *grid);
__attribute__((format(printf, 2, 3))) void grid_cell(json_t *grid, const char *format, ...);
/* The list ends with NULL. */
void grid_cells(json_t *grid, const char *const *texts);

printer grid_print_text, grid_print_markdown, grid_print_csv, grid_print_html;

/* Text that stays text in HTML or SVG, in an attribute too. */
void print_escaped(FILE *out, const char *text);

/* Four digits and a unit, as "12.34 us". */
typedef struct short_text {
    char text[32];
} short_text;
short_text duration(double seconds);

#endif
